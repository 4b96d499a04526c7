"""Augmentation for text lines that repeats itself, so that the features of its results can be cached."""

from __future__ import annotations

import random
import zlib
from typing import Any

import cv2
import numpy as np


class VaryLine:
    """Gives one of `views` fixed versions of a line, at random. The first is the line as it is."""

    def __init__(self, views: int) -> None:
        self.views = views

    def __call__(self, sample: dict[str, Any]) -> dict[str, Any]:
        return {**sample, "image": view_of(sample["image"], random.randrange(self.views))}


def view_of(image: np.ndarray, view: int) -> np.ndarray:
    """Slanted, bent, shifted and with heavier or lighter strokes. It keeps its size."""
    if view == 0:
        return image
    rng = np.random.RandomState(zlib.crc32(image.tobytes(), view))
    height, width = image.shape[:2]
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    x -= width / 2
    y -= height / 2
    slant = rng.normal(0, 0.15)
    knots = rng.normal(0, 0.035 * height, (3, 2 * width // height + 2, 2)).astype(np.float32)
    bend = cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
    across = x * (1 + (abs(slant) + rng.uniform(0, 0.4)) * height / width) + slant * y + bend[..., 0]
    down = y * rng.uniform(0.95, 1.25) + rng.normal(0, 0.04) * height * (1 + 2 * x / width) + bend[..., 1]
    varied = cv2.remap(image, across + width / 2, down + height / 2, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    stroke = rng.choice([cv2.erode, cv2.dilate])(varied, np.ones((2, 2), np.uint8))
    weight = rng.uniform(0, 0.8) * min(height / 48, 1)
    varied = cv2.addWeighted(varied, 1 - weight, stroke, weight, 0)
    varied = cv2.GaussianBlur(varied, (0, 0), rng.uniform(0.1, 0.9) * height / 48)
    gain = rng.uniform(0.7, 1.1)
    return cv2.convertScaleAbs(varied, alpha=gain, beta=max(1 - gain, 0) * rng.uniform(0, 255))
