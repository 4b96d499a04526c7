"""Moves boxes from the image that a labelling tool showed to the one that is trained on."""

from __future__ import annotations

import math
from typing import BinaryIO, NamedTuple, Sequence

import numpy as np
from PIL import Image

EXIF_ORIENTATION = 0x0112
SAME_SHAPE = 0.02  # of the ratio of width to height; resizing rounds each side
# For each EXIF orientation, where a viewer shows the stored point (x, y, 1), in shares of the width and height.
_TO_UPRIGHT = {
    1: [[1, 0, 0], [0, 1, 0]],
    2: [[-1, 0, 1], [0, 1, 0]],
    3: [[-1, 0, 1], [0, -1, 1]],
    4: [[1, 0, 0], [0, -1, 1]],
    5: [[0, 1, 0], [1, 0, 0]],
    6: [[0, -1, 1], [1, 0, 0]],
    7: [[0, -1, 1], [-1, 0, 1]],
    8: [[0, 1, 0], [-1, 0, 1]],
}


class Header(NamedTuple):
    stored_size: tuple[int, int]
    orientation: int

    @classmethod
    def of(cls, file: str | BinaryIO) -> Header:
        with Image.open(file) as image:
            # Pillow decodes a whole PNG to look for EXIF data after its pixels.
            may_have_exif = image.format != "PNG" or "exif" in image.info
            orientation = image.getexif().get(EXIF_ORIENTATION) if may_have_exif else 1
            # Pillow turns a TIFF by itself, and gives its size as turned.
            return cls(image.size, orientation if orientation in _TO_UPRIGHT and image.format != "TIFF" else 1)

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.stored_size[::-1] if self.orientation > 4 else self.stored_size

    def transform(self, canvas: Sequence[float] | None, is_as_stored: bool, wants_stored: bool) -> np.ndarray | None:
        """The 3 x 3 matrix from a tool's canvas to the image. None if the canvas has another shape.

        Its size tells whether the tool applied the EXIF orientation. Where it cannot, `is_as_stored` does.
        """
        sizes = {True: self.stored_size, False: self.upright_size}
        canvas = canvas or sizes[is_as_stored]
        fitting = [as_stored for as_stored in (is_as_stored, not is_as_stored) if _fits(canvas, sizes[as_stored])]
        if not fitting:
            return None
        to_upright = np.array([*_TO_UPRIGHT[self.orientation], [0, 0, 1]], float)
        turn = np.linalg.matrix_power(to_upright, fitting[0] - wants_stored)
        return np.diag([*sizes[wants_stored], 1]) @ turn @ np.diag([1 / canvas[0], 1 / canvas[1], 1])


def _fits(canvas: Sequence[float], size: Sequence[int]) -> bool:
    return math.isclose(canvas[0] * size[1], canvas[1] * size[0], rel_tol=SAME_SHAPE + 1 / min(*canvas, *size))


def moved(points: list[list[float]], matrix: np.ndarray) -> list[list[float]]:
    return (np.array(points) @ matrix[:2, :2].T + matrix[:2, 2]).round(2).tolist()
