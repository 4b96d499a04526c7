"""Tells right-to-left labels as people type them from labels that were reversed before they were saved."""

from __future__ import annotations

import importlib
import itertools
import re
import unicodedata
from typing import Callable, Iterable

from ..errors import Refusal
from .bidi_order import LETTERS, RIGHT_TO_LEFT, to_display, to_logical

# They steer the bidi algorithm, so they stay in a label until it is in display order.
DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
SAMPLED_LABELS = 2000
ALPHABET_SIZE = 20  # some dictionaries of other scripts have a few right-to-left letters

_WORD = re.compile(f"[{LETTERS}]{{2,}}")
_VOWEL_SIGNS = re.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670]")
_LEADING_SIGNS = re.compile(f"({_VOWEL_SIGNS.pattern}+)([{LETTERS}])")
# Words that show their own direction: spelt backwards, they are all but unknown in these languages.
_FORWARD_WORD = re.compile(
    ".+[ךםןףץ]"  # Hebrew's final letters
    "|.+[ةےں]|.{2,}[^ل]ى"  # those of Arabic and Urdu
    "|[وب]?ال[^کیپچژگ]{3,}"  # the Arabic article, but not Persian's ending -la backwards
    "|آ.{2,}|.{2,}های?|ئ[اەۆۇۈې].+"  # how Persian and Uyghur words start and end
    "|في|على|إلى|از|در|به|که|این|است|برای|של|את"
)


def has_right_to_left(text: str) -> bool:
    return bool(RIGHT_TO_LEFT.search(text))


def has_alphabet(entries: Iterable[str]) -> bool:
    """Whether a dictionary is that of a model which reads right-to-left text."""
    return len(RIGHT_TO_LEFT.findall("".join(entries))) >= ALPHABET_SIZE


def require_bidi() -> None:
    try:
        importlib.import_module("bidi.algorithm")
    except ImportError:
        raise Refusal("Right-to-left text needs the package python-bidi. Run: pip install python-bidi") from None


def restorer_for(labels: Iterable[str], place: str, order: str | None = None) -> Callable[[str], str] | None:
    """A function that puts one file's labels back in logical order, or None if they are in it.

    `order` is `Global.label_order`, where the user has said which it is.
    """
    sample = list(itertools.islice(filter(has_right_to_left, labels), SAMPLED_LABELS))
    if not sample or order == "logical" or not (order or _look_reversed(sample, place)):
        return None
    require_bidi()
    # Plain reversal, and python-bidi before 0.7, put a vowel sign before its letter.
    has_leading_signs = any(_VOWEL_SIGNS.match(word) for label in sample for word in label.split())

    def restore(label: str) -> str:
        displayed = _LEADING_SIGNS.sub(r"\2\1", label) if has_leading_signs else label
        typed = to_logical(displayed)
        # A right-to-left line that starts with a Latin word needs a mark to be displayed as it was.
        return typed if to_display(typed) == displayed else f"\u200f{typed}"

    return restore


def look_typed(labels: Iterable[str]) -> bool:
    """Whether right-to-left words among the labels show that they are in typing order."""
    words = {word for label in labels for word in _words_of(label)}
    return sum(map(_is_forward, words)) > 1 + 3 * sum(_is_forward(word[::-1]) for word in words)


def _words_of(label: str) -> list[str]:
    return _WORD.findall(_VOWEL_SIGNS.sub("", label))


def _look_reversed(labels: list[str], place: str) -> bool:
    """Whether the labels are in display order. Those that do not tell, such as codes, are taken to be as typed."""
    typed: list[str] = []
    flipped: list[str] = []
    unclear: list[str] = []
    for label in labels:
        words = _words_of(label)
        forward = {word for word in words if _is_forward(word)}
        backward = {word for word in words if _is_forward(word[::-1])}
        if len(forward | backward) > 1:
            (unclear if forward and backward else typed if forward else flipped).append(label)
    if min(len(typed), len(flipped)) > max(2, len(unclear)):
        raise Refusal(
            f"{place} has right-to-left labels in typing order, such as {typed[0]!r}, and others that look reversed, "
            f"such as {flipped[0]!r}. Keep each kind in a file of its own, or say what all are with "
            "-o Global.label_order=logical or -o Global.label_order=display."
        )
    return look_typed(label[::-1] for label in labels)


def _is_forward(word: str) -> bool:
    starts_as_shaped = unicodedata.decomposition(word[0]).startswith("<initial>")
    ends_as_shaped = unicodedata.decomposition(word[-1]).startswith(("<final>", "<isolated>"))
    return (starts_as_shaped and ends_as_shaped) or bool(_FORWARD_WORD.fullmatch(word))
