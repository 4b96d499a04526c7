"""Measures and offsets polygons. One is an array of (x, y) rows; several are stacked along a first axis."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import cv2
import numpy as np
import pyclipper


class Window(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height

    def touches(self, extents: np.ndarray) -> np.ndarray:
        """For each row of `bounds(polys)`, whether it reaches the window."""
        return np.asarray(((extents[:, 2:] >= self.bounds[:2]) & (extents[:, :2] <= self.bounds[2:])).all(axis=1))

    def holds(self, extents: np.ndarray) -> np.ndarray:
        return np.asarray(((extents[:, :2] >= self.bounds[:2]) & (extents[:, 2:] <= self.bounds[2:])).all(axis=1))


def stack(outlines: Sequence[Any]) -> np.ndarray:
    """One array of polygons with at least four points each. Shorter ones repeat their last point."""
    polys = np.zeros((len(outlines), max([4, *map(len, outlines)]), 2), np.float32)
    for poly, points in zip(polys, outlines):
        if len(points):
            poly[: len(points)] = points
            poly[len(points) :] = points[-1]
    return polys


def bounds(polys: np.ndarray) -> np.ndarray:
    """A row of left, top, right and bottom for each polygon."""
    return np.hstack([polys.min(axis=1), polys.max(axis=1)])


def areas(polys: np.ndarray) -> np.ndarray:
    return np.array([cv2.contourArea(poly) for poly in np.ascontiguousarray(polys, np.float32)])


def side_lengths(polygon: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.roll(polygon, -1, axis=0) - polygon, axis=1)


def area_over_perimeter(polygon: np.ndarray) -> float:
    """DB's unit for shrinking and growing a polygon; 0 for a degenerate one."""
    points = np.ascontiguousarray(polygon, np.float32)
    area = cv2.contourArea(points)
    return area / cv2.arcLength(points, True) if area > 0 else 0.0


def offset(polygon: np.ndarray, distance: float) -> list[np.ndarray]:
    """Grows a polygon, or shrinks it by a negative distance, on whole pixels. It may split or vanish."""
    clipper = pyclipper.PyclipperOffset()
    clipper.AddPath(polygon.astype(np.int64).tolist(), pyclipper.JT_ROUND, pyclipper.ET_CLOSEDPOLYGON)
    return [np.array(piece, np.int32) for piece in clipper.Execute(distance)]
