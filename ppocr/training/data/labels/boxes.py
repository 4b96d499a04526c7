"""Reads and checks detection labels: a JSON list of boxes, each with its points and transcription."""

from __future__ import annotations

import ast
import json
import math
import re
from collections import Counter
from typing import Any, Iterable, NamedTuple

from ...causes import Cause
from ...text.normal_form import normalize
from .box_geometry import edges_cross, rectangle, repeats
from .findings import Note, Unusable

MAX_POLYGON_POINTS = 10_000
MAX_COORDINATE = 1_000_000
MAX_PYTHON_LITERAL_LENGTH = 500_000
IGNORED = "###"
IGNORED_TEXTS = (IGNORED, "*")
# What PPOCRLabel writes, in its two languages, for a new box, one that it could not read, and a locked one.
PLACEHOLDERS = ("TEMPORARY", "待识别", "NULL", "无法识别", "锁定框：待检测")
# Marks a box of another tool's, whose text is none of those placeholders even if it reads like one.
IS_LITERAL = "is_literal"
# In str(boxes): a string, which stays, or NumPy's spelling of a number or of an array.
_NUMPY_VALUE = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|np\.\w+\(([^()']*)\)|array\(([^()']*\])(?:,\s*dtype=\w+)?\)"""
)
_BOX_LIST = re.compile(r"""[\s"]*\[\s*\{.*["']points["']""", re.DOTALL)


class TooManyPoints(Exception):
    pass


class Box(NamedTuple):
    """An outline in a photo. One that has no text and is not ignored trains the detector only."""

    points: list[list[float]]
    text: str | None = None
    source: str = ""  # the user's file, and the line
    is_ignored: bool = False


def is_box_list(label: str) -> bool:
    return "points" in label and _BOX_LIST.match(label) is not None


def boxes_in(label: str | None, source: str = "") -> list[Box]:
    """The boxes as a detector's training sees them, with their texts in normal form.

    Empty if the label is not a list of boxes, as one for an edited encoder may not be.
    """
    try:
        boxes = [box_of(written, source) for written in json.loads(label or "")]
        return [box for box in boxes if box.points and not math.isnan(_area(box.points))]
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return []


def box_of(written: dict[str, Any], source: str) -> Box:
    """One member of a label's list."""
    if isinstance(written.get("line"), int):
        source = f"{source}:{written['line']}"
    if written.get("transcription") in IGNORED_TEXTS:
        return Box(written["points"], None, source, is_ignored=True)
    text = normalize(written.get("transcription") or "")
    is_placeholder = text in PLACEHOLDERS and not written.get(IS_LITERAL)
    return Box(written["points"], None if is_placeholder else text or None, source)


def as_label(boxes: Iterable[Box]) -> str:
    """The label that `boxes_in` reads back as these boxes."""
    written = [written_box(box.points, IGNORED if box.is_ignored else box.text or "") for box in boxes]
    return json.dumps(written, ensure_ascii=False)


def written_box(points: Any, text: str) -> dict[str, Any]:
    return {"transcription": text, "points": points, **({IS_LITERAL: True} if text.strip() in PLACEHOLDERS else {})}


def check_boxes(label: str, note: Note, tally: Counter[bool]) -> str:
    """The label as JSON that any `DetLabelEncode` reads, with degenerate polygons turned into ignored regions.

    `tally` counts the boxes by whether they are ignored.
    """
    try:
        boxes, is_json = _parse(label.strip())
        sound = [_sound_box(box, note) for box in boxes]
    except (ValueError, TypeError, LookupError, SyntaxError, OverflowError, RecursionError, MemoryError) as error:
        reason = f"a box has no {error}" if isinstance(error, KeyError) else str(error)
        raise Unusable(Cause.BAD_BOXES, f"{reason}: {label[:80]!r}") from error
    tally.update(not box or box["transcription"] in IGNORED_TEXTS for box in sound)
    texts = [box for box in sound if box and box["transcription"] not in IGNORED_TEXTS]
    for first, second in repeats(texts) if len(texts) > 1 else ():
        one = first["transcription"]
        other = second["transcription"]
        cause = Cause.REPEATED_BOX if one == other else Cause.RELABELLED_BOX
        note(cause, f"{one!r} and {other!r} at {first['points']}")
    if is_json and all(after is before for after, before in zip(sound, boxes)):
        return label.strip()
    return json.dumps([box for box in sound if box])


def _parse(label: str) -> tuple[list[Any], bool]:
    is_json = True
    try:
        boxes = json.loads(label)
    except ValueError as error:
        if "'" not in label or len(label) > MAX_PYTHON_LITERAL_LENGTH:
            raise ValueError(f"not JSON ({error})") from error
        boxes = ast.literal_eval(_NUMPY_VALUE.sub(lambda match: match[1] or match[2] or match[3], label))
        is_json = False
    if not isinstance(boxes, list) or not all(isinstance(box, dict) for box in boxes):
        raise ValueError("not a list of objects")
    return boxes, is_json


def _sound_box(box: dict[str, Any], note: Note) -> dict[str, Any] | None:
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
        box = {**box, "transcription": "" if box.get("transcription") is None else str(box["transcription"])}
    if box["transcription"] != IGNORED and box["transcription"].strip() == IGNORED:  # a script kept the line's end
        box = {**box, "transcription": IGNORED}
    if not math.isnan(area) and box["transcription"] not in IGNORED_TEXTS and edges_cross(points):
        note(Cause.CROSSED_EDGES, str(points))
    if area >= 1:
        return box
    note(Cause.DEGENERATE_POLYGON, str(points))
    if math.isnan(area) or not points:
        return None
    # Text is likely there, so the region must not be taught as background.
    left, top = map(min, zip(*points))
    right, bottom = map(max, zip(*points))
    if min(right - left, bottom - top) < 1:
        return None
    return {**box, "transcription": IGNORED, "points": rectangle(left, top, right, bottom)}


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
        last_x = x
        last_y = y
    return abs(twice) / 2
