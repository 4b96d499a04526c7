"""Chooses the detector's input size and thresholds for some photos.

They are judged by how well the boxes fit the labelled ones. Every box is evidence for that, where only a few readings
change with a setting, and it needs no recogniser.
"""

from __future__ import annotations

import itertools
from typing import Any, Sequence

import cv2
import numpy as np

from ppocr.inference.predictors import Detector, DetectorSettings
from ppocr.metrics.detection import iou
from ppocr.training.data.photo_scale import LARGEST_SIDE

from . import progress, scoring
from .photos import Photo

SIZE_STEP = 32
# In pixels of the detector's input. The published detectors find text of these heights best.
LOWEST_MEDIAN = 16
HIGHEST_MEDIAN = 40
LOWEST_TEXT = 12
SCALE_FACTORS = (1, 0.7, 1.2, 1.5)
THRESHES = (0.2, 0.3, 0.45)
BOX_THRESHES = (0.3, 0.45, 0.6, 0.75)
UNCLIP_RATIOS = tuple(tenths / 10 for tenths in range(10, 26))
LEAST_GAIN = 0.005  # among so many settings, one always leads by chance
PASSES = 3  # of `tune` over the photos


def scale_for(photos: Sequence[Photo]) -> float:
    """Small text is enlarged. Large text is shrunk, as far as the smaller texts allow."""
    heights = [min(cv2.minAreaRect(np.array(box.points, np.float32))[1]) for photo in photos for box in photo.texts]
    small, median = np.maximum(np.percentile(heights, [10, 50]), 1).tolist()
    if median < LOWEST_MEDIAN:
        return LOWEST_MEDIAN / median
    return min(max(HIGHEST_MEDIAN / median, LOWEST_TEXT / small), 1)


def sized_for(photos: Sequence[Photo], factor: float = 1) -> DetectorSettings:
    """The defaults, with the size limit that gives a typical photo `factor` times the scale that suits its text."""
    scale = scale_for(photos) * factor
    if scale == 1:
        return DetectorSettings()
    side = np.median([max(photo.size) if scale < 1 else min(photo.size) for photo in photos])
    limit = min(max(round(side * scale / SIZE_STEP), 2) * SIZE_STEP, LARGEST_SIDE)
    return DetectorSettings(limit_side_len=limit, limit_type="max" if scale < 1 else "min")


def tune(detector: Detector, photos: Sequence[Photo], sized_by: Sequence[Photo]) -> DetectorSettings:
    """Starts from the recipe's thresholds, and changes one group of settings after another."""
    best = sized_for(sized_by)._replace(**detector.own_thresholds)
    groups = [
        [{"unclip_ratio": ratio} for ratio in UNCLIP_RATIOS],
        [sized_for(sized_by, factor).size for factor in SCALE_FACTORS] + [DetectorSettings().size],
        [{"thresh": one, "box_thresh": other} for one, other in itertools.product(THRESHES, BOX_THRESHES)],
    ]
    for group in groups:
        candidates = list(dict.fromkeys([best, *(best._replace(**changes) for changes in group)]))
        by_photo = [
            [_overlap(photo, found) for found in detector.boxes_under(photo.pixels(), candidates)]
            for photo in progress.counting(photos)
        ]
        overlap, boxes = np.sum(by_photo, axis=0).T
        fits = overlap / np.maximum(boxes, 1)
        best = candidates[int(fits.argmax())] if fits.max() > fits[0] + LEAST_GAIN else best
    return best


def _overlap(photo: Photo, found: Sequence[Any]) -> tuple[float, float]:
    """The two terms of an F1 of boxes, in which a match counts by its IoU."""
    pairs, missed, false = scoring.match(photo, found)
    shared = sum(iou(photo.boxes[label].points, found[box]) for label, box in pairs)
    return shared, len(pairs) + (len(missed) + len(false)) / 2
