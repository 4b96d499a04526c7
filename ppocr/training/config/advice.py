"""Spells a remedy as overrides that can be pasted into a command line."""

from __future__ import annotations

import math
import re
import shlex
import subprocess
import sys
from typing import Any, Mapping

import yaml


def as_overrides(settings: Mapping[str, Any]) -> str:
    """Put no full stop after it, or that would be pasted too."""
    return " ".join(["-o", *(_quoted(f"{key}={_spelt(value)}") for key, value in settings.items())])


def _spelt(value: Any, is_item: bool = False) -> str:
    if isinstance(value, (list, tuple)):
        return f"[{','.join(_spelt(item, is_item=True) for item in value)}]"
    if isinstance(value, str) and not is_item:
        return value
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf).strip()[1:-1]


def _quoted(item: str) -> str:
    if re.fullmatch(r"[\w./=:+-]+", item):
        return item
    if re.fullmatch(r"[\w./=:+,' \[\]-]+", item):  # between double quotes, every shell leaves these alone
        return f'"{item}"'
    return subprocess.list2cmdline([item]) if sys.platform == "win32" else shlex.quote(item)
