"""Cuts a line of text out of a photo as `paddleocr` does."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from ppocr.postprocess.db import enclosing_box

TALL = 1.5  # a crop this much higher than wide is turned


def rectangle_around(points: Any) -> np.ndarray:
    return enclosing_box(np.array(points).astype(np.int32))[0]


def cut(pixels: np.ndarray, points: Any) -> np.ndarray:
    corners = rectangle_around(points)
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    width = max(int(max(top, bottom)), 1)
    height = max(int(max(left, right)), 1)
    upright = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    matrix = cv2.getPerspectiveTransform(corners, upright)
    crop = cv2.warpPerspective(pixels, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.ascontiguousarray(np.rot90(crop)) if height >= TALL * width else crop


def turned(line: np.ndarray) -> np.ndarray:
    """By 180 degrees. `paddleocr` turns it about a point half a pixel off its middle, which leaves a black edge."""
    return np.pad(line[:0:-1, :0:-1], [(1, 0), (1, 0), (0, 0)])
