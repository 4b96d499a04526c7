"""Asks whether a folder could be written to, without making it."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import Refusal


def require_writable(folder: Path, setting: str) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        reason = "is read-only" if nearest.is_dir() else "is not a folder"
        raise Refusal(f"{setting}: cannot write to {folder} ({nearest} {reason}). Choose another.")
