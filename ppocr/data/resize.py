"""Brings images to the size that a model takes."""

from __future__ import annotations

import math
from typing import Sequence

import cv2
import numpy as np

from ppocr.data.sample import Sample
from ppocr.registry import one_of


def fit_line(image: np.ndarray, image_shape: Sequence[int], padding: bool = True) -> tuple[np.ndarray, float]:
    """A text line as planes in [-1, 1], padded on the right, and the share of the width that it fills."""
    channels, height, width = image_shape
    filled = min(width, math.ceil(height * (image.shape[1] / image.shape[0]))) if padding else width
    resized = cv2.resize(image, (filled, height))
    if channels == 1 and resized.ndim == 3:
        resized = cv2.cvtColor(resized, cv2.COLOR_BGR2GRAY)
    planes = np.array(cv2.split(resized), dtype=np.float32)
    planes /= 127.5
    planes -= 1
    canvas = np.zeros((channels, height, width), np.float32)
    canvas[:, :, :filled] = planes
    return canvas, filled / width


class RecResizeImg:
    """Resizes a text line. In `eval_mode`, and in `infer_mode` with a dictionary, a long one is not squeezed."""

    def __init__(
        self,
        image_shape: Sequence[int],
        infer_mode: bool = False,
        eval_mode: bool = False,
        character_dict_path: str | None = "",
        padding: bool = True,
    ) -> None:
        self.image_shape = image_shape
        self.widens = eval_mode or (infer_mode and character_dict_path is not None)
        self.padding = padding or self.widens

    def __call__(self, data: Sample) -> Sample:
        image = data["image"]
        channels, height, width = self.image_shape
        if self.widens:
            width = int(height * max(width / height, image.shape[1] / image.shape[0]))
        data["image"], data["valid_ratio"] = fit_line(image, (channels, height, width), self.padding)
        return data


class SVTRRecResizeImg(RecResizeImg):
    def __init__(self, image_shape: Sequence[int], padding: bool = True) -> None:
        super().__init__(image_shape, padding=padding)


class ClsResizeImg:
    def __init__(self, image_shape: Sequence[int]) -> None:
        self.image_shape = image_shape

    def __call__(self, data: Sample) -> Sample:
        data["image"], _ = fit_line(data["image"], self.image_shape)
        return data


class SSLRotateResize:
    """For pretraining: the line in four quarter turns (or upright and upside down), with their labels."""

    def __init__(
        self, image_shape: Sequence[int], padding: bool = False, select_all: bool = True, mode: str = "train"
    ) -> None:
        self.image_shape = image_shape
        self.padding = padding
        self.turns = (0, 1, 2, 3) if select_all else (0, 2)
        self.upright_only = mode == "test"

    def __call__(self, data: Sample) -> Sample:
        turned = (np.ascontiguousarray(np.rot90(data["image"], -turns)) for turns in self.turns)
        images = np.stack([fit_line(image, self.image_shape, self.padding)[0] for image in turned])
        labels = np.arange(len(images), dtype=np.int64)
        data["image"], data["label"] = (images[0], labels[0]) if self.upright_only else (images, labels)
        return data


class DetResizeForTest:
    """Resizes by the first that is given of `image_shape`, `limit_side_len` and `resize_long`."""

    def __init__(
        self,
        image_shape: Sequence[int] | None = None,
        keep_ratio: bool = False,
        limit_side_len: int | None = None,
        limit_type: str = "min",
        resize_long: int | None = None,
        max_side_limit: int = 4000,
    ) -> None:
        if limit_side_len and not image_shape:  # or else it is not looked at
            one_of("DetResizeForTest.limit_type", limit_type, ("min", "max", "resize_long"))
        self.image_shape = image_shape
        self.keep_ratio = keep_ratio
        self.resize_long = None if limit_side_len else resize_long
        self.limit_side_len, self.limit_type = (limit_side_len, limit_type) if limit_side_len else (736, "min")
        self.max_side_limit = max_side_limit

    def __call__(self, data: Sample) -> Sample:
        image = data["image"]
        source_shape = height, width = image.shape[:2]
        if height + width < 64:
            image = np.pad(image, ((0, max(32 - height, 0)), (0, max(32 - width, 0)), (0, 0)))
            height, width = image.shape[:2]
        new_height, new_width = self._target(height, width)
        data["image"] = cv2.resize(image, (new_width, new_height))
        data["shape"] = np.array([*source_shape, new_height / height, new_width / width])
        return data

    def _target(self, height: int, width: int) -> list[int]:
        if self.image_shape:
            new_height, new_width = map(int, self.image_shape)
            return [new_height, math.ceil(width * new_height / height / 32) * 32 if self.keep_ratio else new_width]
        if self.resize_long:
            sides = _scaled([height, width], self.resize_long / max(height, width))
            return [max(math.ceil(side / 128), 1) * 128 for side in sides]
        to_long = self.limit_side_len / max(height, width)
        to_short = self.limit_side_len / min(height, width)
        factors = {"max": min(to_long, 1), "min": max(to_short, 1), "resize_long": to_long}
        sides = _scaled([height, width], factors[self.limit_type])
        if max(sides) > self.max_side_limit:
            sides = _scaled(sides, self.max_side_limit / max(sides))
        return [max(round(side / 32), 1) * 32 for side in sides]


def _scaled(sides: list[int], factor: float) -> list[int]:
    return [int(side * factor) for side in sides]
