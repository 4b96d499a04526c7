"""The detector's settings in the `paddleocr` pipeline, and the size of input that suits some photos."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import cv2
import numpy as np

from .photos import Photo

SIZE_STEP, LARGEST_SIDE = 32, 4000
# In pixels of the detector's input. The published detectors find text of these heights best.
LOWEST_MEDIAN, HIGHEST_MEDIAN, LOWEST_TEXT = 16, 40, 12


class Settings(NamedTuple):
    """Under `paddleocr`'s names, and with its defaults."""

    limit_side_len: int = 64
    limit_type: str = "min"
    thresh: float = 0.3
    box_thresh: float = 0.6
    unclip_ratio: float = 1.5

    @property
    def size(self) -> dict[str, object]:
        return {"limit_side_len": self.limit_side_len, "limit_type": self.limit_type}

    @property
    def thresholds(self) -> dict[str, float]:
        return {"thresh": self.thresh, "box_thresh": self.box_thresh, "unclip_ratio": self.unclip_ratio}

    def at_scale(self, scale: float, photos: Sequence[Photo]) -> Settings:
        """With the size limit that scales a typical one of these photos so."""
        if scale == 1:
            return self._replace(**Settings().size)  # type: ignore[arg-type]
        side = np.median([max(photo.size) if scale < 1 else min(photo.size) for photo in photos])
        limit = min(max(round(side * scale / SIZE_STEP), 2) * SIZE_STEP, LARGEST_SIDE)
        return self._replace(limit_side_len=limit, limit_type="max" if scale < 1 else "min")

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self._asdict().items())


def scale_for(photos: Sequence[Photo]) -> float:
    """Small text is enlarged. Large text is shrunk, as far as the smaller texts allow."""
    heights = [min(cv2.minAreaRect(np.array(box.points, np.float32))[1]) for photo in photos for box in photo.texts]
    small, median = np.maximum(np.percentile(heights, [10, 50]), 1).tolist()
    if median < LOWEST_MEDIAN:
        return LOWEST_MEDIAN / median
    return min(max(HIGHEST_MEDIAN / median, LOWEST_TEXT / small), 1)
