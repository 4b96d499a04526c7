"""Reads text files in whatever encoding they were saved in."""

from __future__ import annotations

import codecs
import functools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from ...config.reader import guess_encoding
from ...errors import Refusal

logger = logging.getLogger("ppocr")

MAX_LINE_LENGTH = 10_000_000
# Each further candidate takes short files from these: with cp1250 here, most cp1252 files are read as cp1250.
ENCODINGS = ("utf_16_le", "utf_16_be", "gb18030", "cp950", "cp932", "cp949", "cp1251", "cp1252")
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class TextFile:
    path: str
    encoding: str
    has_quotes: bool  # False only if there is surely none

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines without their endings. Bytes that do not decode come as lone surrogates."""
        try:
            with open(self.path, encoding=self.encoding, errors="surrogateescape") as file:
                for number, line in enumerate(iter(functools.partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
                    if len(line) > MAX_LINE_LENGTH:
                        raise Refusal(
                            f"{self.path}:{number} is longer than the limit of {MAX_LINE_LENGTH:,} characters. "
                            "The file should have one entry on each line."
                        )
                    yield number, line.rstrip("\n")
        except UnicodeError as error:
            raise Refusal(f"{self.path} is damaged, or is not {self.encoding} ({error}). Save it as UTF-8.") from error


def open_text(path: str, encoding: str | None = None, setting: str | None = None) -> TextFile:
    """`encoding` is the user's word, given through `setting`. A Unicode file needs none, and is read as it is."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from error
    if content.startswith(WORKBOOK_STARTS):
        raise Refusal(f"{path} is a workbook or an archive, not text. Save it as tab-separated text or CSV.")
    named = _codec_name(encoding, setting) if encoding else None
    found = guess_encoding(content, [named] if named else ENCODINGS) or named
    remedy = "save it as UTF-8" + (f", or name its encoding in {setting}." if setting else ".")
    if not found or "\0" in content[:4096].decode(found, "replace").rstrip("\0").partition("\n")[0]:
        raise Refusal(f"{path} is not a text file with one entry on each line. If it is one, {remedy}")
    text = TextFile(path, found, b'"' in content)
    if not named and not found.startswith("utf"):
        number, line = next((entry for entry in text.lines() if not entry[1].isascii()), (1, ""))
        message = "%s is not Unicode and was read as %s, in which line %d is %r. If that is wrong, %s"
        logger.warning(message, path, found, number, _excerpt(line), remedy)
    return text


def _excerpt(line: str) -> str:
    """The part of a long line that shows its encoding."""
    start = max(0, next((place for place, character in enumerate(line) if not character.isascii()), 0) - 40)
    return line[start : start + 80]


def _codec_name(encoding: str, setting: str | None) -> str:
    try:
        "".encode(encoding)
    except (LookupError, TypeError) as error:
        raise Refusal(f"{setting} is {encoding!r}, which is not an encoding. Examples: gbk, big5, cp1252.") from error
    return codecs.lookup(encoding).name
