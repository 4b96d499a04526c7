"""On Windows, Paddle's C++ takes a UTF-8 path for one in the ANSI code page, so only ASCII reaches it intact."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

from ..errors import Refusal


def is_garbled(path: str | Path) -> bool:
    return sys.platform == "win32" and not os.path.abspath(path).isascii()  # Paddle makes its paths absolute


@contextlib.contextmanager
def ascii_stand_in(folder: Path, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """A folder that Paddle can use in place of `folder`. It holds `inputs`, and what is added goes to `folder`."""
    if not is_garbled(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="ppocr-", dir=_ascii_parent(folder)) as name:
        stand_in = Path(name, "model")
        for path in inputs:
            stand_in.mkdir(exist_ok=True)
            shutil.copyfile(path, stand_in / path.name)
        yield stand_in
        for path in inputs:
            (stand_in / path.name).unlink()
        if stand_in.is_dir() and any(stand_in.iterdir()):
            shutil.copytree(stand_in, folder, dirs_exist_ok=True)


def _ascii_parent(folder: Path) -> str:
    # The temporary folder is in the user's home, whose name is often the trouble. Every user can write to the others.
    for parent in (tempfile.gettempdir(), os.environ.get("PUBLIC"), os.environ.get("PROGRAMDATA")):
        if parent and os.path.isdir(parent) and not is_garbled(parent):
            return parent
    raise Refusal(f"Paddle cannot use {folder}, whose path is not ASCII. Set TEMP to a folder such as C:\\Temp.")
