"""Draws line charts with OpenCV, since a PaddleOCR checkout has no plotting library."""

from __future__ import annotations

import math
from typing import Mapping, Sequence

import cv2
import numpy as np

WIDTH = 900
HEIGHT = 260
LEFT = 80
RIGHT = 40
TOP = 36
BOTTOM = 30
_INK = (60, 60, 60)
_GRID = (230, 230, 230)
_LINE = (180, 110, 30)


def draw_curves(curves: Mapping[str, Sequence[tuple[float, float]]]) -> bytes:
    """A PNG with one chart for each curve, over the same steps."""
    last_step = max(1, *(points[-1][0] for points in curves.values()))
    charts = [_chart(title, np.array(points, float), last_step) for title, points in curves.items()]
    return cv2.imencode(".png", np.vstack(charts))[1].tobytes()


def _ticks(low: float, high: float, least_step: float = 0) -> np.ndarray:
    """About five round values that cover the range."""
    rough = max((high - low) / 5, least_step) or abs(high) / 5 or 0.2
    power = 10 ** math.floor(math.log10(rough))
    step = power * next(factor for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    first = math.floor(low / step)
    return np.arange(first, max(math.ceil(high / step), first + 1) + 1) * step


def _chart(title: str, points: np.ndarray, last_step: float) -> np.ndarray:
    image = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    steps = _ticks(0, last_step, 1)
    values = _ticks(min(0, points[:, 1].min()), points[:, 1].max())

    def place(step: float, value: float) -> tuple[int, int]:
        x = np.interp(step, (0, last_step), (LEFT, WIDTH - RIGHT))
        return round(x), round(np.interp(value, values[[0, -1]], (HEIGHT - BOTTOM, TOP)))

    def write(text: str, x: int, y: int, share_to_the_left: float, size: float = 0.42) -> None:
        width = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)[0][0]
        cv2.putText(
            image, text, (x - int(width * share_to_the_left), y), cv2.FONT_HERSHEY_SIMPLEX, size, _INK, 1, cv2.LINE_AA
        )

    for value in values:
        cv2.line(image, place(0, value), place(last_step, value), _GRID)
        write(f"{value:.4g}", LEFT - 8, place(0, value)[1] + 4, 1)
    for step in steps[steps <= last_step]:
        cv2.line(image, place(step, values[0]), place(step, values[-1]), _GRID)
        write(f"{step:,.0f}", place(step, 0)[0], HEIGHT - BOTTOM + 18, 0.5)
    write(f"{title}: {points[-1, 1]:.4g} at step {points[-1, 0]:,.0f}", LEFT, TOP - 12, 0, 0.55)
    line = [place(step, value) for step, value in points]
    cv2.polylines(image, [np.array(line, np.int32)], False, _LINE, 2, cv2.LINE_AA)
    for point in line if len(line) < 60 else ():
        cv2.circle(image, point, 3, _LINE, -1, cv2.LINE_AA)
    return image
