"""SVTR's augmentation of text lines, which follows ABINet (Fang et al., 2021): geometry, image quality and colour."""

from __future__ import annotations

import random

import cv2
import numpy as np

from ppocr.data.color import ColorJitter
from ppocr.data.sample import Sample

_INTERPOLATIONS = (cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA)
# OpenCV warps no image with a longer side.
_MAX_WARP_SIDE = 32766


def _angle(limit: float) -> float:
    """A random angle in radians, within `limit` degrees either way, and mostly small."""
    return np.radians(limit) * (2 * np.random.beta(4, 4) - 1)


def _mostly_small(limit: float) -> int:
    return int(limit * np.random.beta(1, 4))


def _rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _corners(image: np.ndarray) -> np.ndarray:
    return np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.maximum(np.subtract(image.shape[1::-1], 1), 1)


def _move_corners(image: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """Warps the image so that its corners land on `moved`, and crops to the tilted rectangle around them."""
    frame = cv2.boxPoints(cv2.minAreaRect(moved.astype(np.float32)))
    width, height = np.maximum(np.ptp(frame, axis=0).round(), 1).astype(int).tolist()
    if max(width, height, *image.shape) > _MAX_WARP_SIDE:
        return image
    matrix = cv2.getPerspectiveTransform(*(c.astype(np.float32) for c in (_corners(image), moved - frame.min(axis=0))))
    flags = random.choice(_INTERPOLATIONS)
    return cv2.warpPerspective(image, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _turn(image: np.ndarray) -> np.ndarray:
    return _move_corners(image, _corners(image) @ _rotation(_angle(45)))


def _shear(image: np.ndarray) -> np.ndarray:
    across = np.tan(_angle(45))
    down = np.tan(_angle(15))
    matrix = np.array([[1, across], [0, 1]]) @ np.array([[1, 0], [down, 1]]) @ _rotation(_angle(45))
    return _move_corners(image, _corners(image) @ matrix.T / random.uniform(0.5, 2))


def _pinch(image: np.ndarray) -> np.ndarray:
    """Pulls each corner inwards by up to a quarter of each side."""
    corners = _corners(image)
    pulls = np.array([[_mostly_small(side / 4) for side in corners[2]] for _ in corners])
    return _move_corners(image, corners + np.where(corners, -pulls, pulls))


def _add_noise(image: np.ndarray) -> np.ndarray:
    sigma = max(_mostly_small(20), 1) ** 0.5
    return (image + np.random.normal(0, sigma, image.shape)).clip(0, 255).astype(np.uint8)


def _smear(image: np.ndarray) -> np.ndarray:
    """Motion blur along a line of up to five pixels."""
    length = max(_mostly_small(6), 1)
    line = np.zeros((length, length))
    line[length // 2] = 1 / length
    turn = cv2.getRotationMatrix2D((length // 2, length // 2), random.uniform(-90, 90), 1)
    return cv2.filter2D(image, -1, cv2.warpAffine(line, turn, line.shape))


def _lose_detail(image: np.ndarray) -> np.ndarray:
    halvings = round(random.uniform(0, 4))
    if not halvings:
        return image
    small = cv2.resize(image, (512, 128), interpolation=random.choice(_INTERPOLATIONS))
    for _ in range(halvings):
        small = cv2.pyrDown(small)
    return cv2.resize(small, image.shape[1::-1], interpolation=random.choice(_INTERPOLATIONS))


class SVTRRecAug:
    """Changes geometry, quality and colour at random. With `aug_type: 1`, up to three changes of geometry."""

    def __init__(
        self, aug_type: int = 0, geometry_p: float = 0.5, deterioration_p: float = 0.25, colorjitter_p: float = 0.25
    ) -> None:
        self.most_warps = 3 if aug_type else 1
        self.geometry_p = geometry_p
        self.deterioration_p = deterioration_p
        self.colorjitter_p = colorjitter_p
        self.jitter = ColorJitter(brightness=0.5, contrast=0.5, saturation=0.5, hue=0.1)

    def __call__(self, data: Sample) -> Sample:
        steps = []
        if random.random() < self.geometry_p:
            steps += random.sample([_turn, _shear, _pinch], random.randint(1, self.most_warps))
        if random.random() < self.deterioration_p:
            steps += random.sample([_add_noise, _smear, _lose_detail], 3)
        for step in steps:
            data["image"] = step(data["image"])
        return self.jitter(data) if random.random() < self.colorjitter_p else data
