"""What comes with the package: its version, and the recipes and sample data, wherever it is installed."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

VERSION = "0.1.0"
SAMPLE_DATA = "train_data_sample"

_PACKAGE = Path(__file__).resolve().parents[2]


def folder(name: str) -> Path:
    """It lies inside the package once installed, and beside it in a clone."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name


def recipes() -> dict[str, Path]:
    """By their paths in a clone."""
    top = folder("configs")
    return {path.relative_to(top.parent).as_posix(): path for path in sorted(top.rglob("*.y*ml"))}


def recipes_named(name: str) -> dict[str, Path]:
    """`name` is the end of a recipe's path, with or without its suffix."""
    ends = tuple(f"/{name}{suffix}" for suffix in ("", ".yml", ".yaml"))
    return {listed: path for listed, path in recipes().items() if f"/{listed}".endswith(ends)}


def find_sample_data(node: Any) -> None:
    """Points a config's paths into the sample data at the package's, unless the working folder has its own."""
    for key, value in list(node.items() if isinstance(node, dict) else enumerate(node)):
        if isinstance(value, (dict, list)):
            find_sample_data(value)
        elif isinstance(value, str) and value.startswith(f"./{SAMPLE_DATA}") and not os.path.exists(SAMPLE_DATA):
            path = folder(SAMPLE_DATA).parent / value
            node[key] = str(path) if path.exists() else value
