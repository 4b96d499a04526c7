"""Draws Chinese-looking characters from common components, for a machine that has no Chinese font.

Some are real characters, and a recogniser takes the others for the real ones that are most like them.
"""

from __future__ import annotations

import random
from typing import Iterator

import cv2
import numpy as np

# Each stroke is its points, and each point an x and a y from 0 to 8.
_ANYWHERE = {
    "口": "17117177 1676",
    "日": "18107078 1474 1777",
    "目": "18107078 1272 1575 1777",
    "田": "08018188 0484 4147 0787",
    "木": "0282 4048 422507 426587",
    "禾": "7011 0383 4148 432607 436687",
    "米": "0484 4048 1133 7153 442608 446688",
    "女": "402588 0383 63563708",
    "土": "1373 4048 0888",
    "王": "0181 1474 0888 4148",
    "月": "202608 20707858 2373 2575",
    "火": "40442708 446788 2214 7264",
    "大": "0383 40432608 446688",
    "力": "12727758 40432708",
    "又": "11715508 214688",
    "山": "4047 03078783",
    "巾": "1612727666 4048",
    "工": "1171 4147 0787",
    "贝": "16107076 42452708 5688",
    "子": "1171434828 0585",
    "车": "0181 402474 0686 4348",
    "立": "4041 1272 2336 6356 0888",
    "石": "0181 412406 28247478 2777",
    "方": "4041 0282 323508 34747758",
    "虫": "1512727515 4047 0877 6688",
    "中": "1612727615 4048",
    "斤": "70111508 1383 5358",
    "寸": "0282 606847 2435",
    "小": "404837 2306 6386",
    "文": "4041 0282 62553708 22355788",
}
_LEFT = {
    "氵": "2052 0335 1865",
    "亻": "704204 4248",
    "扌": "0282 404827 0684",
    "讠": "2052 03434876",
    "纟": "601353 721575 0886",
    "忄": "4048 1205 6284",
    "阝": "1018 11814385 8546",
    "钅": "3003 2282 2474 0585 444886",
    "彳": "7012 7205 4448",
}
_TOP = {
    "艹": "0484 2028 6068",
    "宀": "4043 08038387",
    "人": "402508 406588",
    "⺮": "2006 1343 2437 6046 5383 6477",
    "亠": "4046 0787",
}
_BOTTOM = {
    "灬": "1208 3238 5258 7288",
    "心": "1206 32387875 4053 7285",
    "皿": "18117178 3138 5158 0888",
    "儿": "303408 50588886",
}


def drawn_line(rng: random.Random, size: int) -> np.ndarray:
    """White strokes on black: a row of characters that are `size` pixels high."""
    count = rng.randint(3, 8)
    scale = 3  # drawn larger, for strokes of any width
    side = scale * size
    ink = np.zeros((2 * side, 2 * side * count), np.uint8)
    thickness = rng.randint(side // 24, side // 10)
    for place in range(count):
        for stroke in _character(rng):
            points = (stroke + (1.15 * place + 0.2, 0.2)) * side
            cv2.polylines(ink, [points.round().astype(np.int32)], False, 255, thickness)
    if rng.random() < 0.5:  # as in Song type, whose upright strokes are the heavier
        ink = cv2.dilate(ink, np.ones((1, side // 24), np.uint8))
    return cv2.resize(ink, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)


def _character(rng: random.Random) -> Iterator[np.ndarray]:
    def part(usual: dict[str, str], left: float, top: float, right: float, bottom: float) -> Iterator[np.ndarray]:
        strokes = rng.choice(list(rng.choice([usual, _ANYWHERE]).values()))
        for stroke in strokes.split():
            yield np.array(list(stroke), float).reshape(-1, 2) / 8 * (right - left, bottom - top) + (left, top)

    left = 0.0
    if rng.random() < 0.65:
        left = rng.uniform(0.35, 0.48)
        yield from part(_LEFT, 0, 0, left - 0.08, 1)
    if rng.random() < (0.6 if left else 0.85):
        cut = rng.uniform(0.35, 0.6)
        yield from part(_TOP if cut < 0.45 else _ANYWHERE, left, 0, 1, cut - 0.08)
        yield from part(_BOTTOM if cut > 0.5 else _ANYWHERE, left, cut, 1, 1)
    else:
        yield from part(_ANYWHERE, left, 0, 1, 1)
