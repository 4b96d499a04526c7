"""How far a detector's boxes are from the labelled ones, so that crops for training can be cut as loosely."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ppocr.inference.crops import rectangle_around

# In heights of the text. A box that is further off has lost a character, or has taken in another.
MOST_INWARD = 0.3
MOST_OUTWARD = 0.8
_OUTWARD = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def _axes(corners: np.ndarray) -> np.ndarray:
    """Along the box's top and down its side, each as long as the text is high."""
    sides = np.array([corners[1] - corners[0], corners[3] - corners[0]], np.float64)
    lengths = np.maximum(np.linalg.norm(sides, axis=1, keepdims=True), 1e-3)
    return sides / lengths * lengths.min()


def offsets_between(labelled: Any, found: Any) -> np.ndarray | None:
    """How far each corner of the detector's box is from the label's. None if it may hold another text."""
    corners = rectangle_around(labelled)
    offsets = (rectangle_around(found) - corners) @ np.linalg.pinv(_axes(corners))
    outward = offsets * _OUTWARD
    return offsets if outward.min() >= -MOST_INWARD and outward.max() <= MOST_OUTWARD else None


def loosened(points: Any, offsets: np.ndarray, size: Sequence[int]) -> np.ndarray:
    corners = rectangle_around(points)
    return np.rint(corners + offsets @ _axes(corners)).clip(0, size)
