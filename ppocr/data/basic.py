"""Decoding, normalising and packing: the ends of every pipeline."""

from __future__ import annotations

from typing import Any, Sequence

import cv2
import numpy as np

from ppocr.data.sample import Sample
from ppocr.registry import warn_once


class DecodeImage:
    def __init__(self, img_mode: str = "RGB", channel_first: bool = False, ignore_orientation: bool = False) -> None:
        self.img_mode = img_mode if img_mode in ("RGB", "GRAY") else "BGR"  # as PaddleOCR reads any other value
        if img_mode != self.img_mode:
            warn_once(f"DecodeImage.img_mode is {img_mode!r}, which is read as BGR. Write one of: BGR, RGB, GRAY.")
        self.channel_first = channel_first
        self.ignore_orientation = ignore_orientation

    def __call__(self, data: Sample) -> Sample | None:
        flags = cv2.IMREAD_GRAYSCALE if self.img_mode == "GRAY" else cv2.IMREAD_COLOR
        if self.ignore_orientation:
            flags |= cv2.IMREAD_IGNORE_ORIENTATION
        encoded = np.frombuffer(data["image"], np.uint8)
        image = cv2.imdecode(encoded, flags) if encoded.size else None
        if image is None:
            return None
        if self.img_mode != "BGR":
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if self.img_mode == "GRAY" else cv2.COLOR_BGR2RGB)
        data["image"] = image.transpose(2, 0, 1) if self.channel_first else image
        return data


def _parse_scale(scale: float | str) -> float:
    """The scale as a number. Recipes write it as a number or as a fraction such as `1./255.`."""
    numerator, _, denominator = str(scale).partition("/")
    try:
        return float(numerator) / float(denominator or 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"NormalizeImage.scale is {scale!r}. Write a number or a fraction such as 1./255.") from None


class NormalizeImage:
    def __init__(
        self,
        scale: float | str | None = None,
        mean: Sequence[float] | None = None,
        std: Sequence[float] | None = None,
        order: str = "chw",
    ) -> None:
        self.channels_first = order == "chw"
        spread = np.array(std or (0.229, 0.224, 0.225)).reshape(3, 1, 1)
        centre = np.array(mean or (0.485, 0.456, 0.406)).reshape(3, 1, 1)
        self.gain = (_parse_scale(1 / 255 if scale is None else scale) / spread).astype(np.float32)
        self.offset = (centre / spread).astype(np.float32)

    def __call__(self, data: Sample) -> Sample:
        image = np.asarray(data["image"])
        # Work on planes: NumPy is slow along an axis of 3, and ToCHWImage then gets a contiguous array for free.
        planes = np.array(image if self.channels_first else cv2.split(image), dtype=np.float32)
        planes *= self.gain
        planes -= self.offset
        data["image"] = planes if self.channels_first else planes.transpose(1, 2, 0)
        return data


class ToCHWImage:
    def __call__(self, data: Sample) -> Sample:
        data["image"] = np.asarray(data["image"]).transpose(2, 0, 1)
        return data


class KeepKeys:
    def __init__(self, keep_keys: Sequence[str]) -> None:
        self.keep_keys = keep_keys

    def __call__(self, data: Sample) -> list[Any]:
        return [data[key] for key in self.keep_keys]
