"""The characters that a recogniser's classes stand for."""

from __future__ import annotations

import functools
import string
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping

from ..errors import Refusal
from .bidi_order import to_display
from .direction import DIRECTION_MARKS
from .normal_form import normalize

KEY = "character_dict_path"

# The values of Global.reading_order, for a dictionary with right-to-left letters.
LOGICAL = "logical"  # the model learns display order, and labels and readings pass through the bidi algorithm
REVERSED = "reversed"  # PaddleOCR's rule for Arabic: labels are learnt as saved, and readings are roughly reversed
DISPLAY = "display"  # nothing is reordered
# `paddleocr` puts readings in logical order for models of these names, and for no others.
REORDERING_MODELS = ("arabic_PP-OCRv5_mobile_rec", "arabic_PP-OCRv3_mobile_rec")


@dataclass(frozen=True)
class Dictionary:
    """A recogniser's classes and reading order. The default is PaddleOCR's for a recipe that names no file."""

    entries: tuple[str, ...] = tuple(string.digits + string.ascii_lowercase)  # the file's lines
    has_space: bool = False  # one more class, after the entries
    reading_order: str = DISPLAY
    new: frozenset[str] = frozenset()  # the characters that the pretrained model had no class for
    path: Path | None = None  # of a clean file, for the host's label encoders and decoders

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Dictionary:
        """From the `Global` section of a resolved config, or from a label encoder's arguments."""
        if not settings.get(KEY):
            return cls()
        path = Path(str(settings[KEY]))
        try:
            entries = entries_in(path.read_bytes())
        except (OSError, UnicodeDecodeError) as error:
            raise Refusal(f"The dictionary {path} cannot be read as UTF-8 text: {error}.") from error
        return cls(
            entries=entries,
            has_space=bool(settings.get("use_space_char")),
            reading_order=settings.get("reading_order") or DISPLAY,
            new=frozenset(settings.get("new_characters") or ""),
            path=path,
        )

    @property
    def uses_bidi(self) -> bool:
        return self.reading_order == LOGICAL

    @property
    def classes(self) -> tuple[str, ...]:
        """What each output of a CTC head stands for. The first is the blank."""
        return ("", *self.entries, *" " * self.has_space)

    @functools.cached_property
    def characters(self) -> frozenset[str]:
        return frozenset(self.classes[1:])

    def target(self, label: str) -> str:
        """What the model should emit for a label: normalised, in the entries' spelling and in the model's order."""
        text = self.spell(normalize(label, keep=DIRECTION_MARKS * self.uses_bidi))
        if not self.uses_bidi:
            return text
        unmarked = to_display(text).translate(dict.fromkeys(map(ord, DIRECTION_MARKS)))
        return " ".join(unmarked.split())

    def spell(self, text: str) -> str:
        """Replaces each character that has no class by an equivalent that has, such as a letter and its accent."""
        return text if self.characters.issuperset(text) else "".join(map(self._known_spelling, text))

    def _known_spelling(self, character: str) -> str:
        if character in self.characters:
            return character
        composed = unicodedata.normalize("NFKC" if unicodedata.category(character) == "Zs" else "NFC", character)
        spellings = (composed, unicodedata.normalize("NFD", character), self._equivalents.get(composed, character))
        return next(filter(self.characters.issuperset, spellings), character)

    @functools.cached_property
    def _equivalents(self) -> dict[str, str]:
        """The entries by their normal form: the ohm sign under omega, for one."""
        return {unicodedata.normalize("NFC", entry): entry for entry in self.entries}


@functools.lru_cache(maxsize=8)
def entries_in(content: bytes) -> tuple[str, ...]:
    """A file's lines as label encoders read them. Only a line feed ends one, since U+2028 can be an entry."""
    lines = content.decode("utf-8-sig").split("\n")
    return tuple(line.strip("\r") for line in (lines if lines[-1] else lines[:-1]))
