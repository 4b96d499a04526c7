"""Reads text files in whatever encoding they were saved in."""

from __future__ import annotations

import codecs
import functools
import itertools
import re
import unicodedata
from dataclasses import dataclass
from typing import Callable, Iterator, List

from ...errors import Refusal

MAX_LINE_LENGTH = 10_000_000
CHUNK_BYTES = 1 << 20
SAMPLE_LINES = 2000
# Lines that may be left out as undecodable, rather than have the file refused.
STRAY_LINE_SHARE = 0.01
DECIDING_LEAD = 0.15

BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Each standard keeps its punctuation and everyday characters in known byte ranges.
EVERYDAY_BYTES = {
    "gb18030": re.compile(rb"[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]"),
    "cp950": re.compile(rb"[\xa1-\xc5].|\xc6[\x40-\x7e]", re.DOTALL),
    "cp932": re.compile(rb"[\x81-\x83\x88-\x98].", re.DOTALL),
    "cp949": re.compile(rb"[\xa1-\xa3\xb0-\xc8][\xa1-\xfe]"),
    "euc_jp": re.compile(rb"[\xa1-\xa5\xb0-\xcf][\xa1-\xfe]"),
}
SINGLE_BYTE = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "mac_roman")
NON_ASCII = re.compile(r"[^\x00-\x7f]")
WORD_WITH_NON_ASCII = re.compile(r"[A-Za-z]*[^\x00-\x7f][^\x00-\x40\x5b-\x60\x7b-\x7f]*")

# How well decoded lines agree with what else is known, from 0 to 1.
Evidence = Callable[[List[str]], float]


@dataclass(frozen=True)
class TextFile:
    path: str
    encoding: str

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

    def contains(self, ascii_character: str) -> bool:
        """False only if the character is surely absent; much faster than reading the lines."""
        return any(ascii_character.encode() in chunk for chunk in _chunks(self.path))


def open_text(path: str, encoding: str | None, setting: str, evidence: Evidence, must_be_sure: bool = True) -> TextFile:
    """`encoding` is the user's word, given through `setting`. A byte-order mark or valid UTF-8 outranks it."""
    try:
        declared = _declared_encoding(path)
        if declared:
            return TextFile(path, declared)
        if _is_utf8(path):
            return TextFile(path, "utf-8")
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from error
    if not encoding:
        return TextFile(path, _legacy_encoding(path, setting, evidence, must_be_sure))
    try:
        "".encode(encoding)
    except (LookupError, TypeError) as error:
        raise Refusal(f"{setting} is {encoding!r}, which is not an encoding. Examples: gbk, big5, cp1252.") from error
    return TextFile(path, encoding)


def _chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def _declared_encoding(path: str) -> str | None:
    with open(path, "rb") as file:
        head = file.read(4096)
    for mark, encoding in BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal(f"{path} is a workbook or an archive, not text. Save it as tab-separated text or CSV.")
    if b"\0" not in head.rstrip(b"\0"):
        return None
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > 8 * min(even, odd) and even + odd > len(head) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    if _decodes(head.rpartition(b"\n")[0], "utf-8") and b"\n" in head:
        return None
    raise Refusal(f"{path} is not a text file. It should have one entry on each line.")


def _is_utf8(path: str) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in _chunks(path):
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _decodes(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _legacy_encoding(path: str, setting: str, evidence: Evidence, must_be_sure: bool) -> str:
    raw = TextFile(path, "latin-1")
    non_ascii = ((number, line.encode("latin-1")) for number, line in raw.lines() if not line.isascii())
    sample = dict(itertools.islice(non_ascii, SAMPLE_LINES))
    foreign = {number: line for number, line in sample.items() if not _decodes(line, "utf-8")}
    if 2 * len(foreign) < len(sample) and not _only_looks_like_utf8(list(sample.values()), evidence):
        return "utf-8"
    readings = _ranked_readings(list(sample.values()), evidence)
    close = [encoding for score, encoding in readings if score > readings[0][0] - DECIDING_LEAD]
    if len(close) == 1 or not must_be_sure:
        return close[0]
    if len(sample) < SAMPLE_LINES and len(foreign) <= STRAY_LINE_SHARE * sum(1 for _ in raw.lines()):
        return "utf-8"
    number, line = next(
        (number, line)
        for number, line in sample.items()
        if line.decode(close[0], "replace") != line.decode(close[1], "replace")
    )
    choices = " or ".join(f"{line.decode(encoding, 'replace')[-60:]!r} ({encoding})" for encoding in close[:4])
    raise Refusal(
        f"{path} is not UTF-8, and its encoding cannot be told: line {number} may read {choices}. "
        f"Name it, as in -o {setting}={close[0]}, or save the file as UTF-8."
    )


def _only_looks_like_utf8(lines: list[bytes], evidence: Evidence) -> bool:
    """Some everyday words are valid UTF-8 by chance, as 图片 is in GBK, and a folder's name stands on every line."""

    def agreement(encoding: str) -> float:
        return evidence([line.decode(encoding, "replace") for line in lines])

    return max(map(agreement, EVERYDAY_BYTES)) > agreement("utf-8") + DECIDING_LEAD


def _ranked_readings(lines: list[bytes], evidence: Evidence) -> list[tuple[float, str]]:
    """Each different way to read the lines with its score, best first."""
    readings: dict[tuple[str, ...], str] = {}
    for encoding in (*EVERYDAY_BYTES, *SINGLE_BYTE):
        decoded = tuple(line.decode(encoding, "replace") for line in lines)
        if sum("\ufffd" in line for line in decoded) <= STRAY_LINE_SHARE * len(lines):
            readings.setdefault(decoded, encoding)
    plausibility = {encoding: _plausibility("\n".join(text), encoding) for text, encoding in readings.items()}
    # Any bytes are letters in some single-byte encoding, but they rarely pair up into everyday characters by chance.
    pairs_up = any(plausibility.get(encoding, 0) >= 0.7 for encoding in EVERYDAY_BYTES)
    scores = []
    for text, encoding in readings.items():
        agreement = evidence(list(text))
        score = plausibility[encoding] + agreement + (0.2 if agreement == 1 else 0)
        scores.append((score - (0.3 if pairs_up and encoding in SINGLE_BYTE else 0), encoding))
    return sorted(scores, key=lambda scored: -scored[0])


def _plausibility(text: str, encoding: str) -> float:
    if encoding in SINGLE_BYTE:
        words = WORD_WITH_NON_ASCII.findall(text)
        return sum(map(_is_word, words)) / max(len(words), 1)
    characters, is_everyday = NON_ASCII.findall(text), EVERYDAY_BYTES[encoding].fullmatch
    share = sum(bool(is_everyday(found.encode(encoding, "replace"))) for found in characters) / max(len(characters), 1)
    if encoding == "euc_jp" and not re.search("[\u3041-\u30ff]", text):
        share *= 0.8  # Chinese in GBK reads as Japanese with no kana
    # Real text is almost all everyday characters, so a few others already count heavily against a reading.
    return share**3


def _is_word(word: str) -> bool:
    """One script, regular case, and no symbol between its letters."""
    letters = word.strip("«»“”„‘’€£°\xa0").replace("’", "")
    if len(letters) <= 1:
        return True
    if any(unicodedata.category(letter)[0] not in "LM" for letter in letters):
        return False
    scripts = {unicodedata.name(letter, "").partition(" ")[0] for letter in letters}
    if scripts == {"LATIN"} and not re.search("[A-Za-z]", letters):
        return False
    return len(scripts) == 1 and letters in (letters.lower(), letters.upper(), letters.capitalize())
