"""Reads text files. Unicode is recognised. Any other encoding must be named: labels are too short to guess from."""

from __future__ import annotations

import codecs
import contextlib
import functools
import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from ...config.advice import as_overrides
from ...config.reader import guess_encoding
from ...errors import Refusal

MAX_LINE_LENGTH = 10_000_000
CHUNK = 1 << 14
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
UTF_8 = ("utf-8", "utf-8-sig")
# What Windows saves text in, by its language. A refusal shows a line in each.
CODE_PAGES = {
    "gb18030": "simplified Chinese, GBK",
    "cp950": "traditional Chinese, Big5",
    "cp932": "Japanese, Shift JIS",
    "cp949": "Korean",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
}
QUOTED = r'"[^"]*(?:""[^"]*)*"'
is_quoted = re.compile(QUOTED).fullmatch
# GBK that is valid UTF-8 by chance: 豫 and 元 give rare Cyrillic letters, and a plate's 鲁 a superscript.
_MISREAD_GBK = re.compile(r"[\u0460-\u048f\u0500-\u052f]|³[A-Z][ -]?[A-Z0-9]{4}")
has_bad_bytes = re.compile("[\ud800-\udfff]").search


def unquote(cell: str) -> str:
    """Without a spreadsheet's quoting."""
    return cell[1:-1].replace('""', '"') if is_quoted(cell) else cell


@dataclass(frozen=True)
class TextFile:
    path: str
    encoding: str

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines without their endings. Bytes that do not decode come as lone surrogates."""
        is_unicode = self.encoding.startswith("utf")
        count = 0
        try:
            with open(self.path, encoding=self.encoding if is_unicode else "utf-8", errors="surrogateescape") as file:
                while block := file.read(CHUNK) + file.readline(MAX_LINE_LENGTH + 1):
                    lines = block.split("\n")[: -1 if block.endswith("\n") else None]
                    if len(lines[-1]) > MAX_LINE_LENGTH:  # the others fit in a chunk
                        raise Refusal(
                            f"{self.path}:{count + len(lines)} is longer than the limit of {MAX_LINE_LENGTH:,} "
                            "characters. The file should have one entry on each line."
                        )
                    recoded = lines if is_unicode else [_recoded(line, self.encoding) for line in lines]
                    yield from enumerate(recoded, count + 1)
                    count += len(lines)
        except UnicodeError as error:
            raise self._damaged(error) from error

    def read(self) -> str:
        """The whole text, however long its lines are."""
        try:
            return Path(self.path).read_text(self.encoding).lstrip("\ufeff")
        except UnicodeError as error:
            raise self._damaged(error) from error

    def has_quotes(self) -> bool:
        with open(self.path, "rb") as file:
            return any(b'"' in chunk for chunk in iter(functools.partial(file.read, CHUNK), b""))

    def _damaged(self, error: UnicodeError) -> Refusal:
        return Refusal(f"{self.path} is damaged, or is not {self.encoding} ({error}). Save it as UTF-8.")


def open_text(path: str, encoding: str | None = None, setting: str | None = None) -> TextFile:
    """`encoding` is the user's word, given through `setting`. A file that can only be Unicode is read as that."""
    named = _codec_name(encoding, setting) if encoding else None
    try:
        with open(path, "rb") as file:
            start = file.read(4096)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from error
    if start.startswith(WORKBOOK_STARTS):
        raise Refusal(f"{path} is a workbook or an archive, not text. Unpack it, or save it as CSV.")
    found: str | None = "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else "utf-8"
    if b"\0" in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        found = guess_encoding(Path(path).read_bytes(), ["utf_16_le", "utf_16_be"])
    if not found or "\0" in start.decode(found, "replace").rstrip("\0").partition("\n")[0]:
        raise Refusal(f"{path} is not a text file with one entry on each line. If it is one, save it as UTF-8.")
    text = TextFile(path, found)
    if found not in UTF_8 or named in UTF_8:
        return text
    sample = _utf_8_sample(path)
    if sample is None and not named:
        raise Refusal(_ask_for_encoding(text, setting))
    if named:
        return TextFile(path, named) if sample is None or _may_be_in(named, sample) else text
    misread = sample and _may_be_in("gb2312", sample) and next(filter(_MISREAD_GBK.search, sample.split("\n")), None)
    if misread and setting:
        readings = [_offer(setting, encoding, misread) for encoding in ("gb18030", "utf-8")]
        raise Refusal("\n".join([f"{path} may be GBK or UTF-8. Add the setting that reads it right:", *readings]))
    return text


def _utf_8_sample(path: str) -> str | None:
    """The first stretch of a file that is not all ASCII. None if the file is not UTF-8."""
    sample = ""
    with contextlib.suppress(UnicodeError), open(path, encoding="utf-8") as file:
        while block := file.read(CHUNK):
            sample = sample or ("" if block.isascii() else block)
        return sample
    return None


def _may_be_in(encoding: str, text: str) -> bool:
    """One character of GBK in ten is valid UTF-8 by chance, and then reads as one character below U+0800."""
    other = _bytes_of(text).decode(encoding, "replace")
    return other != text and len(other) == len(text) and "\ufffd" not in other and max(text) < "\u0800"


def _bytes_of(line: str) -> bytes:
    return line.encode("utf-8", "surrogateescape")


def _recoded(line: str, encoding: str) -> str:
    """A line that was read as UTF-8, in the named encoding. In a file that mixes the two, one that is UTF-8 stays."""
    if line.isascii():
        return line
    line = line.lstrip("\ufeff")
    named = _bytes_of(line).decode(encoding, "surrogateescape")
    if has_bad_bytes(line) or _may_be_in(encoding, line):
        return named
    # A short word of any code page can be valid UTF-8, and then reads as characters that the code page lacks.
    is_foreign = line.encode(encoding, "ignore") == line.encode("ascii", "ignore")
    return named if is_foreign and not has_bad_bytes(named) else line


def _ask_for_encoding(text: TextFile, setting: str | None) -> str:
    bad = list(itertools.islice((each for each in text.lines() if has_bad_bytes(each[1])), 1000))
    number, line = max(bad, key=lambda each: len({character for character in each[1][:200] if character > "\x7f"}))
    problem = f"{text.path} is not UTF-8, from line {bad[0][0]}. Save it as UTF-8"
    if not setting:
        return f"{problem}."
    readings = []
    for encoding, languages in CODE_PAGES.items():
        if 10 * sum(bool(has_bad_bytes(_recoded(each, encoding))) for _, each in bad) <= len(bad):
            readings.append(f"{_offer(setting, encoding, line)}   ({languages})")
    last = f"  {as_overrides({setting: 'utf-8'})}   if the file is UTF-8 and these lines are damaged"
    return "\n".join([f"{problem}, or add the setting under which line {number} reads right:", *readings, last])


def _offer(setting: str, encoding: str, line: str) -> str:
    """The override for an encoding, beside the part of the line that shows it."""
    line = _recoded(line, encoding)
    start = max(0, next((place for place, character in enumerate(line) if not character.isascii()), 0) - 20)
    return f"  {as_overrides({setting: encoding})}   {line[start : start + 60]!r}"


def _codec_name(encoding: str, setting: str | None) -> str:
    try:
        "".encode(encoding)
    except (LookupError, TypeError) as error:
        raise Refusal(f"{setting} is {encoding!r}, which is not an encoding. Examples: gbk, big5, cp1252.") from error
    return codecs.lookup(encoding).name
