"""The shapes of boxes: rectangles, crossed edges, repeats and curves."""

from __future__ import annotations

import math
from typing import Any, Iterator, Sequence

import cv2
import numpy as np

Points = Sequence[Sequence[float]]

SAME_PLACE = 2  # pixels
MOST_BEND = 0.5  # of a line's middle, in heights of its text
LEAST_SOLID = 0.8  # of the space between a line's top and its bottom. A ring of text is hollow
MEASURED_SIZE = (200, 60)


def rectangle(left: Any, top: Any, right: Any, bottom: Any) -> list[list[float]]:
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def rotated(points: list[list[float]], degrees: float, pivot: Sequence[float] | None = None) -> list[list[float]]:
    """Turned clockwise, by default about its centre."""
    if not degrees % 360:
        return points
    centre = np.mean(points, axis=0) if pivot is None else np.array(pivot)
    cosine = math.cos(math.radians(degrees))
    sine = math.sin(math.radians(degrees))
    return ((points - centre) @ np.array([[cosine, sine], [-sine, cosine]]) + centre).round(2).tolist()


def is_outside(points: Any, size: Sequence[int]) -> bool:
    """Whether less than half of a box lies in an image of this width and height."""
    outline = np.array(points, np.float32)
    return bool(2 * np.ptp(outline.clip(0, size), axis=0).prod() < np.ptp(outline, axis=0).prod())


def is_curved(points: Points) -> bool:
    """Whether the rectangle around an outline fails to hold it as a straight line. A ragged edge is no curve."""
    if len(points) <= 4:
        return False
    outline = np.array(points, np.float32)
    corners = cv2.boxPoints(cv2.minAreaRect(outline))
    if math.dist(corners[0], corners[1]) < math.dist(corners[1], corners[2]):
        corners = np.roll(corners, 1, axis=0)
    width, height = MEASURED_SIZE
    to_upright = cv2.getAffineTransform(corners[:3], np.array(rectangle(0, 0, width, height)[:3], np.float32))
    upright = np.rint(cv2.transform(outline[None], to_upright)).astype(np.int32)
    filled = cv2.fillPoly(np.zeros((height + 1, width + 1), np.uint8), upright, 1)
    filled = filled[:, filled.any(axis=0)]
    if filled.shape[1] < width / 2:
        return False
    tops = filled.argmax(axis=0)
    heights = len(filled) - filled[::-1].argmax(axis=0) - tops
    places = np.linspace(-1, 1, len(tops))
    middle = np.polyval(np.polyfit(places, tops + heights / 2, 3), places[abs(places) < 0.9])
    return bool(np.ptp(middle) > MOST_BEND * np.percentile(heights, 75) or filled.sum() < LEAST_SOLID * heights.sum())


def edges_cross(points: Points) -> bool:
    if len(points) == 4:
        # A simple quadrilateral turns one way at three corners or more, and a bow tie each way at two.
        corners = zip(points, (*points[1:], points[0]), (*points[2:], *points[:2]))
        turns = [(b[0] - a[0]) * (c[1] - b[1]) - (b[1] - a[1]) * (c[0] - b[0]) for a, b, c in corners]
        return sum(turn > 0 for turn in turns) == 2 == sum(turn < 0 for turn in turns)
    if len(points) < 4:
        return False
    from shapely.geometry import LinearRing

    ring = LinearRing(points)
    return ring.convex_hull.area >= 1 and not ring.is_simple


def repeats(boxes: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Pairs of boxes with the same corners, in whatever order."""
    placed = sorted((sum(map(sum, box["points"])) / len(box["points"]), index) for index, box in enumerate(boxes))
    for place, (centre, index) in enumerate(placed):
        for other_centre, other in reversed(placed[max(place - 8, 0) : place]):
            if centre - other_centre > 2 * SAME_PLACE:
                break
            if _covers(boxes[index]["points"], boxes[other]["points"]):
                yield boxes[min(index, other)], boxes[max(index, other)]
                break


def _covers(first: Points, second: Points) -> bool:
    return len(first) == len(second) <= 100 and all(
        any(abs(x - u) <= SAME_PLACE and abs(y - v) <= SAME_PLACE for u, v in second) for x, y in first
    )
