"""Reads and checks detection labels: a JSON list of boxes, each with its points and transcription."""

from __future__ import annotations

import ast
import json
import math
from collections import Counter
from typing import Any, Callable, NamedTuple

import numpy as np

from ...causes import Cause
from .box_geometry import edges_cross, repeats
from .findings import Unusable

MAX_POLYGON_POINTS = 10_000
MAX_COORDINATE = 1_000_000
MAX_PYTHON_LITERAL_LENGTH = 500_000
IGNORED = "###"
IGNORED_TEXTS = (IGNORED, "*")


class TooManyPoints(Exception):
    pass


class Box(NamedTuple):
    points: np.ndarray
    is_ignored: bool


def boxes_in(label: str | None) -> list[Box]:
    """For measuring and drawing. Empty if the label is not a list of boxes, as one for an edited encoder may not be."""
    try:
        listed = [(np.array(box["points"], np.float32), box.get("transcription")) for box in json.loads(label or "")]
        boxes = [Box(points.reshape(-1, 2), text in IGNORED_TEXTS) for points, text in listed]
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        return []
    return [box for box in boxes if box.points.size and np.isfinite(box.points).all()]


def text_outlines(label: str | None) -> list[np.ndarray]:
    return [box.points for box in boxes_in(label) if not box.is_ignored]


def check_boxes(label: str, note: Callable[[Cause, str], None], tally: Counter[bool]) -> str:
    """The label as JSON that any `DetLabelEncode` reads, with degenerate polygons turned into ignored regions.

    `tally` counts the boxes by whether they are ignored.
    """
    try:
        boxes, is_json = _parse(label.strip())
        sound = [_sound_box(box, note) for box in boxes]
    except (ValueError, TypeError, KeyError, SyntaxError, OverflowError, RecursionError, MemoryError) as error:
        reason = f"a box has no {error}" if isinstance(error, KeyError) else str(error)
        raise Unusable(Cause.BAD_BOXES, f"{reason}: {label[:80]!r}") from error
    tally.update(not box or box["transcription"] in IGNORED_TEXTS for box in sound)
    texts = [box for box in sound if box and box["transcription"] not in IGNORED_TEXTS]
    for first, second in repeats(texts) if len(texts) > 1 else ():
        one, other = first["transcription"], second["transcription"]
        cause = Cause.REPEATED_BOX if one == other else Cause.RELABELLED_BOX
        note(cause, f"{one!r} and {other!r} at {first['points']}")
    if is_json and all(after is before for after, before in zip(sound, boxes)):
        return label.strip()
    return json.dumps([box for box in sound if box])


def _parse(label: str) -> tuple[list[Any], bool]:
    try:
        boxes, is_json = json.loads(label), True
    except ValueError as error:
        if "'" not in label or len(label) > MAX_PYTHON_LITERAL_LENGTH:
            raise ValueError(f"not JSON ({error})") from error
        boxes, is_json = ast.literal_eval(label), False  # a script wrote str(boxes)
    if not isinstance(boxes, list) or not all(isinstance(box, dict) for box in boxes):
        raise ValueError("not a list of objects")
    return boxes, is_json


def _sound_box(box: dict[str, Any], note: Callable[[Cause, str], None]) -> dict[str, Any] | None:
    """The same object if nothing is wrong with it."""
    points = box["points"]
    if len(points) > MAX_POLYGON_POINTS:
        raise TooManyPoints(len(points))
    try:
        area = _area(points)
    except (TypeError, ValueError):
        points = _pairs(points)
        area = _area(points)
        box = {**box, "points": points}
    if not isinstance(box.get("transcription"), str):
        box = {**box, "transcription": str(box.get("transcription", ""))}
    if not math.isnan(area) and box["transcription"] not in IGNORED_TEXTS and edges_cross(points):
        note(Cause.CROSSED_EDGES, str(points))
    if area >= 1:
        return box
    note(Cause.DEGENERATE_POLYGON, str(points))
    if math.isnan(area) or not points:
        return None
    # Text is likely there, so the region must not be taught as background.
    (left, right), (top, bottom) = ((min(axis), max(axis)) for axis in zip(*points))
    if min(right - left, bottom - top) < 1:
        return None
    return {**box, "transcription": IGNORED, "points": [[left, top], [right, top], [right, bottom], [left, bottom]]}


def _pairs(points: list[Any]) -> list[list[float]]:
    """From numbers written as strings, or as one flat list."""
    if not isinstance(points[0], (list, tuple)) and len(points) % 2 == 0:
        points = list(zip(points[::2], points[1::2]))
    return [[math.nan if value is None else float(value) for value in (x, y)] for x, y in points]


def _area(points: list[Any]) -> float:
    """NaN if a coordinate is not one that an image can have."""
    twice = 0.0
    last_x, last_y = points[-1] if points else (0, 0)
    for x, y in points:
        if not (abs(x) < MAX_COORDINATE and abs(y) < MAX_COORDINATE):
            return math.nan
        twice += (last_x + 0.0) * y - (last_y + 0.0) * x
        last_x, last_y = x, y
    return abs(twice) / 2
