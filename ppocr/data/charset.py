"""Reads a character dictionary."""

from __future__ import annotations

import string
from pathlib import Path


def read_characters(path: str | None, use_space_char: bool) -> list[str]:
    """One entry per line, in order. With no file: digits and lower-case letters."""
    if path is None:
        return list(string.digits + string.ascii_lowercase)
    try:
        text = Path(path).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"The dictionary {path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    # Not splitlines(): dictionaries list characters such as U+2028 as entries.
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.strip("\r") for line in lines] + ([" "] if use_space_char else [])
