"""Measures and offsets polygons, given as arrays of (x, y) rows."""

from __future__ import annotations

import cv2
import numpy as np
import pyclipper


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
