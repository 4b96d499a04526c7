"""Looks components up by the names that recipes use."""

from __future__ import annotations

import difflib
from typing import Mapping, TypeVar

T = TypeVar("T")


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
