"""Random crops to the training size, for detection."""

from __future__ import annotations

import random
from typing import Sequence

import cv2
import numpy as np
from shapely.geometry import Polygon, box

from ppocr.data import polygons
from ppocr.data.polygons import Window
from ppocr.data.sample import Sample, keep_boxes
from ppocr.data.view import GeometricTransform, View

# RandomCrop keeps a cut box only if this much is left: an area in pixels, and a share of the text's height.
_MIN_CUT_AREA = 80
_MIN_CUT_HEIGHT = 0.35


class _Crop(GeometricTransform):
    """Cuts out a window, scales it, and places it on a black canvas of `size` (width, height)."""

    def __init__(
        self,
        size: Sequence[int] = (640, 640),
        max_tries: int = 10,
        min_crop_side_ratio: float = 0.1,
        keep_ratio: bool = True,
    ) -> None:
        self.width, self.height = size
        self.max_tries = max_tries
        self.min_crop_side_ratio = min_crop_side_ratio
        self.keep_ratio = keep_ratio

    def cut(self, data: Sample, view: View) -> tuple[View, int, int]:
        """Moves the polygons. Returns the scaled window, and its left and top on the canvas."""
        raise NotImplementedError

    def fit(self, window: Window, max_zoom: float = np.inf) -> tuple[np.ndarray, int, int]:
        """The zoom along x and y that fits `window` on the canvas, and its width and height there."""
        zoom = np.array([self.width / window.width, self.height / window.height])
        if not self.keep_ratio:
            return zoom, self.width, self.height
        zoom[:] = min(*zoom, max_zoom)
        return zoom, max(int(window.width * zoom[0]), 1), max(int(window.height * zoom[1]), 1)

    def plan(self, data: Sample, view: View) -> View:
        piece, left, top = self.cut(data, view)
        right = self.width - piece.width - left
        bottom = self.height - piece.height - top
        return View.of(cv2.copyMakeBorder(piece.render(), top, bottom, left, right, cv2.BORDER_CONSTANT, value=0))


class _Gaps:
    """The positions along one side of an image that no text covers."""

    def __init__(self, length: int, spans: np.ndarray) -> None:
        free = np.ones(length, bool)
        # A box that starts before the image usually blocks nothing, as in PaddleOCR, whose crops these follow.
        for start, stop in np.rint(spans).astype(np.int64).tolist():
            free[start:stop] = False
        self.positions = np.flatnonzero(free)
        # Likewise, the last gap is drawn from only when there are fewer than two others.
        self.gaps = np.split(self.positions, np.flatnonzero(np.diff(self.positions) > 1) + 1)[:-1]

    def draw(self) -> tuple[int, int]:
        """The start and length of a stretch between two free positions."""
        if len(self.gaps) > 1:
            pools = [self.gaps[np.random.randint(len(self.gaps))] for _ in range(2)]
        else:
            pools = [self.positions] * 2
        start, stop = sorted(int(pool[np.random.randint(len(pool))]) for pool in pools)
        return start, stop - start


class EastRandomCropData(_Crop):
    """A window whose edges pass between the boxes, enlarged or shrunk to fill the canvas."""

    def cut(self, data: Sample, view: View) -> tuple[View, int, int]:
        window = self._choose(polygons.bounds(data["polys"][~data["ignore_tags"]]), view)
        zoom, width, height = self.fit(window)
        polys = (data["polys"] - window[:2]) * zoom
        keep_boxes(data, polys, Window(0, 0, width, height).touches(polygons.bounds(polys)))
        return view.crop(*window).resize(width, height), 0, 0

    def _choose(self, text: np.ndarray, view: View) -> Window:
        columns = _Gaps(view.width, text[:, 0::2])
        rows = _Gaps(view.height, text[:, 1::2])
        min_width, min_height = (max(side * self.min_crop_side_ratio, 1) for side in (view.width, view.height))
        if len(text) and len(columns.positions) and len(rows.positions):
            for _ in range(self.max_tries):
                left, width = columns.draw()
                top, height = rows.draw()
                window = Window(left, top, width, height)
                if width >= min_width and height >= min_height and window.touches(text).any():
                    return window
        return Window(0, 0, view.width, view.height)


