"""Turns a DB model's probability map into boxes."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import cv2
import numpy as np

from ppocr.data import polygons
from ppocr.registry import one_of

# Shortest side, in map pixels, of a region and of the box grown from it.
_MIN_REGION_SIDE = 3
_MIN_BOX_SIDE = 5


def enclosing_box(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The smallest rectangle around `points`, clockwise from the top left, and its shorter side."""
    rectangle = cv2.minAreaRect(points)
    corners = sorted(cv2.boxPoints(rectangle).tolist(), key=lambda corner: corner[0])
    top_left, bottom_left = sorted(corners[1::-1], key=lambda corner: corner[1])
    top_right, bottom_right = sorted(corners[:1:-1], key=lambda corner: corner[1])
    return np.array([top_left, top_right, bottom_right, bottom_left], np.float32), min(rectangle[1])


def _mean_inside(probability: np.ndarray, outline: np.ndarray) -> float:
    height, width = probability.shape
    left, top, span_x, span_y = cv2.boundingRect(outline)
    right = min(left + span_x + 1, width)
    bottom = min(top + span_y + 1, height)
    left = max(left, 0)
    top = max(top, 0)
    window = probability[top:bottom, left:right]
    mask = np.zeros(window.shape, np.uint8)
    cv2.fillPoly(mask, [(outline - (left, top)).astype(np.int32)], 1)
    return cv2.mean(window, mask)[0]


class DBPostProcess:
    """Returns, for each image, {"points": boxes} in the pixels of the image before it was resized."""

    def __init__(
        self,
        thresh: float = 0.3,
        box_thresh: float = 0.7,
        max_candidates: int = 1000,
        unclip_ratio: float = 2.0,
        use_dilation: bool = False,
        score_mode: str = "fast",
        box_type: str = "quad",
    ) -> None:
        self.thresh = thresh
        self.box_thresh = box_thresh
        self.max_candidates = max_candidates
        self.unclip_ratio = unclip_ratio
        self.use_dilation = use_dilation
        self.score_mode = one_of("PostProcess.score_mode", score_mode, ("fast", "slow"))
        self.box_type = one_of("PostProcess.box_type", box_type, ("quad", "poly"))

    def __call__(self, outs_dict: Mapping[str, Any], shape_list: Any) -> list[dict[str, Any]]:
        maps = np.asarray(outs_dict["maps"])[:, 0].astype(np.float32, copy=False)
        return [{"points": self._boxes(one, shape[1], shape[0])} for one, shape in zip(maps, np.asarray(shape_list))]

    def _boxes(self, probability: np.ndarray, width: float, height: float) -> Any:
        text = (probability > self.thresh).view(np.uint8)
        if self.use_dilation:
            text = cv2.dilate(text, np.ones((2, 2), np.uint8))
        contours, _ = cv2.findContours(text, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        trace = self._quad if self.box_type == "quad" else self._polygon
        # Fewer than three points enclose nothing, and most specks of an untrained model are such.
        traced = (trace(probability, contour) for contour in contours[: self.max_candidates] if len(contour) > 2)
        map_size = np.array(probability.shape[::-1], np.float32)
        size = np.array([width, height], np.float64)
        boxes = [np.rint(box / map_size * size).clip(0, size).astype(np.int32) for box in traced if box is not None]
        return np.array(boxes, np.int32).reshape(-1, 4, 2) if self.box_type == "quad" else [b.tolist() for b in boxes]

    def _quad(self, probability: np.ndarray, contour: np.ndarray) -> np.ndarray | None:
        box, side = enclosing_box(contour)
        if side < _MIN_REGION_SIDE:
            return None
        if _mean_inside(probability, box if self.score_mode == "fast" else contour[:, 0]) < self.box_thresh:
            return None
        grown = self._grow(box)
        return None if grown is None else enclosing_box(grown)[0]

    def _polygon(self, probability: np.ndarray, contour: np.ndarray) -> np.ndarray | None:
        outline = cv2.approxPolyDP(contour, cv2.arcLength(contour, True) / 500, True)[:, 0]
        if len(outline) < 4 or _mean_inside(probability, outline) < self.box_thresh:
            return None
        return self._grow(outline)

    def _grow(self, outline: np.ndarray) -> np.ndarray | None:
        """Undoes the shrinking of the training targets. None if the result is thin or not one piece."""
        pieces = polygons.offset(outline, self.unclip_ratio * polygons.area_over_perimeter(outline))
        if len(pieces) != 1 or min(cv2.minAreaRect(pieces[0])[1]) < _MIN_BOX_SIDE:
            return None
        return pieces[0]


class DistillationDBPostProcess:
    def __init__(
        self,
        model_name: str | Sequence[str] = "student",
        key: str | None = None,
        thresh: float = 0.3,
        box_thresh: float = 0.6,
        max_candidates: int = 1000,
        unclip_ratio: float = 1.5,
        use_dilation: bool = False,
        score_mode: str = "fast",
        box_type: str = "quad",
    ) -> None:
        self.model_name = [model_name] if isinstance(model_name, str) else list(model_name)
        self.key = key  # Recipes set it, but a detector's output always holds "maps" itself.
        self.post_process = DBPostProcess(
            thresh, box_thresh, max_candidates, unclip_ratio, use_dilation, score_mode, box_type
        )

    def __call__(self, predicts: Mapping[str, Any], shape_list: Any) -> dict[str, Any]:
        return {name: self.post_process(predicts[name], shape_list) for name in self.model_name}
