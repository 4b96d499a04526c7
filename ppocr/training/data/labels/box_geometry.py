"""Finds boxes that can be trained on, but that cannot be what their labeller meant."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

Points = Sequence[Sequence[float]]

SAME_PLACE = 2  # pixels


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
