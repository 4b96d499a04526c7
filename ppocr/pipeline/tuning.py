"""Tunes the detector's settings for the end-to-end score, one group of settings after another."""

from __future__ import annotations

import itertools
import logging
from typing import Any, Sequence

import numpy as np

from ppocr.metrics.detection import iou

from . import scoring
from .photos import Photo
from .reading import Detector, Pair
from .settings import Settings

logger = logging.getLogger("ppocr")

SCALE_FACTORS = (1, 0.7, 1.2, 1.5)
THRESHES, BOX_THRESHES, UNCLIP_RATIOS = (0.2, 0.3, 0.45), (0.3, 0.45, 0.6, 0.75), (1.2, 1.5, 1.8, 2.2)
FITTED_RATIOS = tuple(tenths / 10 for tenths in range(10, 26))


def tune(pair: Pair, photos: Sequence[Photo], start: Settings, scale: float) -> Settings:
    """`scale` is the one that suits the heights of the texts."""
    if pair.detector is None:
        return start
    logger.info("Tuning the detector's size and thresholds on %d photos.", len(photos))
    best = fit_to_labels(pair.detector, photos, start)
    sizes = [best.at_scale(scale * factor, photos) for factor in SCALE_FACTORS]
    best = _best_of([best, start, *sizes], pair, photos)
    both = [best._replace(thresh=one, box_thresh=other) for one, other in itertools.product(THRESHES, BOX_THRESHES)]
    best = _best_of([best, *both], pair, photos)
    return _best_of([best, *(best._replace(unclip_ratio=ratio) for ratio in UNCLIP_RATIOS)], pair, photos)


def fit_to_labels(detector: Detector, photos: Sequence[Photo], start: Settings) -> Settings:
    """The detector's own thresholds, and the unclip ratio whose boxes are nearest to the labelled ones.

    Every box is evidence for that, where only a few readings change with the ratio.
    """
    own = start._replace(**detector.own_thresholds)  # type: ignore[arg-type]
    candidates = [own, *(own._replace(unclip_ratio=ratio) for ratio in FITTED_RATIOS)]
    overlaps = [[_overlap(photo, found) for found in detector.boxes(photo.pixels(), candidates)] for photo in photos]
    return candidates[int(np.argmax(np.sum(overlaps, axis=0)))]


def _overlap(photo: Photo, found: Sequence[Any]) -> float:
    return sum(iou(photo.boxes[label].points, found[box]) for label, box in scoring.match(photo, found).pairs)


def _best_of(candidates: list[Settings], pair: Pair, photos: Sequence[Photo]) -> Settings:
    """The first stays unless the best beats it by more than noise: among so many, one always leads by chance."""
    candidates = list(dict.fromkeys(candidates))
    by_photo = [[scoring.count(photo, readings) for readings in pair.read_under(photo, candidates)] for photo in photos]
    counts = np.swapaxes(by_photo, 0, 1)
    best = int(np.argmax([scoring.f1_of(each) for each in counts]))
    return candidates[best if scoring.is_surely_better(counts[best], counts[0]) else 0]
