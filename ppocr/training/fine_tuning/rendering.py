"""Renders lines of general text in the scripts of a dictionary. They need no labels: the starting model reads them.

The machine's fonts are used where it has any. OpenCV's own draw Latin, and random strokes stand in for Chinese.
"""

from __future__ import annotations

import collections
import functools
import random
import re
import string
import unicodedata
from pydoc_data.topics import topics as python_manual
from typing import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .fonts import SIZE, can_draw, fonts_for

LATIN_SHARE = 0.6  # where the dictionary has another script too
ACCENTED_LETTERS = 80  # dictionaries list the common ones first
LEAST_LETTERS = 20  # of a script
PRINTED_SHARE = 0.3  # the rest look like photos of signs
_CANVAS = (2 * SIZE, 16 * SIZE)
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
        # Most are filled up with more text, since padding costs as much to compute as text does.
        least_width = rng.choice([1, 1, 0.9 * width, 0.9 * width, 0.9 * width])
        line = np.zeros((height, 0, 3), np.uint8)
        while line.shape[1] < least_width:
            image = _photographed(self._ink(rng), rng)
            line = np.hstack([line, cv2.resize(image, (height * image.shape[1] // image.shape[0], height))])
        return line[:, :width]

    def _ink(self, rng: random.Random) -> np.ndarray:
        name = "LATIN"
        if self._others and rng.random() > LATIN_SHARE:
            (name,) = rng.choices(list(self._others), [len(letters) ** 0.6 for letters in self._others.values()])
        font = rng.choice(self._fonts[name]) if self._fonts[name] else None
        if name == "LATIN":
            text = _latin_text(rng, self._accented)
            ink = _typeset(text, font, rng) if font and rng.random() < 0.85 else _plotted(text, rng)
        elif font:
            ink = _typeset("".join(rng.choices(self._others[name], k=rng.randint(3, 9))), font, rng)
        else:
            ink = _strokes(rng)
        return ink if ink.any() else _strokes(rng)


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
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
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


def _typeset(text: str, font: ImageFont.FreeTypeFont, rng: random.Random) -> np.ndarray:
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


def _strokes(rng: random.Random) -> np.ndarray:
    """A row of squares filled with the kinds of stroke that Chinese characters have."""
    ink = np.zeros(_CANVAS, np.uint8)
    thickness = rng.choice([1, 2, 2, 3])
    grid = np.linspace(0, 1, 7).tolist()
    for place in range(rng.randint(3, 8)):
        cut = rng.uniform(0.3, 0.55)
        whole = [(0.0, 0.0, 1.0, 1.0)]
        side_by_side = [(0.0, 0.0, cut - 0.08, 1.0), (cut, 0.0, 1 - cut, 1.0)]
        stacked = [(0.0, 0.0, 1.0, cut - 0.08), (0.0, cut, 1.0, 1 - cut)]
        for left, top, width, height in rng.choice([whole, side_by_side, side_by_side, stacked]):
            for _ in range(rng.randint(3, 5)):
                x0, y0 = rng.choices(grid[:3], k=2)
                x1, y1 = rng.choices(grid[4:], k=2)
                x, y = rng.choices(grid, k=2)
                level = [(x0, y), (x1, y)]
                upright = [(x, y0), (x, y1)]
                box = [(x0, y), (x1, y), (x1, y1), (x0, y1), (x0, y)]
                sweeps = [(0.5, y0), (0.35, (y0 + y1) / 2 + 0.1), (0, y1)], [(0.5, y), (0.7, (y + y1) / 2), (1, y1)]
                dot = [(x * 0.8, y * 0.85), (x * 0.8 + 0.2, y * 0.85 + 0.15)]
                stroke = np.array(rng.choice([level, level, level, upright, upright, box, *sweeps, dot]))
                points = (stroke * (width, height) + (left + 1.15 * place, top)) * (SIZE + 8) + 4
                cv2.polylines(ink, [points.round().astype(np.int32)], False, 255, thickness, cv2.LINE_AA)
    return ink


def _photographed(ink: np.ndarray, rng: random.Random) -> np.ndarray:
    """The ink, as a detector would cut it out of a page or a street scene."""
    is_printed = rng.random() < PRINTED_SHARE
    noise = np.random.RandomState(rng.getrandbits(32))
    if rng.random() < 0.3:
        ink = cv2.dilate(ink, np.ones((2, 2), np.uint8))
    left, top, width, height = cv2.boundingRect(ink)
    outward = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    corners = (left + width / 2, top + height / 2) + outward * (width / 2, height / 2)
    corners += outward * height * (rng.uniform(0.05, 0.3) + noise.normal(0, 0.03 if is_printed else 0.1, (4, 2)))
    # Small text is blurred once it is scaled to the model's height.
    rows = rng.randint(20, 48) if is_printed else rng.randint(14, 40)
    columns = max(round(rows * width / height * rng.uniform(0.5, 0.95)), 4)
    target = (outward + 1) * (columns, rows)
    matrix = cv2.getPerspectiveTransform(corners.astype(np.float32), target.astype(np.float32))
    coverage = cv2.warpPerspective(ink, matrix, (2 * columns, 2 * rows)).astype(np.float32) / 255
    coverage = cv2.resize(coverage, (columns, rows), interpolation=cv2.INTER_AREA)[..., None]
    if is_printed:
        white = rng.choice([255, rng.uniform(190, 255)])
        black = rng.uniform(0, 80)
        return np.repeat(white + coverage * (black - white), 3, axis=2).astype(np.uint8)
    paper = rng.uniform(20, 220) + noise.normal(0, rng.uniform(3, 40), 3)
    contrast = rng.uniform(50, 180) * (1 if paper.mean() < rng.uniform(80, 170) else -1) + noise.normal(0, 15, 3)
    shading = cv2.resize(noise.normal(0, 10, (2, 4)), (columns, rows), interpolation=cv2.INTER_CUBIC)[..., None]
    image = paper + shading + coverage * contrast + noise.normal(0, rng.uniform(0, 6), coverage.shape)
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.3), sigmaY=rng.uniform(0.3, 0.9))
    _, saved = cv2.imencode(
        ".jpg", image.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, rng.randint(50, 95)]
    )
    return cv2.imdecode(saved, cv2.IMREAD_COLOR)
