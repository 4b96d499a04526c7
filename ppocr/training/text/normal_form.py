"""The one form in which texts are learnt and compared, in training, evaluation and the pipeline."""

from __future__ import annotations

import re
import unicodedata
from typing import Collection, Iterable, NamedTuple

from rapidfuzz.distance import Levenshtein

from .bidi_order import to_display

LOST_CHARACTER = "\ufffd"  # what a program writes in place of a character that it could not decode
# Controls other than white space, noncharacters, and Unicode's Default_Ignorable_Code_Point, less Mongolian's
# selectors, which choose a letter's shape.
_INVISIBLE = re.compile(
    "[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufdd0-\ufdef\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc\ufffe\uffff"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_CURSIVE = "[\u0620-\u065f\u066e-\u06d3\u06d5-\u06ef\u06fa-\u07ff\u0840-\u08ff\u1820-\u18aa\ufb50-\ufdfb\ufe70-\ufefc]"
_BRAHMIC = "[\u0900-\u0dff\u1000-\u109f\u1780-\u17ff\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9df]"
# Where a non-joiner (U+200C) or a joiner (U+200D) changes the shapes of the letters.
_SHAPING_JOINER = re.compile(
    f"(?<={_CURSIVE})\u200c(?=\u200c*{_CURSIVE})|(?<={_CURSIVE})\u200d|\u200d(?={_CURSIVE})|(?<={_BRAHMIC})[\u200c\u200d]"
)
# Arabic letters with their shape fixed, as PDFs and arabic-reshaper give them. Whole-word ligatures stay.
_PRESENTATION_FORM = re.compile("[\ufb50-\ufdcf\ufe70-\ufefc]")


class Comparison(NamedTuple):
    """A label and a reading in the form in which they were compared, and the edit distance between them."""

    label: str
    reading: str
    errors: int

    @property
    def is_exact(self) -> bool:
        return self.errors == 0


def normalize(text: str, *, ignore_case: bool = False, ignore_spaces: bool = False, keep: Collection[str] = ()) -> str:
    """The text without what an image cannot show: invisible characters, other spellings of an accent or a space, and
    spaces that are repeated or at either end. `keep` has invisible characters to leave in.
    """
    if not (text.isascii() and text.isprintable()):
        text = drop_invisible(text, keep)
        text = _PRESENTATION_FORM.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = ("" if ignore_spaces else " ").join(text.split())
    return unicodedata.normalize("NFC", text.casefold() if ignore_case else text)


def drop_invisible(text: str, keep: Collection[str] = ()) -> str:
    """The text without invisible characters. Joiners stay where a script, such as Persian, needs them."""

    def replacement(match: re.Match[str]) -> str:
        return match[0] if match[0] in keep or _SHAPING_JOINER.match(text, match.start()) else ""

    return _INVISIBLE.sub(replacement, text)


def invisible_in(text: str) -> set[str]:
    """The characters that `normalize` drops."""
    return {match[0] for match in _INVISIBLE.finditer(text) if not _SHAPING_JOINER.match(text, match.start())}


def name_of(character: str) -> str:
    """For messages: the character itself if it can be seen alone, and otherwise its code point and name."""
    if character.isprintable() and unicodedata.category(character)[0] not in "MZ" and not _INVISIBLE.match(character):
        return character
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def compare(label: str, reading: str, *, ignore_case: bool = False, ignore_spaces: bool = False) -> Comparison:
    """Compares two texts in logical order. Two orders of a mixed line that look the same count as equal."""
    label = normalize(label)
    reading = normalize(reading)
    is_reordered = label != reading and sorted(label) == sorted(reading)
    if is_reordered and to_display(label) == to_display(reading):
        reading = label
    label, reading = (
        normalize(text, ignore_case=ignore_case, ignore_spaces=ignore_spaces) for text in (label, reading)
    )
    return Comparison(label, reading, Levenshtein.distance(label, reading))


def character_error_rate(comparisons: Iterable[Comparison]) -> float:
    """All the edits over all the labels' characters."""
    errors = length = 0
    for comparison in comparisons:
        errors += comparison.errors
        length += len(comparison.label)
    return errors / max(length, 1)
