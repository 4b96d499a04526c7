"""An image with its warps still pending, so that a chain of them only ever computes the pixels that it keeps."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from ppocr.data.sample import Sample

BLACK = (0.0, 0.0, 0.0)


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def rotation(degrees: float, centre: tuple[float, float] = (0, 0), scale: float = 1) -> np.ndarray:
    """The matrix of an anticlockwise turn."""
    return np.vstack([cv2.getRotationMatrix2D(centre, degrees, scale), (0, 0, 1)])


def move_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Applies a 3 x 3 matrix to an array of any shape whose last axis is (x, y)."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return (moved[..., :2] / moved[..., 2:]).astype(np.float32)


def corners(width: float, height: float) -> np.ndarray:
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)


def fit_frame(matrix: np.ndarray, width: int, height: int) -> tuple[np.ndarray, int, int]:
    """Shifts `matrix` so that the whole warped image is in frame, and gives that frame's width and height."""
    warped = move_points(corners(width, height), matrix)
    low = np.floor(warped.min(axis=0))
    high = np.ceil(warped.max(axis=0))
    return translation(*-low) @ matrix, int(high[0] - low[0]), int(high[1] - low[1])


@dataclass(frozen=True)
class View:
    source: np.ndarray
    width: int
    height: int
    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    # The colour beyond the source's edges, once a warp has brought them into the frame.
    fill: tuple[float, ...] | None = None
    # How many of our pixels one pixel of the coarsest resampled step spans; None while no step has lost detail.
    # Shrinking and then enlarging blurs an image, and that blur is part of the augmentation.
    grain: float | None = None
    # Whether part of the source lies outside the frame, where a later warp must not uncover it.
    trimmed: bool = False

    @classmethod
    def of(cls, image: np.ndarray) -> View:
        return cls(image, image.shape[1], image.shape[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width, *self.source.shape[2:])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.render(), dtype)

    def mirror(self, matrix: np.ndarray) -> View:
        return replace(self, matrix=matrix @ self.matrix)

    def crop(self, left: int, top: int, width: int, height: int) -> View:
        if (self.width, self.height) == self.source.shape[1::-1] and self._is_plain_resize():
            return View.of(self.source[top : top + height, left : left + width])
        return replace(self, width=width, height=height, matrix=translation(-left, -top) @ self.matrix, trimmed=True)

    def resize(self, width: int, height: int) -> View:
        x = width / self.width
        y = height / self.height
        stretch = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        zoom = min(x, y)
        grain = None if self.grain is None and zoom >= 1 else max((self.grain or 1) * zoom, 1)
        return replace(self, width=width, height=height, matrix=stretch @ self.matrix, grain=grain)

    def warp(self, matrix: np.ndarray, width: int, height: int, trims: bool, fill: tuple[float, ...] = BLACK) -> View:
        base = View.of(self.render()) if self.trimmed or self.fill not in (None, fill) else self
        return View(base.source, width, height, matrix @ base.matrix, fill, base.grain or 1, trims)

    def render(self) -> np.ndarray:
        size = self.width, self.height
        if self._is_plain_resize():
            return self.source if size == self.source.shape[1::-1] else cv2.resize(self.source, size)
        if self.grain is None or self.grain < 1.5:
            return self._sample()
        # Warping at the coarse resolution and then resizing is also several times faster than warping at full size.
        return cv2.resize(self.resize(*(max(round(side / self.grain), 1) for side in size))._sample(), size)

    def _is_plain_resize(self) -> bool:
        plain = View.of(self.source).resize(self.width, self.height)
        return self.grain == plain.grain and np.array_equal(self.matrix, plain.matrix)

    def _sample(self) -> np.ndarray:
        size = self.width, self.height
        border = cv2.BORDER_REPLICATE if self.fill is None else cv2.BORDER_CONSTANT
        is_affine = not self.matrix[2, :2].any()
        warp, matrix = (cv2.warpAffine, self.matrix[:2]) if is_affine else (cv2.warpPerspective, self.matrix)
        return warp(self.source, matrix, size, borderMode=border, borderValue=self.fill or BLACK)


class GeometricTransform:
    """A transform that moves an image and its polygons."""

    # Set when the next transform is geometric too: it is then handed a View in place of the image.
    defers = False

    def plan(self, data: Sample, view: View) -> View:
        """Moves the polygons in `data` and adds the matching steps to `view`."""
        raise NotImplementedError

    def __call__(self, data: Sample) -> Sample:
        image = data["image"]
        view = self.plan(data, image if isinstance(image, View) else View.of(image))
        data["image"] = view if self.defers else view.render()
        return data
