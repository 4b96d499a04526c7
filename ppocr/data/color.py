"""Random changes of brightness, contrast, saturation and hue."""

from __future__ import annotations

import random
from typing import Sequence

import cv2
import numpy as np

from ppocr.data.sample import Sample

_LEVELS = np.arange(256)
_CONTRAST_PIVOT = 74  # The level that paddle.vision holds still.


def _brightness(image: np.ndarray, factor: float) -> np.ndarray:
    return cv2.LUT(image, (_LEVELS * factor).clip(0, 255).astype(np.uint8))


def _contrast(image: np.ndarray, factor: float) -> np.ndarray:
    return cv2.LUT(image, ((_LEVELS - _CONTRAST_PIVOT) * factor + _CONTRAST_PIVOT).clip(0, 255).astype(np.uint8))


def _saturation(image: np.ndarray, factor: float) -> np.ndarray:
    # paddle.vision takes the drawn factor as the width of a second draw, and the recipes were tuned with that.
    colour = np.random.uniform(max(1 - factor, 0), 1 + factor)
    grey = np.tile((0.114, 0.587, 0.299), (3, 1))
    round_down = np.full((3, 1), -0.499)
    return cv2.transform(image, np.hstack([colour * np.eye(3) + (1 - colour) * grey, round_down]))


def _hue(image: np.ndarray, turn: float) -> np.ndarray:
    table = np.dstack([(_LEVELS + int(turn * 255)) % 256, _LEVELS, _LEVELS]).astype(np.uint8)
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL), table), cv2.COLOR_HSV2BGR_FULL)


def _range(setting: str, value: float | Sequence[float], neutral: float) -> tuple[float, float] | None:
    """The range that a setting stands for, or None if it changes nothing."""
    floor, ceiling = (0.0, np.inf) if neutral else (-0.5, 0.5)
    low, high = (max(neutral - value, floor), neutral + value) if isinstance(value, (int, float)) else value
    if not floor <= low <= high <= ceiling:
        raise ValueError(f"ColorJitter.{setting} is {value!r}. Give a spread or a range within {floor} to {ceiling}.")
    return None if low == high == neutral else (low, high)


class ColorJitter:
    """Applies the four changes in random order. Each setting is a spread around no change, or [low, high]."""

    def __init__(
        self,
        brightness: float | Sequence[float] = 0,
        contrast: float | Sequence[float] = 0,
        saturation: float | Sequence[float] = 0,
        hue: float | Sequence[float] = 0,
    ) -> None:
        self.changes = [
            (_brightness, _range("brightness", brightness, 1)),
            (_contrast, _range("contrast", contrast, 1)),
            (_saturation, _range("saturation", saturation, 1)),
            (_hue, _range("hue", hue, 0)),
        ]

    def __call__(self, data: Sample) -> Sample:
        changes = list(self.changes)
        random.shuffle(changes)
        for change, limits in changes:
            if limits:
                data["image"] = change(data["image"], random.uniform(*limits))
        return data
