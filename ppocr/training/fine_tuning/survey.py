"""Measures the labels, before the recipe is final."""

from __future__ import annotations

from typing import Iterator

import cv2
import numpy as np

from ..data.labels.label_set import LabelSet
from ..data.loading import images

MEASURED_PHOTOS = 200


def photos(labels: LabelSet) -> Iterator[tuple[tuple[int, int], list[float]]]:
    """For some photos from across the labels: the width and height, and the height of each text."""
    for row in range(0, len(labels), len(labels) // MEASURED_PHOTOS + 1):
        photo = labels[row]
        outlines = [np.array(box.points, np.float32) for box in photo.boxes if not box.is_ignored]
        try:
            yield images.size_of(photo.image), [min(cv2.minAreaRect(outline)[1]) for outline in outlines]
        except images.ImageError:  # it is reported when it is loaded
            continue