class RandomCrop(_Crop):
    """A window anywhere, which may cut through boxes. It is never enlarged, and lands anywhere on the canvas."""

    def cut(self, data: Sample, view: View) -> tuple[View, int, int]:
        ignored = data["ignore_tags"]
        window, text = self._choose({int(index): data["polys"][index] for index in np.flatnonzero(~ignored)}, view)
        zoom, width, height = self.fit(window, max_zoom=1)
        top = _draw_offset(self.height - height)
        left = _draw_offset(self.width - width)
        kept = ignored & window.touches(polygons.bounds(data["polys"]))
        kept[list(text)] = True
        polys = polygons.stack([text.get(index, poly) for index, poly in enumerate(data["polys"])])
        polys = (polys - window[:2]) * zoom + (left, top)
        polys[ignored] = polys[ignored].clip(0, (self.width, self.height))
        keep_boxes(data, polys, kept)
        return view.crop(*window).resize(width, height), left, top

    def _choose(self, text: dict[int, np.ndarray], view: View) -> tuple[Window, dict[int, np.ndarray]]:
        """A window that holds some text, and what is left of each box in it."""
        extents = polygons.bounds(polygons.stack(list(text.values())))
        for _ in range(self.max_tries if text else 0):
            width = self._draw_side(view.width, self.width)
            height = self._draw_side(view.height, self.height)
            window = Window(_draw_offset(view.width - width), _draw_offset(view.height - height), width, height)
            remains = {
                index: poly if whole else _cut_box(poly, window)
                for (index, poly), near, whole in zip(text.items(), window.touches(extents), window.holds(extents))
                if near
            }
            usable = {index: poly for index, poly in remains.items() if poly is not None}
            if usable:
                return window, usable
        return Window(0, 0, view.width, view.height), text

    def _draw_side(self, available: int, target: int) -> int:
        shortest = min(int(available * self.min_crop_side_ratio), target)
        return max(min(random.randint(shortest, 3 * target), available), 1)


def _draw_offset(slack: int) -> int:
    return random.randint(0, slack) if slack > 0 else 0


def _cut_box(poly: np.ndarray, window: Window) -> np.ndarray | None:
    """The part of `poly` in `window`, with at most four corners, or None if too little is left to read."""
    shape = Polygon(poly)
    if not shape.is_valid:
        return None
    inside = shape.intersection(box(*window.bounds))
    largest = max(getattr(inside, "geoms", [inside]), key=lambda part: part.area)
    if not largest.area or len(largest.exterior.coords) < 5:
        return None
    outline = _simplify(np.array(largest.exterior.coords[:-1], np.float32))
    if len(outline) < 3 or cv2.contourArea(outline) < _MIN_CUT_AREA:
        return None
    thinnest = min(cv2.minAreaRect(outline)[1])
    if len(outline) == 4:
        thinnest = min(thinnest, *polygons.side_lengths(outline))
    return outline if thinnest >= _MIN_CUT_HEIGHT * min(cv2.minAreaRect(poly)[1]) else None


def _simplify(outline: np.ndarray) -> np.ndarray:
    """Bisects for the smallest tolerance at which at most four corners remain."""
    if len(outline) <= 4:
        return outline
    too_fine = 0.0
    enough = cv2.arcLength(outline, True) / 2
    for _ in range(20):
        tolerance = (too_fine + enough) / 2
        if len(cv2.approxPolyDP(outline, tolerance, True)) > 4:
            too_fine = tolerance
        else:
            enough = tolerance
    return cv2.approxPolyDP(outline, enough, True)[:, 0]
