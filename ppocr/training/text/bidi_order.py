"""Turns a line from logical order, in which people type, into display order, in which a CTC model reads, and back.

An export includes this file, so it imports nothing of the project's.
"""

from __future__ import annotations

import itertools
import re
import unicodedata

LETTERS = "\u05d0-\u05f2\u0620-\u064a\u066e\u066f\u0671-\u06d3\u06d5\u06fa-\u08c9\ufb1d-\ufdfb\ufe70-\ufefc"
RIGHT_TO_LEFT = re.compile(f"[{LETTERS}\U00010800-\U00010fff\U0001e800-\U0001efff]")
# Most lines are only letters, spaces and stops, and the algorithm takes a hundred times as long to reverse them.
_PLAIN = re.compile("[\u05d0-\u05ea\u0621-\u064a\u0671-\u06d3\u200c .,:!?\u060c\u061b\u061f]+")


def to_display(text: str) -> str:
    """The characters as they stand on the page from left to right, by the Unicode bidi algorithm."""
    return _reorder(text, None) if RIGHT_TO_LEFT.search(text) else text


def to_logical(text: str) -> str:
    """A text in typing order that is displayed as `text`."""
    if not RIGHT_TO_LEFT.search(text):
        return text
    # The algorithm has no inverse. Applied again it undoes itself, unless a number such as 12-34 was laid out by the
    # Arabic word before it; read from the right, that word is before it again.
    candidates = [_reorder(text, "R"), _backwards(_reorder(_backwards(text), "R")), _reorder(text, "L")]
    return next((each for each in candidates if _reorder(each, None) == text), candidates[0])


def _reorder(text: str, base_direction: str | None) -> str:
    if base_direction != "L" and text == text.strip() and _PLAIN.fullmatch(text):
        return text[::-1]
    # The implementation that `paddleocr` calls. The package's other one mirrors brackets in some versions only.
    from bidi.algorithm import get_display

    # It drops joiners, fails on characters that it does not know, and keeps a vowel sign behind its letter in some
    # versions only. So those pass as stand-ins: a neutral symbol, and a letter that reversing will put behind.
    symbols = (chr(code) for code in range(0x2800, 0x2900) if chr(code) not in text)
    letters = (chr(code) for code in range(0xFBD3, 0xFD3E) if chr(code) not in text)
    stand_ins: dict[str, str] = {}
    masked = ""
    for cluster in _clusters(text):
        base = cluster[0]
        signs = cluster[1:]
        kind = unicodedata.bidirectional(base)
        if kind in ("", "BN", "LRI", "RLI", "FSI", "PDI"):
            stand_ins[cluster] = stand_ins.get(cluster) or next(symbols)
            masked += stand_ins[cluster]
        elif kind in ("R", "AL") and signs:
            stand_ins[signs] = stand_ins.get(signs) or next(letters)
            masked += stand_ins[signs] + base
        else:
            masked += cluster
    originals = {ord(stand_in): original for original, stand_in in stand_ins.items()}
    return get_display(masked, base_dir=base_direction).translate(originals)


def _clusters(text: str) -> list[str]:
    """Each character with the marks that follow it."""
    starts = [index for index, each in enumerate(text) if not (index and unicodedata.category(each).startswith("M"))]
    return [text[start:end] for start, end in itertools.zip_longest(starts, starts[1:])]


def _backwards(text: str) -> str:
    return "".join(reversed(_clusters(text)))
