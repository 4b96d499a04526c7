"""Renders labelled lines of a script that the model is learning, with many of the characters that the labels lack."""

from __future__ import annotations

import itertools
import random
import unicodedata
from collections import Counter
from typing import Iterable, NamedTuple, Sequence

import numpy as np

from ..text.dictionary import Dictionary
from .fonts import can_draw, fonts_for
from .rendering import as_model_input, printed, typeset

NEW_SHARE = 0.1  # of the labels' characters, from which on they are in a new script
LINES = 150
MOST_LABELS = 2000  # that supply words
LINE_LENGTH = 18  # a wide character counts as two


class RenderedLine(NamedTuple):
    image: np.ndarray
    classes: list[int]


def new_script_lines(
    labels: Iterable[str], counts: Counter[str], dictionary: Dictionary, image_shape: Sequence[int]
) -> list[RenderedLine]:
    """The labels' words, with their rarest characters put in. There are none without a font that has the script."""
    letters = [name for name, _ in counts.most_common() if name in dictionary.characters and _stands_alone(name)]
    new = [name for name in letters if name in dictionary.new]
    if sum(counts[name] for name in new) <= NEW_SHARE * sum(counts.values()):
        return []
    drawable = set(letters)
    words = sorted(
        {word for text in itertools.islice(labels, MOST_LABELS) for word in text.split() if drawable >= {*word}}
    )
    fonts = fonts_for("".join(new[:6]))
    rarity = [1 / (counts[name] + 10) for name in letters]
    index_of = {name: index for index, name in enumerate(dictionary.classes)}
    rng = random.Random(0)
    lines = []
    for _ in range(LINES if fonts and words else 0):
        font = rng.choice(fonts)
        parts = []
        for word in rng.choices(words, k=4):
            characters = list(word.upper() if rng.random() < 0.2 else word)
            for rare in rng.choices(letters, rarity, k=2):
                characters.insert(0 if rare.isupper() else rng.randint(0, len(characters)), rare)
            parts.append("".join(name for name in characters if name in drawable and can_draw(font, name)))
        text = (" " * (" " in counts and " " in index_of)).join(filter(None, parts))
        text = text[: LINE_LENGTH // (1 + any(map(_is_wide, text)))].strip()
        if text:
            image = as_model_input(printed(typeset(text, font, rng), rng), image_shape)
            lines.append(RenderedLine(image, [index_of[name] for name in text]))
    return lines


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) == "W"


def _stands_alone(character: str) -> bool:
    """Whether it looks the same beside any neighbour, and is written from left to right."""
    kind = unicodedata.category(character)
    is_plain = kind in ("Lu", "Ll", "Nd") or kind[0] in "PS" or (kind == "Lo" and _is_wide(character))
    return is_plain and unicodedata.bidirectional(character) not in ("R", "AL", "AN")
