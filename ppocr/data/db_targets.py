"""The maps that a DB detector learns to predict (Liao et al., 2020)."""

from __future__ import annotations

import math

import cv2
import numpy as np

from ppocr.data import polygons
from ppocr.data.sample import Sample


def _scheduled_ratio(base: float, total_epoch: int | None, data: Sample) -> float:
    """The shrink ratio. With `total_epoch` set and the sample's `epoch` known, it rises by 0.2 over the run."""
    return base + 0.2 * data.get("epoch", 0) / total_epoch if total_epoch else base


def _margin(polygon: np.ndarray, ratio: float) -> float:
    return polygons.area_over_perimeter(polygon) * (1 - ratio**2)


class MakeShrinkMap:
    """Adds `shrink_map`, the core of each box, and `shrink_mask`, which hides ignored and tiny boxes from the loss."""

    def __init__(self, min_text_size: float = 8, shrink_ratio: float = 0.4, total_epoch: int | None = None) -> None:
        self.min_text_size = min_text_size
        self.shrink_ratio = shrink_ratio
        self.total_epoch = total_epoch

    def __call__(self, data: Sample) -> Sample:
        height, width = data["image"].shape[:2]
        ratio = _scheduled_ratio(self.shrink_ratio, self.total_epoch, data)
        polys = data["polys"].clip(0, (width - 1, height - 1)).astype(np.float32)
        tiny = (np.ptp(polys, axis=1).min(axis=1) < self.min_text_size) | (polygons.areas(polys) < 1)
        ignored = tiny | data["ignore_tags"]
        cores = np.zeros((height, width), np.float32)
        mask = np.ones((height, width), np.float32)
        for index, poly in enumerate(polys):
            pieces = [] if ignored[index] else _shrink(poly, ratio)
            for piece in pieces:
                cv2.fillPoly(cores, [piece], 1)
            if not pieces:
                ignored[index] = True
                cv2.fillPoly(mask, [poly.astype(np.int32)], 0)
        data.update(polys=polys, ignore_tags=ignored, shrink_map=cores, shrink_mask=mask)
        return data


def _shrink(polygon: np.ndarray, ratio: float) -> list[np.ndarray]:
    """Shrinks less, by multiples of `ratio`, while the polygon would split or vanish."""
    pieces: list[np.ndarray] = []
    for gentler in np.arange(ratio, 1, ratio):
        pieces = polygons.offset(polygon, -_margin(polygon, gentler))
        if len(pieces) == 1:
            break
    return pieces


class MakeBorderMap:
    """Adds `threshold_map`, which peaks along each box's outline, and `threshold_mask`, where it is scored."""

    def __init__(
        self,
        shrink_ratio: float = 0.4,
        thresh_min: float = 0.3,
        thresh_max: float = 0.7,
        total_epoch: int | None = None,
    ) -> None:
        self.shrink_ratio = shrink_ratio
        self.thresh_min = thresh_min
        self.thresh_max = thresh_max
        self.total_epoch = total_epoch

    def __call__(self, data: Sample) -> Sample:
        shape = data["image"].shape[:2]
        ratio = _scheduled_ratio(self.shrink_ratio, self.total_epoch, data)
        thresholds = np.full(shape, self.thresh_min, np.float32)
        mask = np.zeros(shape, np.float32)
        for poly in data["polys"][~data["ignore_tags"]]:
            margin = _margin(poly, ratio)
            grown = polygons.offset(poly, margin) if margin > 0 else []
            if grown:
                cv2.fillPoly(mask, grown[:1], 1)
                self._draw_outline(thresholds, poly, margin, grown[0])
        data.update(threshold_map=thresholds, threshold_mask=mask)
        return data

    def _draw_outline(self, thresholds: np.ndarray, poly: np.ndarray, margin: float, grown: np.ndarray) -> None:
        """Draws one box's border. An edge matters only within `margin` of itself, so only that strip is computed."""
        next_points = np.roll(poly, -1, axis=0)
        low = np.maximum(np.minimum(poly, next_points) - margin, grown.min(axis=0).clip(0))
        high = np.minimum(np.maximum(poly, next_points) + margin, grown.max(axis=0)) + 1
        strips = np.hstack([low, high.clip(0, thresholds.shape[::-1])]).astype(np.int64).tolist()
        for start, end, (left, top, right, bottom) in zip(poly.tolist(), next_points.tolist(), strips):
            if start != end and left < right and top < bottom:
                ramp = _edge_distance(start, end, left, top, right, bottom)
                ramp *= (self.thresh_min - self.thresh_max) / margin
                ramp += self.thresh_max
                strip = thresholds[top:bottom, left:right]
                np.maximum(strip, ramp, out=strip)


def _edge_distance(start: list[float], end: list[float], left: int, top: int, right: int, bottom: int) -> np.ndarray:
    """DB's distance to an edge: to its line within the circle that it is a diameter of, else to its nearer end."""
    length = math.dist(start, end)
    cos = (end[0] - start[0]) / length
    sin = (end[1] - start[1]) / length
    x = np.arange(left, right, dtype=np.float32) - (start[0] + end[0]) / 2
    y = np.arange(top, bottom, dtype=np.float32)[:, None] - (start[1] + end[1]) / 2
    across = x * sin - y * cos
    along = x * cos + y * sin
    np.abs(along, out=along)
    along -= length / 2
    along *= x * x > length**2 / 4 - y * y
    return cv2.magnitude(across, along)
