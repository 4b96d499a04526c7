"""Cuts a line of text out of a photo as `paddleocr` does, and learns how a detector's boxes differ from the labels."""

from __future__ import annotations

from typing import Any, Sequence

import cv2
import numpy as np

from ppocr.postprocess.db import enclosing_box

TALL = 1.5  # a crop this much higher than wide is turned
# In heights of the text. A box that is further off has lost a character, or has taken in another.
MOST_INWARD, MOST_OUTWARD = 0.3, 0.8
_OUTWARD = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def rectangle_around(points: Any) -> np.ndarray:
    return enclosing_box(np.array(points).astype(np.int32))[0]


def cut(pixels: np.ndarray, points: Any) -> np.ndarray:
    corners = rectangle_around(points)
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    width, height = max(int(max(top, bottom)), 1), max(int(max(left, right)), 1)
    matrix = cv2.getPerspectiveTransform(corners, ((_OUTWARD > 0) * [width, height]).astype(np.float32))
    crop = cv2.warpPerspective(pixels, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.ascontiguousarray(np.rot90(crop)) if height >= TALL * width else crop


def turned(line: np.ndarray) -> np.ndarray:
    """By 180 degrees. `paddleocr` turns it about a point half a pixel off its middle, which leaves a black edge."""
    return np.pad(line[:0:-1, :0:-1], [(1, 0), (1, 0), (0, 0)])


def _axes(corners: np.ndarray) -> np.ndarray:
    """Along the box's top and down its side, each as long as the text is high."""
    sides = np.array([corners[1] - corners[0], corners[3] - corners[0]], np.float64)
    lengths = np.maximum(np.linalg.norm(sides, axis=1, keepdims=True), 1e-3)
    return sides / lengths * lengths.min()


def looseness(labelled: Any, found: Any) -> np.ndarray | None:
    """How far each corner of the detector's box is from the label's. None if it may hold another text."""
    corners = rectangle_around(labelled)
    offsets = (rectangle_around(found) - corners) @ np.linalg.pinv(_axes(corners))
    outward = offsets * _OUTWARD
    return offsets if outward.min() >= -MOST_INWARD and outward.max() <= MOST_OUTWARD else None


def loosened(points: Any, offsets: np.ndarray, size: Sequence[int]) -> np.ndarray:
    corners = rectangle_around(points)
    return np.rint(corners + offsets @ _axes(corners)).clip(0, size)
