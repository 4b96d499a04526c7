"""A crop for fine-tuning detectors. Unlike a host's, it leaves the text at the size that it is given."""

from __future__ import annotations

import math
import random
from typing import Any, Sequence

import cv2
import numpy as np

BACKGROUND_SHARE = 0.1  # of crops that are placed without regard to the text
LEAST_HEIGHT_LEFT = 0.7  # a text that loses more of its height to the edge is ignored


class CropAroundText:
    """Zooms by a factor in `scale`, turns by up to `degrees`, and cuts out `size` (width, height) around some text."""

    def __init__(self, size: Sequence[int], scale: Sequence[float] = (1, 1), degrees: float = 5) -> None:
        self.size = np.array(size, int)
        self.scale = scale
        self.degrees = degrees
        if self.size.shape != (2,) or len(scale) != 2 or min(*size, *scale) <= 0:
            raise ValueError("CropAroundText needs a size [width, height] and a scale [lowest, highest], all above 0.")

    def __call__(self, sample: dict[str, Any]) -> dict[str, Any]:
        image = sample["image"]
        ignored = np.array(sample["ignore_tags"], bool)
        zoom = math.exp(random.uniform(*map(math.log, self.scale)))
        extent = np.maximum(np.round(np.array(image.shape[1::-1]) * zoom), 1).astype(int)
        polys = np.asarray(sample["polys"], np.float32) * (extent / image.shape[1::-1])
        if zoom < 0.5:  # the warp's own interpolation would skip pixels
            image = cv2.resize(image, extent.tolist(), interpolation=cv2.INTER_AREA)
        matrix = cv2.getRotationMatrix2D((self.size / 2).tolist(), random.uniform(-self.degrees, self.degrees), 1)
        matrix[:, 2] -= matrix[:, :2] @ self._corner(extent, polys[~ignored])
        polys = polys @ matrix[:, :2].T + matrix[:, 2]
        matrix[:, :2] *= extent / image.shape[1::-1]
        sample["image"] = cv2.warpAffine(image, matrix, self.size.tolist(), borderValue=cv2.mean(image))
        return {**sample, **self._boxes_inside(polys.astype(np.float32), sample["texts"], ignored)}

    def _corner(self, extent: np.ndarray, texts: np.ndarray) -> np.ndarray:
        """The crop lies inside the photo, or the photo inside the crop."""
        slack = extent - self.size
        low = np.minimum(slack, 0)
        high = np.maximum(slack, 0)
        if len(texts) and random.random() > BACKGROUND_SHARE:
            text = random.choice(texts)
            ends = np.sort([text.max(axis=0) - self.size, text.min(axis=0)], axis=0)
            low, high = np.clip(ends, low, high)
        return np.array([random.uniform(*limits) for limits in zip(low, high)])

    def _boxes_inside(self, polys: np.ndarray, texts: Sequence[str], ignored: np.ndarray) -> dict[str, Any]:
        clipped = np.clip(polys, 0, self.size - 1).astype(np.float32)
        before, after = ([min(cv2.minAreaRect(poly)[1]) for poly in each] for each in (polys, clipped))
        kept = [index for index, height in enumerate(after) if height >= 1]
        ignored = ignored | (np.array(after) < LEAST_HEIGHT_LEFT * np.array(before))
        return {"polys": clipped[kept], "texts": [texts[index] for index in kept], "ignore_tags": ignored[kept]}
