"""Changes a config by dotted keys. It leaves alone what `-o` set, and keeps a list of what it changed."""

from __future__ import annotations

import json
from typing import Any, Collection, Mapping

from ..config import Config
from ..config.reader import ConfigError, holder_of, merge_config


class Editor:
    def __init__(self, config: Config, overridden: Collection[str]) -> None:
        self.config = config
        self.changes: list[str] = []
        self._first: dict[str, tuple[Any, int]] = {}  # each key's own value, and its line in `changes`
        self._overridden = [f"{self._by_names(key)}." for key in overridden]

    def is_overridden(self, key: str) -> bool:
        """Whether `-o` gave this key, a section around it, or a key inside it."""
        return any(given.startswith(f"{key}.") or f"{key}.".startswith(given) for given in self._overridden)

    def get(self, key: str) -> Any:
        try:
            return holder_of(self.config, key).get(key.rpartition(".")[2])
        except ConfigError:
            return None

    def set(self, key: str, value: Any) -> None:
        """A key that is unset counts as off."""
        old = self.get(key)
        if (old or None) != (value or None) and not self.is_overridden(key):
            old, line = self._first.setdefault(key, (old, len(self.changes)))
            self.changes[line : line + 1] = [f"{key}: {_shown(old)} -> {_shown(value)}"]
            merge_config(self.config, {key: value})

    def remove(self, key: str) -> None:
        holder, name = holder_of(self.config, key), key.rpartition(".")[2]
        if name in holder and not self.is_overridden(key):
            self.changes.append(f"{key}: removed")
            del holder[name]

    def set_section(self, key: str, values: Mapping[str, Any]) -> None:
        """Makes the section hold `values` alone. If `-o` chose its name, its arguments are that choice's, and stay."""
        is_users = self.is_overridden(f"{key}.name")
        for name in [] if is_users else [name for name in self.get(key) or () if name not in values]:
            self.remove(f"{key}.{name}")
        for name, value in values.items():
            if isinstance(value, dict):
                self.set_section(f"{key}.{name}", value)
            elif not is_users or name in self.get(key):
                self.set(f"{key}.{name}", value)

    def transforms(self, mode: str) -> list[Config]:
        return self.config[mode]["dataset"]["transforms"]

    def has_transform(self, mode: str, name: str) -> bool:
        return any(name in item for item in self.transforms(mode))

    def remove_transforms(self, mode: str, names: Collection[str]) -> None:
        for item in list(self.transforms(mode)):
            (name,) = item
            if name in names and not self.is_overridden(f"{mode}.dataset.transforms.{name}"):
                self.changes.append(f"{mode}.dataset.transforms.{name}: removed")
                self.transforms(mode).remove(item)

    def put_transform(self, mode: str, name: str, arguments: Config | None, before: str) -> None:
        """Sets the arguments of the transform, which is added if the list lacks it."""
        key, listed = f"{mode}.dataset.transforms.{name}", self.transforms(mode)
        if self.has_transform(mode, name):
            for argument, value in (arguments or {}).items():
                self.set(f"{key}.{argument}", value)
        elif self.has_transform(mode, before) and not self.is_overridden(key):
            self.changes.append(f"{key}: added {_shown(arguments or {})}")
            listed.insert(next(index for index, item in enumerate(listed) if before in item), {name: arguments})

    def _by_names(self, key: str) -> str:
        """`-o` may give a transform by its position, which changes as others come and go."""
        parts = key.split(".")
        if parts[1:3] == ["dataset", "transforms"] and parts[3:] and parts[3].isdecimal():
            parts[3] = next(iter(self.transforms(parts[0])[int(parts[3])]))
        return ".".join(parts)


def _shown(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False).replace('"', "")
