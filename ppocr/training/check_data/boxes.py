"""Reads the outlines in a detection label, for measuring and drawing. Judging labels is the audit's job."""

from __future__ import annotations

import json
from typing import NamedTuple

import numpy as np

from ..data.labels.box_labels import IGNORED_TEXTS


class Box(NamedTuple):
    points: np.ndarray
    is_ignored: bool


def boxes_in(label: str | None) -> list[Box]:
    """Empty if the label is not a list of boxes."""
    try:
        listed = [(np.array(box["points"], np.float32), box.get("transcription")) for box in json.loads(label or "")]
        boxes = [Box(points.reshape(-1, 2), text in IGNORED_TEXTS) for points, text in listed]
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return []
    return [box for box in boxes if box.points.size and np.isfinite(box.points).all()]
