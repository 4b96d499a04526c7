"""Checks recognition labels against the dictionary and the label encoder's length limit."""

from __future__ import annotations

import operator
import string
import unicodedata
from array import array
from collections import Counter
from typing import Any, Callable, Sequence

import numpy as np

from ...causes import Cause
from ..section import Section
from .dictionary import compose, read_dictionary
from .findings import Unusable

# Upstream's encoders keep up to three places of max_text_length for start, end and padding tokens.
MAX_EXTRA_TOKENS = 4
LABELS_PER_TALLY = 20_000
# Of labels that each stand between two line feeds: an empty one, a space at either end, a tab or a line break.
UNTIDY = ("\n\n", "\n ", " \n", "\t", "\r")


class TextLabels:
    def __init__(self, characters: frozenset[str], is_lowercase: bool, max_text_length: int, longest: int) -> None:
        self.characters = characters
        self.is_lowercase = is_lowercase
        self.max_text_length = max_text_length
        self.longest = longest
        self.longest_seen = longest
        self.needed_steps = array("I")  # one for each accepted label
        self._counts: Counter[str] = Counter()
        self._untallied: list[str] = []

    @classmethod
    def measure(cls, section: Section, encoder: Any) -> TextLabels | None:
        """Asks the encoder for its limit. None if it does not work by characters, as after a user's edit."""
        arguments = section.arguments(section.text_encoder or "")
        path, max_length = arguments.get("character_dict_path"), arguments.get("max_text_length")
        entries = read_dictionary(path) if path else list(string.digits + string.ascii_lowercase)
        characters = frozenset(entries + ([" "] if path and arguments.get("use_space_char") else []))
        probe = next((entry for entry in entries if len(entry) == 1 and entry.strip() == entry.lower()), None)
        if not probe or not max_length or accepts(encoder, probe * (max_length + 1)) or accepts(encoder, "\uffff"):
            return None
        for length in range(max_length, max(max_length - MAX_EXTRA_TOKENS - 1, 0), -1):
            if accepts(encoder, probe * length):
                return cls(characters, not path or bool(getattr(encoder, "lower", False)), max_length, length)
        return None

    def check(self, label: str, note: Callable[[Cause, str], None]) -> str:
        text = label.strip(" \t") or label.strip("\t")
        if not text:
            raise Unusable(Cause.EMPTY_LABEL, "nothing follows the image's name")
        if len(text) != len(label) and text != label.strip("\t"):
            note(Cause.TRIMMED, repr(label))
        if ("\t" in text and "\t" not in self.characters) or "\r" in text:
            note(Cause.INNER_TAB, repr(text))
            text = text.replace("\t", " ").replace("\r", " ")
        if not text.isascii():
            text = self._recomposed(text, note)
        seen = text.lower() if self.is_lowercase else text
        self._count([seen])
        known = seen if self.characters.issuperset(seen) else "".join(filter(self.characters.__contains__, seen))
        if not known:
            raise Unusable(Cause.NO_KNOWN_CHARACTER, repr(text))
        if len(text) > self.max_text_length or len(known) > self.longest:
            self.longest_seen = max(self.longest_seen, len(text))
            raise Unusable(Cause.OVER_MAX_LENGTH, f"{len(text)} characters: {text!r}")
        if seen != text:
            note(Cause.LOWERCASED, f"{text!r} becomes {seen!r}")
        if len(known) < len(seen):
            note(Cause.LOST_CHARACTERS, f"{text!r} becomes {known!r}")
        # CTC needs a blank between two equal characters.
        self.needed_steps.append(len(known) + sum(map(operator.eq, known, known[1:])))
        return text

    def take_if_flawless(self, labels: Sequence[str]) -> bool:
        """Does the work of `check` for many labels at once, if it would neither change nor note any of them."""
        text = "\n".join(["", *labels, ""])
        if any(part in text for part in UNTIDY) or not self.characters.issuperset(set(text) - {"\n"}):
            return False
        if max(map(len, labels)) > self.longest or not unicodedata.is_normalized("NFC", text):
            return False
        if self.is_lowercase and text.lower() != text:
            return False
        codes = _code_points(text)
        repeats = np.cumsum(np.append(False, codes[1:] == codes[:-1]))
        ends = np.flatnonzero(codes == ord("\n"))
        self.needed_steps.extend((np.diff(ends) - 1 + np.diff(repeats[ends])).tolist())
        self._count(labels)
        return True

    def character_counts(self) -> Counter[str]:
        self._tally()
        return self._counts

    def _count(self, labels: Sequence[str]) -> None:
        self._untallied += labels
        if len(self._untallied) >= LABELS_PER_TALLY:
            self._tally()

    def _tally(self) -> None:
        counts = np.bincount(_code_points("".join(self._untallied)))
        self._counts.update({chr(code): int(counts[code]) for code in np.flatnonzero(counts)})
        self._untallied.clear()

    def _recomposed(self, text: str, note: Callable[[Cause, str], None]) -> str:
        """Spells accents as the dictionary does."""
        spelt = compose(text)
        if not self.characters.issuperset(spelt):
            spelt = "".join(map(self._known_spelling, spelt))
        if spelt != text:
            note(Cause.RECOMPOSED, repr(spelt))
        return spelt

    def _known_spelling(self, character: str) -> str:
        if character in self.characters:
            return character
        forms = ("NFKC",) if unicodedata.category(character) == "Zs" else ("NFC", "NFD")
        spellings = (unicodedata.normalize(form, character) for form in forms)  # type: ignore[arg-type]
        return next(filter(self.characters.issuperset, spellings), character)


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), "<i4")


def accepts(encoder: Any, label: str, filled_key: str | None = None) -> bool:
    try:
        encoded = encoder({"label": label, "image": np.zeros((8, 8, 3), np.uint8)})
        return encoded is not None and (filled_key is None or len(encoded[filled_key]) > 0)
    except Exception:
        return False
