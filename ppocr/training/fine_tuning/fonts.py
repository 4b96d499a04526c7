"""The machine's fonts, and which of them can draw a text."""

from __future__ import annotations

import contextlib
import functools
import os
import zlib
from pathlib import Path
from typing import Any, Iterable

from PIL import ImageFont

from ..compat import host

SIZE = 32
MOST_FONTS = 60  # for each script
FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "~/.fonts",
    "~/.local/share/fonts",
    "$WINDIR/Fonts",
    "~/.paddlex/fonts",
    str(host.ROOT / "doc/fonts"),  # a PaddleOCR checkout has one for each script
)
_BASIC_LAYOUT: Any = 0  # which Pillow has named only since 9.1
_UNASSIGNED = "\u0378"  # so every font draws its sign for a missing glyph


@functools.lru_cache(None)
def installed() -> tuple[Path, ...]:
    """In an order that mixes their families, and is the same at each start."""
    folders = [Path(os.path.expandvars(os.path.expanduser(folder))) for folder in FOLDERS]
    paths = [path for folder in folders for path in folder.rglob("*.[oOtT][tT][cCfF]")]
    return tuple(sorted(paths, key=lambda path: (zlib.crc32(os.fsencode(path.name)), path)))


def can_draw(font: ImageFont.FreeTypeFont, characters: Iterable[str]) -> bool:
    missing = bytes(font.getmask(_UNASSIGNED))
    return all(bytes(font.getmask(character)) not in (missing, b"") for character in characters)


def fonts_for(characters: str) -> list[ImageFont.FreeTypeFont]:
    found = []
    for path in installed():
        with contextlib.suppress(OSError):  # a bitmap font, or a broken one
            font = ImageFont.truetype(str(path), SIZE, layout_engine=_BASIC_LAYOUT)
            if can_draw(font, characters):
                found.append(font)
        if len(found) == MOST_FONTS:
            break
    return found
