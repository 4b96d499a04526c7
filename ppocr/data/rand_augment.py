"""RandAugment (Cubuk et al., 2020), as the direction classifier uses it."""

from __future__ import annotations

import random
from typing import Callable, Sequence

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from ppocr.data.sample import Sample

Edit = Callable[[Image.Image], Image.Image]


def _either_way(amount: float) -> float:
    return random.choice((-amount, amount))


def _edits(strength: float, fill: tuple[int, ...]) -> list[Edit]:
    """The policy's fourteen edits at a strength from 0 to 1."""

    def shear(term: int) -> Edit:
        return lambda image: affine(image, term, 0.3 * strength, Image.Resampling.BICUBIC)

    def slide(term: int, axis: int) -> Edit:
        return lambda image: affine(image, term, 150 / 331 * strength * image.size[axis], Image.Resampling.NEAREST)

    def affine(image: Image.Image, term: int, amount: float, resample: Image.Resampling) -> Image.Image:
        matrix = [1.0, 0, 0, 0, 1, 0]
        matrix[term] = _either_way(amount)
        return image.transform(image.size, Image.Transform.AFFINE, matrix, resample, fillcolor=fill)

    def enhance(quality: type) -> Edit:
        return lambda image: quality(image).enhance(1 + _either_way(0.9 * strength))

    return [
        shear(1),
        shear(3),
        slide(2, axis=0),
        slide(5, axis=1),
        lambda image: image.rotate(30 * strength, fillcolor=(128, 128, 128)),
        enhance(ImageEnhance.Color),
        lambda image: ImageOps.posterize(image, int(4 * strength)),
        lambda image: ImageOps.solarize(image, int(np.ceil(256 * strength))),
        enhance(ImageEnhance.Contrast),
        enhance(ImageEnhance.Sharpness),
        enhance(ImageEnhance.Brightness),
        ImageOps.autocontrast,
        ImageOps.equalize,
        ImageOps.invert,
    ]


class RandAugment:
    def __init__(
        self, prob: float = 0.5, num_layers: int = 2, magnitude: float = 5, fillcolor: Sequence[int] = (128, 128, 128)
    ) -> None:
        self.prob = prob
        self.num_layers = num_layers
        self.strength = magnitude / 10
        self.fill = tuple(fillcolor)

    def __call__(self, data: Sample) -> Sample:
        if np.random.random() > self.prob:
            return data
        edits = _edits(self.strength, self.fill)  # Not kept on the transform, which workers receive by pickle.
        image = Image.fromarray(data["image"])
        for _ in range(self.num_layers):
            image = edits[np.random.randint(len(edits))](image)
        data["image"] = np.array(image)
        return data
