"""Turns a section of a recipe into a constructor call."""

from __future__ import annotations

import inspect
import logging
from typing import Any, Callable, Collection, Mapping, TypeVar

from ppocr.registry import look_up

T = TypeVar("T")

# Keys in PaddleOCR's own recipes that have no effect there either. Copies of those recipes build without a warning.
INERT_KEYS = {
    "ClsLoss": {"main_indicator"},
    "DecayLearningRate": {"end_lr"},
    "DistillCTCLogits": {"reduction"},
    "PPLCNetNew": {"pretrained"},
    "PPLCNetV3": {"pretrained"},
    "ResNet_vd": {"disable_se"},
    "SVTRv2": {"local_k"},
}


def build_named(kind: str, section: Mapping[str, Any], table: Mapping[str, Callable[..., T]], **context: Any) -> T:
    """Builds the entry of `table` that the section's `name` picks, from its other keys."""
    if not isinstance(section, Mapping) or "name" not in section:
        raise ValueError(f"The {kind} section needs a name, one of: {', '.join(sorted(table))}.")
    options = dict(section)
    name = options.pop("name")
    return construct(f"{kind} {name}", look_up(kind, name, table), options, INERT_KEYS.get(name, ()), **context)


def construct(
    label: str, factory: Callable[..., T], options: Mapping[str, Any], inert: Collection[str] = (), **context: Any
) -> T:
    """Calls `factory` with the recipe's options and with as much of `context` as it asks for.

    An unknown option is a warning rather than an error, because PaddleOCR trains with such recipes.
    """
    parameters = inspect.signature(factory).parameters
    settable = ", ".join(key for key in parameters if key not in context) or "none"
    for key in options:
        if key not in parameters and key not in context and key not in inert:
            logging.getLogger("ppocr").warning(
                "The %s has no option %s, so it is ignored. Its options are: %s.", label, key, settable
            )
    arguments = {key: value for key, value in {**options, **context}.items() if key in parameters}
    missing = [key for key, spec in parameters.items() if spec.default is spec.empty and key not in arguments]
    if missing:
        raise ValueError(f"The {label} needs {' and '.join(missing)}. Add it to that section of the recipe.")
    return factory(**arguments)


def choose(option: str, value: object, table: Mapping[Any, T]) -> T:
    """The entry of `table` for an option that has a fixed set of values."""
    for key, entry in table.items():
        if key == value:
            return entry
    raise ValueError(f"{option} is {value!r}. Set it to one of: {', '.join(map(str, table))}.")


def require_length(option: str, values: Any, length: int) -> None:
    if not isinstance(values, (list, tuple)) or len(values) != length:
        raise ValueError(f"{option} is {values!r}. Set it to a list of {length} values.")


def named_entries(option: str, entries: Any) -> list[tuple[str, dict[str, Any]]]:
    """Reads a list written as `- Name: {options}`."""
    if not isinstance(entries, list) or not entries or any(not isinstance(e, Mapping) or len(e) != 1 for e in entries):
        raise ValueError(f"{option} must be a list of `- Name:` entries, with each one's options indented under it.")
    return [(name, dict(options or {})) for entry in entries for name, options in entry.items()]
