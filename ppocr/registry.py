"""Builds the components that a recipe names, and words what is wrong with their settings."""

from __future__ import annotations

import copy
import difflib
import functools
import inspect
import logging
import multiprocessing
from typing import Any, Callable, Collection, Mapping, TypeVar

T = TypeVar("T")

# Keys in PaddleOCR's own recipes that have no effect there either. Copies of those recipes build without a warning.
INERT_KEYS = {
    "ClsLoss": {"main_indicator"},
    "DecayLearningRate": {"end_lr"},
    "DistillCTCLogits": {"reduction"},
    "NRTRHead": {"max_text_length"},  # it bounds free-running decoding, which a guide never does
    "SARHead": {"max_text_length"},
    "PPLCNetNew": {"pretrained"},
    "PPLCNetV3": {"pretrained"},
    "ResNet_vd": {"disable_se"},
    "SVTRv2": {"local_k"},
}


class UnknownComponent(ValueError):
    """A recipe names a component that this project does not ship."""


def look_up(kind: str, name: object, table: Mapping[str, T]) -> T:
    if isinstance(name, str) and name in table:
        return table[name]
    close = difflib.get_close_matches(str(name), table, n=1, cutoff=0.8)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise UnknownComponent(
        f"The {kind} {name} is not part of this project, which has: {', '.join(sorted(table))}.{hint} "
        "To train any other PaddleOCR model, put this trainer into a PaddleOCR checkout: python tools/vendor.py PATH"
    )


def build_named(kind: str, section: Mapping[str, Any], table: Mapping[str, Callable[..., T]], **context: Any) -> T:
    """Builds the entry of `table` that the section's `name` picks, from its other keys."""
    if not isinstance(section, Mapping) or "name" not in section:
        raise ValueError(f"The {kind} section needs a name, one of: {', '.join(sorted(table))}.")
    settings = dict(section)
    name = settings.pop("name")
    return construct(look_up(kind, name, table), settings, context, name)


def construct(
    component: Callable[..., T],
    settings: Mapping[str, Any] | None,
    context: Mapping[str, Any] | None = None,
    name: str = "",
    inert: Collection[str] = (),
) -> T:
    """Calls `component` with its settings and as much of `context` as it takes. `context` wins, as Global does.

    An unknown setting is a warning rather than an error, because PaddleOCR trains with such recipes.
    """
    name = name or component.__name__
    context = context or {}
    if settings is not None and not isinstance(settings, Mapping):
        raise ValueError(f"The settings of {name} must be `key: value` pairs, but are {settings!r}.")
    parameters = inspect.signature(component).parameters
    given = {**copy.deepcopy(dict(settings or {})), **context}
    for key in given:
        if key not in (*parameters, *context, *inert, *INERT_KEYS.get(name, ())):
            close = difflib.get_close_matches(str(key), parameters, n=1)
            settable = ", ".join(each for each in parameters if each not in context) or "nothing"
            remedy = f"Did you mean {close[0]}?" if close else f"It takes: {settable}."
            warn_once(f"{name} has no setting {key}, so it is ignored. {remedy}")
    missing = [key for key, value in parameters.items() if value.default is value.empty and key not in given]
    if missing:
        raise ValueError(f"{name} needs a value for {', '.join(missing)}. Add it to the recipe.")
    return component(**{key: value for key, value in given.items() if key in parameters})


@functools.lru_cache(maxsize=None)
def warn_once(message: str) -> None:
    """Logs a warning once, though components are built several times in a run and again in each worker."""
    if multiprocessing.parent_process() is None:
        logging.getLogger("ppocr").warning(message)


def one_of(setting: str, value: T, choices: Collection[Any]) -> T:
    if value not in list(choices):  # a recipe's value may be one that cannot be hashed
        raise ValueError(f"{setting} is {value!r}. Set it to one of: {', '.join(map(str, choices))}.")
    return value


def choose(setting: str, value: object, table: Mapping[Any, T]) -> T:
    """The entry of `table` for a setting that has a fixed set of values."""
    return table[one_of(setting, value, table)]


def require_length(setting: str, values: Any, length: int) -> None:
    if not isinstance(values, (list, tuple)) or len(values) != length:
        raise ValueError(f"{setting} is {values!r}. Set it to a list of {length} values.")


def named_entries(setting: str, entries: Any) -> list[tuple[str, dict[str, Any]]]:
    """Reads a list written as `- Name: {settings}`."""
    if not isinstance(entries, list) or not entries or any(not isinstance(e, Mapping) or len(e) != 1 for e in entries):
        raise ValueError(f"{setting} must be a list of `- Name:` entries, with each one's options indented under it.")
    return [(name, dict(settings or {})) for entry in entries for name, settings in entry.items()]
