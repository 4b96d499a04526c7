"""Checks recognition labels against the dictionary and the label encoder's length limit."""

from __future__ import annotations

import functools
import logging
import operator
import unicodedata
from array import array
from collections import Counter
from typing import Any, Callable, Iterable, Sequence

import numpy as np

from ...causes import Cause
from ...text.dictionary import Dictionary
from ...text.direction import DIRECTION_MARKS, restorer_for
from ...text.normal_form import LOST_CHARACTER, drop_invisible, invisible_in, name_of, normalize
from ..section import Section
from .dictionary import compose
from .encoders import accepts
from .findings import Note, Unusable

logger = logging.getLogger("ppocr")

# Upstream's encoders keep up to three places of max_text_length for start, end and padding tokens.
MAX_EXTRA_TOKENS = 4
LABELS_PER_TALLY = 20_000
# Of labels that each stand between two line feeds: an empty one, a space at either end, or a tab.
UNTIDY = ("\n\n", "\n ", " \n", "\t")


class TextLabels:
    """Turns each label of a section into the text that the encoder gets, and tallies the characters."""

    def __init__(self, section: Section, is_lowercase: bool, longest: int) -> None:
        is_fine_tuning = bool(section.options.fine_tuning.fine_tune)
        self.dictionary = section.dictionary
        self.characters = self.dictionary.characters
        self.is_lowercase = is_lowercase
        self.max_text_length = section.arguments(section.text_encoder or "")["max_text_length"]
        self.longest = longest
        self.longest_seen = longest
        self.needed_steps = array("I")  # one for each accepted label
        # Otherwise a label is changed only where the encoder would lose a part of it, so results are PaddleOCR's.
        self._normalizes = is_fine_tuning or self.dictionary.uses_bidi
        # The evaluator then scores a line against its whole label, whatever the encoder can hold.
        self.scores_whole_labels = is_fine_tuning and not section.is_training
        self._label_order = section.options.text.label_order
        self._restore: Callable[[str], str] | None = None
        self._counts: Counter[str] = Counter()
        self._untallied: list[str] = []

    @classmethod
    def measure(cls, section: Section, encoder: Any) -> TextLabels | None:
        """Asks the encoder for its limit. None if it does not work by characters, as after a user's edit."""
        dictionary = section.dictionary
        limit = section.arguments(section.text_encoder or "").get("max_text_length")
        probe = _plain_character(dictionary)
        if not probe or not limit or accepts(encoder, probe * (limit + 1)) or accepts(encoder, "\uffff"):
            return None
        for length in range(limit, max(limit - MAX_EXTRA_TOKENS - 1, 0), -1):
            if accepts(encoder, probe * length):
                return cls(section, not dictionary.path or bool(getattr(encoder, "lower", False)), length)
        return None

    def start_file(self, labels: Iterable[str], path: str) -> None:
        """Looks at the first labels of the file that is checked next, to see whether they were saved reversed."""
        self._restore = restorer_for(labels, path, self._label_order) if self.dictionary.uses_bidi else None
        if self._restore:
            logger.info("%s has its labels in display order already. If not, use -o Global.label_order=logical", path)

    def check(self, label: str, note: Note) -> str:
        text = self._cleaned(label, note)
        if self._normalizes and LOST_CHARACTER in text and LOST_CHARACTER not in self.characters:
            raise Unusable(Cause.DAMAGED_TEXT, repr(text))
        seen = text.lower() if self.is_lowercase else text
        self._count([seen])
        known = _known_part(self.dictionary, seen)
        if not self.scores_whole_labels:
            self._require_encodable(text, known)
        if seen != text:
            note(Cause.LOWERCASED, f"{text!r} becomes {seen!r}")
        if len(known) < len(seen) and self.scores_whole_labels:
            note(Cause.UNKNOWN_CHARACTERS, f"{text!r} has {_names(set(seen) - self.characters)}")
        elif len(known) < len(seen):
            note(Cause.LOST_CHARACTERS, f"{text!r} becomes {known!r}")
        # CTC needs a blank between two equal characters.
        self.needed_steps.append(len(known) + sum(map(operator.eq, known, known[1:])))
        return seen if self.scores_whole_labels else text

    def take_if_flawless(self, labels: Sequence[str]) -> bool:
        """Does the work of `check` for many labels at once, if it would neither change nor note any of them."""
        text = "\n".join(["", *labels, ""])
        if any(part in text for part in UNTIDY) or not self.characters.issuperset("".join(labels)):
            return False
        if max(map(len, labels)) > self.longest or not unicodedata.is_normalized("NFC", text):
            return False
        if self.is_lowercase and text.lower() != text:
            return False
        if self._normalizes and (self.dictionary.uses_bidi or normalize(text) != " ".join(labels)):
            return False
        codes = _code_points(text)
        repeats = np.cumsum(np.append(False, codes[1:] == codes[:-1]))
        ends = np.flatnonzero(codes == ord("\n"))
        self.needed_steps.extend((np.diff(ends) - 1 + np.diff(repeats[ends])).tolist())
        self._count(labels)
        return True

    @property
    def encodable(self) -> Callable[[str], str] | None:
        """Where whole labels are scored: a picklable function that cuts one down to what the encoder takes."""
        return functools.partial(_encodable, self.dictionary, self.longest) if self.scores_whole_labels else None

    def character_counts(self) -> Counter[str]:
        self._tally()
        return self._counts

    def _cleaned(self, label: str, note: Note) -> str:
        visible = label
        if not (label.isascii() and label.isprintable()):
            kept = () if self._normalizes else self.characters
            dropped = {character for character in invisible_in(label) if character not in kept}
            if dropped:
                note(Cause.INVISIBLE_CHARACTERS, _names(dropped))
                visible = drop_invisible(label, DIRECTION_MARKS if self.dictionary.uses_bidi else kept)
        text = visible.strip(" \t") or visible.strip("\t")
        if len(text) != len(visible) and text != visible.strip("\t"):
            note(Cause.TRIMMED, repr(label))
        if "\t" in text and "\t" not in self.characters:
            note(Cause.INNER_TAB, repr(text))
            text = text.replace("\t", " ")
        if self._normalizes:
            spelt = self.dictionary.spell(normalize(text, keep=DIRECTION_MARKS))
        else:
            spelt = text if text.isascii() else self.dictionary.spell(compose(text))
        if spelt != text:
            note(Cause.RECOMPOSED, repr(spelt))
        if self.dictionary.uses_bidi:
            spelt = self.dictionary.target(self._restore(text) if self._restore else text)
        if not spelt:
            raise Unusable(Cause.EMPTY_LABEL, "nothing follows the image's name")
        return spelt

    def _require_encodable(self, text: str, known: str) -> None:
        if not known:
            raise Unusable(Cause.NO_KNOWN_CHARACTER, repr(text))
        if len(text) > self.max_text_length or len(known) > self.longest:
            self.longest_seen = max(self.longest_seen, len(text))
            raise Unusable(Cause.OVER_MAX_LENGTH, f"{len(text)} characters: {text!r}")

    def _count(self, labels: Sequence[str]) -> None:
        self._untallied += labels
        if len(self._untallied) >= LABELS_PER_TALLY:
            self._tally()

    def _tally(self) -> None:
        counts = np.bincount(_code_points("".join(self._untallied)))
        self._counts.update({chr(code): int(counts[code]) for code in np.flatnonzero(counts)})
        self._untallied.clear()


def _known_part(dictionary: Dictionary, text: str) -> str:
    known = dictionary.characters
    return text if known.issuperset(text) else "".join(filter(known.__contains__, text))


def _encodable(dictionary: Dictionary, longest: int, text: str) -> str:
    """An encoder rejects an empty text, so a character stands in for one."""
    return _known_part(dictionary, text)[:longest] or _plain_character(dictionary)


def _plain_character(dictionary: Dictionary) -> str:
    """One that every encoder takes as it is."""
    return next((entry for entry in dictionary.entries if len(entry) == 1 and entry.strip() == entry.lower()), "")


def _names(characters: Iterable[str]) -> str:
    return ", ".join(map(name_of, sorted(characters)))


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), "<i4")
