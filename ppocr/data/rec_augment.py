"""Augmentation of text lines."""

from __future__ import annotations

import random
from typing import Callable, Sequence

import cv2
import numpy as np

from ppocr.data import text_warp
from ppocr.data.sample import Sample

# Lines with a shorter side than this are neither warped nor trimmed.
_MIN_SIDE = 20
# cv2.remap takes no longer side.
_MAX_WARP_SIDE = 32766
_BLUR_KERNEL = cv2.getGaussianKernel(5, 1, cv2.CV_32F)


def _trim(image: np.ndarray) -> np.ndarray:
    if min(image.shape[:2]) < _MIN_SIDE:
        return image
    rows = random.randint(1, 8)
    return image[rows:] if random.randint(0, 1) else image[:-rows]


def _blur(image: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(image, -1, _BLUR_KERNEL, _BLUR_KERNEL)


def _nudge_value(image: np.ndarray) -> np.ndarray:
    """Scales HSV's value by up to 0.1% either way and rounds down. Most of the effect is the rounding of the hue."""
    factor = 1 + random.random() / 1000 * (1 if random.random() > 0.5 else -1)
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    if factor < 1:
        hsv = cv2.subtract(hsv, (0, 0, 1, 0))
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)


def _jitter(image: np.ndarray) -> np.ndarray:
    """Slides the image down and to the right by under 1% of its shorter side."""
    height, width = image.shape[:2]
    shift = int(random.random() * min(height, width) / 100) - 1 if min(height, width) > 10 else 0
    if shift <= 0:
        return image
    return cv2.copyMakeBorder(image[:-shift, :-shift], shift, 0, shift, 0, cv2.BORDER_REPLICATE)


def _add_noise(image: np.ndarray) -> np.ndarray:
    """The recipes' Gaussian noise (sigma 0.16), rounded down, takes 1 off half of the values: one random bit each."""
    bits = np.unpackbits(np.frombuffer(np.random.bytes(image.size // 8 + 1), np.uint8), count=image.size)
    return cv2.subtract(image, bits.reshape(image.shape))


class BaseDataAugmentation:
    def __init__(
        self,
        crop_prob: float = 0.4,
        reverse_prob: float = 0.4,
        noise_prob: float = 0.4,
        jitter_prob: float = 0.4,
        blur_prob: float = 0.4,
        hsv_aug_prob: float = 0.4,
    ) -> None:
        self.steps: list[tuple[float, Callable[[np.ndarray], np.ndarray]]] = [
            (crop_prob, _trim),
            (blur_prob, _blur),
            (hsv_aug_prob, _nudge_value),
            (jitter_prob, _jitter),
            (noise_prob, _add_noise),
            (reverse_prob, np.invert),
        ]

    def __call__(self, data: Sample) -> Sample:
        for probability, step in self.steps:
            if random.random() < probability:
                data["image"] = step(data["image"])
        return data


def _warp(image: np.ndarray) -> np.ndarray:
    if min(image.shape[:2]) < _MIN_SIDE or max(image.shape[:2]) > _MAX_WARP_SIDE:
        return image
    image = text_warp.distort(image, random.randint(3, 6))
    image = text_warp.stretch(image, random.randint(3, 6))
    return text_warp.tilt(image)


class RecAug(BaseDataAugmentation):
    def __init__(
        self,
        tia_prob: float = 0.4,
        crop_prob: float = 0.4,
        reverse_prob: float = 0.4,
        noise_prob: float = 0.4,
        jitter_prob: float = 0.4,
        blur_prob: float = 0.4,
        hsv_aug_prob: float = 0.4,
    ) -> None:
        super().__init__(crop_prob, reverse_prob, noise_prob, jitter_prob, blur_prob, hsv_aug_prob)
        self.steps.insert(0, (tia_prob, _warp))


class RecConAug:
    """Appends the lines in `ext_data`, for as long as the text and the image (height, width, channels) have room."""

    def __init__(
        self,
        prob: float = 0.5,
        image_shape: Sequence[int] = (32, 320, 3),
        max_text_length: int = 25,
        ext_data_num: int = 1,
    ) -> None:
        self.prob = prob
        self.image_shape = image_shape
        self.max_text_length = max_text_length
        self.ext_data_num = ext_data_num

    def __call__(self, data: Sample) -> Sample:
        if random.random() > self.prob:
            return data
        height, width = self.image_shape[:2]
        for extra in data.pop("ext_data"):
            label = data["label"] + extra["label"]
            pieces = (data["image"], extra["image"])
            aspects = [piece.shape[1] / piece.shape[0] for piece in pieces]
            if len(label) > self.max_text_length or sum(aspects) > width / height:
                break
            sizes = [(max(round(aspect * height), 1), height) for aspect in aspects]
            data.update(label=label, image=np.hstack([cv2.resize(*pair) for pair in zip(pieces, sizes)]))
        return data
