"""Judges from its size whether a recogniser can read a crop."""

from __future__ import annotations

import contextlib

from ...causes import Cause
from ..section import Section

TURNED_FROM = 1.5  # height over width, at which the pipeline turns a crop
LEAST_HEIGHT = 8
MOST_SQUEEZED = 3

REMEDIES = {
    Cause.UPRIGHT_CROP: (
        f"The model reads from left to right, and PaddleOCR's pipeline rotates a crop that is {TURNED_FROM} times as "
        "tall as wide, by 90 degrees anticlockwise, before it is read. Rotate these in the same way."
    ),
    Cause.TINY_CROP: "Their characters cannot be told apart. Cut them from larger photos.",
    Cause.SQUEEZED_CROP: "Cut them shorter, or keep their widths with -o Global.batch_by_width=true",
}


class CropJudge:
    def __init__(self, section: Section) -> None:
        arguments = section.arguments("RecResizeImg")
        shape = arguments.get("image_shape")
        widens = section.options.loading.batch_by_width or arguments.get("eval_mode") or section.dataset.get("ds_width")
        scales = [scale for scale in (section.sampler or {}).get("scales") or () if isinstance(scale, list)]
        sizes = [shape[:0:-1]] if isinstance(shape, list) and len(shape) == 3 else scales
        self._widest = None
        with contextlib.suppress(TypeError, ValueError, ZeroDivisionError):  # a wrong size is refused elsewhere
            self._widest = None if widens else max(width / height for width, height in sizes)

    def __call__(self, width: int, height: int, label: str) -> Cause | None:
        # One or two characters are often taller than wide as they stand.
        if (len(label) > 2 and height > width) or (len(label) == 2 and height >= TURNED_FROM * width):
            return Cause.UPRIGHT_CROP
        if height < LEAST_HEIGHT:
            return Cause.TINY_CROP
        if self._widest and width / height > MOST_SQUEEZED * self._widest:
            return Cause.SQUEEZED_CROP
        return None
