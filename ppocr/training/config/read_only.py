"""A config that cannot be changed. `copy.deepcopy` and pickle give plain dicts and lists back, for those who must."""

from __future__ import annotations

from typing import Any, NoReturn

import yaml


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("The resolved config is read-only. Change it in resolve.py, or work on a copy.deepcopy of it.")


class _ReadOnlyDict(dict):
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse  # type: ignore

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _ReadOnlyList(list):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse  # type: ignore
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse  # type: ignore

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_representer(_ReadOnlyDict, yaml.representer.SafeRepresenter.represent_dict)
    _dumper.add_representer(_ReadOnlyList, yaml.representer.SafeRepresenter.represent_list)


def read_only(config: dict[str, Any]) -> dict[str, Any]:
    copies: dict[int, Any] = {}  # what a YAML anchor shares stays shared

    def convert(value: Any) -> Any:
        if isinstance(value, dict) and id(value) not in copies:
            copies[id(value)] = _ReadOnlyDict({key: convert(item) for key, item in value.items()})
        elif isinstance(value, list) and id(value) not in copies:
            copies[id(value)] = _ReadOnlyList(map(convert, value))
        return copies.get(id(value), value)

    return convert(config)
