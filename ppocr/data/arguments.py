"""Builds a transform, post-process or metric from its section of a recipe."""

from __future__ import annotations

import copy
import difflib
import functools
import inspect
import logging
import multiprocessing
from typing import Any, Callable, Mapping, TypeVar

T = TypeVar("T")


def construct(
    component: Callable[..., T], arguments: Mapping[str, Any] | None, global_config: Mapping[str, Any] | None = None
) -> T:
    """Calls `component` with its own arguments and the `Global` keys that it takes, which win, as in PaddleOCR.

    An unknown argument is a warning rather than an error, because PaddleOCR trains with such recipes.
    """
    name = component.__name__
    if arguments is not None and not isinstance(arguments, Mapping):
        raise ValueError(f"The settings of {name} must be `key: value` pairs, but are {arguments!r}.")
    parameters = inspect.signature(component).parameters
    shared = global_config or {}
    merged = {**(arguments or {}), **shared}
    for key in merged:
        if key not in parameters and key not in shared:
            close = difflib.get_close_matches(str(key), parameters, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"It takes: {', '.join(parameters) or 'nothing'}."
            warn_once(f"{name} has no setting {key}, so it is ignored. {remedy}")
    missing = [key for key, value in parameters.items() if value.default is value.empty and key not in merged]
    if missing:
        raise ValueError(f"{name} needs a value for {', '.join(missing)}. Add it to the recipe.")
    return component(**{key: copy.deepcopy(value) for key, value in merged.items() if key in parameters})


@functools.lru_cache(maxsize=None)
def warn_once(message: str) -> None:
    """Logs a warning once, though transforms are built several times in a run and again in each worker."""
    if multiprocessing.parent_process() is None:
        logging.getLogger("ppocr").warning(message)


def one_of(setting: str, value: T, choices: tuple[T, ...]) -> T:
    if value not in choices:
        raise ValueError(f"{setting} is {value!r}. Set it to one of: {', '.join(map(str, choices))}.")
    return value
