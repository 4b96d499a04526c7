"""The kinds of value that an option may have, and the base class of a group of options."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Callable, Mapping, NamedTuple, TypeVar

from .errors import Refusal

Group = TypeVar("Group", bound="OptionGroup")


class Kind(NamedTuple):
    """The values that a key allows, and how a refusal words them."""

    expected: str
    allows: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value

    def read(self, name: str, value: Any) -> Any:
        if not self.allows(value):
            raise Refusal(f"{name} must be {self.expected}, but it is {value!r}.")
        return self.convert(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and math.isfinite(value)


def whole(least: int, most: float = math.inf) -> Kind:
    expected = f"a whole number from {least} " + ("up" if most == math.inf else f"to {most}")
    return Kind(expected, lambda value: _is_number(value) and value == int(value) and least <= value <= most, int)


def one_of(*words: str) -> Kind:
    return Kind(" or ".join(words), lambda value: value in words)


def or_word(word: str, kind: Kind) -> Kind:
    """`kind`, or a word that is read as None."""
    return Kind(
        f"{word} or {kind.expected}",
        lambda value: value == word or kind.allows(value),
        lambda value: None if value == word else kind.convert(value),
    )


COUNT = whole(1)
SWITCH = Kind("true or false", lambda value: isinstance(value, int) and value in (0, 1), bool)
POSITIVE = Kind("a number above 0", lambda value: _is_number(value) and value > 0)
NOT_NEGATIVE = Kind("a number from 0 up", lambda value: _is_number(value) and value >= 0)
SHARE = Kind("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)
PATH = Kind("a path", lambda value: isinstance(value, str) or type(value) is int, str)
NAMES = Kind(
    "a name or a list of names",
    lambda value: isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value)),
    lambda value: tuple(name.strip() for name in (value.split(",") if isinstance(value, str) else value)),
)
SHARE_BELOW_ONE = Kind("a number from 0 to below 1", lambda value: SHARE.allows(value) and value < 1)


def is_unset(value: Any) -> bool:
    """Recipes leave a key empty to turn it off, and people write Python's None for that."""
    return value in (None, "", "None", "none")


def option(kind: Kind, default: Any = None) -> Any:
    """A field of an `OptionGroup`. Its name is its key in the config's `Global` section."""
    return dataclasses.field(default=default, metadata={"kind": kind})


@dataclasses.dataclass(frozen=True)
class OptionGroup:
    """A few `Global` keys that one part of the trainer owns. docs/options.md says what each means."""

    @classmethod
    def read(cls: type[Group], section: Mapping[str, Any]) -> Group:
        values = {
            field.name: field.metadata["kind"].read(f"Global.{field.name}", section[field.name])
            for field in dataclasses.fields(cls)
            if not is_unset(section.get(field.name))
        }
        return cls(**values)


def unchecked(names: str) -> dict[str, Kind | None]:
    """Keys whose values are for their readers to check. They are listed so that a misspelling can be told."""
    return dict.fromkeys(names.split())
