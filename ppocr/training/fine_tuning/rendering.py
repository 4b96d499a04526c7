"""Renders lines of general text in the scripts of a dictionary. They need no labels: the starting model reads them.

The machine's fonts are used where it has any. OpenCV's own draw Latin, and drawn characters stand in for Chinese.
"""

from __future__ import annotations

import collections
import functools
import math
import random
import re
import string
import unicodedata
from pydoc_data.topics import topics as python_manual
from typing import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..data.loading.label_reader import fit_to_size
from .drawn_chinese import drawn_line
from .fonts import SIZE, can_draw, fonts_for

LATIN_SHARE = 0.7  # where the dictionary has another script too
ACCENTED_LETTERS = 80  # dictionaries list the common ones first
LEAST_LETTERS = 20  # of a script
PRINTED_SHARE = 0.25  # of Latin text; the rest looks like photos of signs, which are what a model forgets first
OTHERS_PRINTED_SHARE = 0.7
_CANVAS = (2 * SIZE, 24 * SIZE)
_OUTWARD = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])  # a box's corners, from its centre
_OPENCV_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_COMPLEX, cv2.FONT_HERSHEY_TRIPLEX)


class GeneralText:
    def __init__(self, entries: Sequence[str]) -> None:
        scripts = _scripts_in(entries)
        self._accented = [letter for letter in scripts.pop("LATIN", []) if not letter.isascii()][:ACCENTED_LETTERS]
        probes = {name: letters[len(letters) // 2] for name, letters in scripts.items()}
        self._fonts = {name: fonts_for(probe) for name, probe in {**probes, "CJK": "一中", "LATIN": "Ag7"}.items()}
        self._others = {name: letters for name, letters in scripts.items() if self._fonts[name] or name == "CJK"}

    def line(self, number: int, height: int, width: int) -> np.ndarray:
        """A BGR image no wider than `width`, and always the same one for a number."""
        rng = random.Random(number)
        is_latin = not self._others or rng.random() < LATIN_SHARE
        # Many are filled up with more text, since padding costs as much to compute as text does.
        least_width = rng.choice([1, 0.8 * width]) if is_latin else 0.6 * width
        line = np.zeros((height, 0, 3), np.uint8)
        while line.shape[1] < least_width:
            ink = self._ink(is_latin, rng)
            is_printed = rng.random() < (PRINTED_SHARE if is_latin else OTHERS_PRINTED_SHARE)
            image = printed(ink, rng) if is_printed else _photographed(ink, rng, 0.5 if is_latin else 0.9)
            line = np.hstack([line, cv2.resize(image, (max(height * image.shape[1] // image.shape[0], 1), height))])
        return line[:, :width]

    def _ink(self, is_latin: bool, rng: random.Random) -> np.ndarray:
        name = "LATIN"
        if not is_latin:
            (name,) = rng.choices(list(self._others), [len(letters) ** 0.6 for letters in self._others.values()])
        font = rng.choice(self._fonts[name]) if self._fonts[name] else None
        if name == "LATIN":
            text = _latin_text(rng, self._accented)
            ink = typeset(text, font, rng) if font and rng.random() < 0.85 else _plotted(text, rng)
        elif font:
            ink = typeset("".join(rng.choices(self._others[name], k=rng.randint(3, 9))), font, rng)
        else:
            ink = drawn_line(rng, SIZE)
        return ink if ink.any() else drawn_line(rng, SIZE)


def as_model_input(image: np.ndarray, image_shape: Sequence[int]) -> np.ndarray:
    channels, height, width = image_shape
    sample = {"image": image}
    fit_to_size(sample, height, width)
    return sample["image"][:channels]


def _scripts_in(entries: Sequence[str]) -> dict[str, list[str]]:
    letters = collections.defaultdict(list)
    for entry in entries:
        if len(entry) == 1 and entry.isalpha() and unicodedata.is_normalized("NFKC", entry):
            letters[unicodedata.name(entry, "?").split()[0]].append(entry)
    return {name: found for name, found in letters.items() if len(found) >= LEAST_LETTERS}


@functools.lru_cache(None)
def _english_words() -> list[str]:
    return sorted(set(re.findall(r"\b[a-z]{2,11}\b", " ".join(python_manual.values()))))


def _latin_text(rng: random.Random, accented: Sequence[str]) -> str:
    style = rng.choice([str.lower, str.title, str.upper, str.upper])
    words = []
    for _ in range(rng.choice([1, 1, 1, 1, 2, 3])):
        word = rng.choice(_english_words())
        kind = rng.random()
        if kind < 0.12:
            word = "".join(rng.choices(string.digits * 3 + ".,:-/%$()ABCDEFX", k=rng.randint(2, 7)))
        elif kind < 0.3:  # like a name
            word = "".join(rng.choices(string.ascii_lowercase + "aeiou", k=rng.randint(2, 7)))
        elif kind < 0.36 and accented:
            word = word.replace(rng.choice(word), rng.choice(accented), 1)
        words.append(style(word) + rng.choice(string.punctuation) * (rng.random() < 0.08))
    return " ".join(words)[:22]


def typeset(text: str, font: ImageFont.FreeTypeFont, rng: random.Random) -> np.ndarray:
    image = Image.new("L", _CANVAS[::-1])
    pen = ImageDraw.Draw(image)
    left = 4.0
    spacing = rng.choice([0, 0, rng.uniform(-1.5, 5)])
    for character in text:
        if can_draw(font, character):
            pen.text((left, 4), character, 255, font)
        left += font.getlength(character) + spacing
    return np.asarray(image)


def _plotted(text: str, rng: random.Random) -> np.ndarray:
    ink = np.zeros(_CANVAS, np.uint8)
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    font = rng.choice(_OPENCV_FONTS) | rng.choice([0, 0, 0, cv2.FONT_ITALIC])
    return cv2.putText(ink, plain, (4, SIZE + 4), font, 1.1, 255, rng.randint(2, 5), cv2.LINE_AA)


def _cut_out(ink: np.ndarray, corners: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """How much ink each pixel has, from 0 to 1. Small text is blurred once it is scaled to the model's height."""
    target = (_OUTWARD + 1) * (columns, rows)
    matrix = cv2.getPerspectiveTransform(corners.astype(np.float32), target.astype(np.float32))
    coverage = cv2.warpPerspective(ink, matrix, (2 * columns, 2 * rows)).astype(np.float32) / 255
    return cv2.resize(coverage, (columns, rows), interpolation=cv2.INTER_AREA)[..., None]


def printed(ink: np.ndarray, rng: random.Random) -> np.ndarray:
    left, top, width, height = cv2.boundingRect(ink)
    size = np.array([width, height]) + height * rng.uniform(0.1, 0.6)
    rows = rng.randint(20, 48)
    columns = math.ceil(rows * size[0] / size[1] * rng.uniform(0.75, 1.1))
    coverage = _cut_out(ink, (left + width / 2, top + height / 2) + _OUTWARD * size / 2, rows, columns)
    white = rng.choice([255, rng.uniform(180, 255)])
    return np.repeat(white + coverage * (rng.uniform(0, 80) - white), 3, axis=2).astype(np.uint8)


def _photographed(ink: np.ndarray, rng: random.Random, narrowest: float) -> np.ndarray:
    """As a sign is cut out of a street scene: askew, seen from the side, and with bits of its neighbours."""
    noise = np.random.RandomState(rng.getrandbits(32))
    ink = np.pad(cv2.dilate(ink, np.ones((rng.choice([1, 1, 2, 3]),) * 2, np.uint8)), 2 * SIZE)
    left, top, width, height = cv2.boundingRect(ink)
    for shift in ((height, 0), (-height, 0), (0, width), (0, -width)):
        if rng.random() < 0.2:
            moved = np.add(shift, np.sign(shift) * rng.uniform(0.15, 0.5) * height)
            ink = ink | cv2.warpAffine(ink, np.array([[1, 0, moved[1]], [0, 1, moved[0]]]), ink.shape[::-1])
    rise = rng.gauss(0, 0.45) * min(height, width / 3)
    size = np.array([width, height + abs(rise)]) + height * rng.uniform(0.1, 0.6)
    corners = (left + width / 2, top + height / 2) + _OUTWARD * size / 2 + noise.normal(0, 0.08 * height, (4, 2))
    corners[:, 1] += _OUTWARD[:, 0] * rise / 2
    rows = rng.randint(16, 44)
    coverage = _cut_out(ink, corners, rows, math.ceil(rows * size[0] / size[1] * rng.uniform(narrowest, 1)))
    paper = rng.choice([rng.uniform(10, 110), rng.uniform(20, 220)]) + noise.normal(0, rng.uniform(3, 35), 3)
    contrast = rng.uniform(35, 170) * (1 if paper.mean() < rng.uniform(60, 160) else -1) + noise.normal(0, 12, 3)
    shading = cv2.resize(noise.normal(0, 10, (2, 4)), coverage.shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]
    image = paper + shading + coverage * contrast + noise.normal(0, rng.uniform(0, 6), coverage.shape)
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.1), sigmaY=rng.uniform(0.3, 0.9))
    _, saved = cv2.imencode(
        ".jpg", image.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, rng.randint(50, 95)]
    )
    return cv2.imdecode(saved, cv2.IMREAD_COLOR)
