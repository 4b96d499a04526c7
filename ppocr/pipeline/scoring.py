"""Scores a pair end to end: a text counts when its box matches and it is read exactly."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from ppocr.metrics.detection import Matching, match_boxes

from .photos import Photo

FIGURES = ("precision", "recall", "f1")
RESAMPLINGS = 2000
# One photo that is right and one that is wrong, so that a few right ones do not give an interval of no width.
_IMAGINED = np.array([[1, 1, 1], [0, 1, 1]])


class Reading(NamedTuple):
    points: list[list[float]]
    text: str
    confidence: float


Readings = Sequence[Sequence[Reading]]  # of each photo


def match(photo: Photo, outlines: Sequence[Any]) -> Matching:
    return match_boxes([box.points for box in photo.boxes], [box.is_ignored for box in photo.boxes], outlines)


def count(photo: Photo, readings: Sequence[Reading]) -> tuple[int, int, int]:
    """The texts that are right, those that were read, and those that are labelled."""
    pairs, missed, false = match(photo, [reading.points for reading in readings])
    right = sum(photo.boxes[label].text == readings[found].text for label, found in pairs)
    return right, len(pairs) + len(false), len(pairs) + len(missed)


def counts_of(photos: Sequence[Photo], readings: Readings) -> np.ndarray:
    return np.array([count(photo, found) for photo, found in zip(photos, readings)])


def _figures(totals: np.ndarray) -> np.ndarray:
    right, read, labelled = totals.T
    return np.array([right, right, 2 * right]) / np.maximum([read, labelled, read + labelled], 1)


def f1_of(counts: Any) -> float:
    return float(_figures(np.sum(counts, axis=0))[-1])


def _resampled(counts: np.ndarray, imagined: np.ndarray) -> np.ndarray:
    """Photos are drawn whole, since the texts of one photo tend to be right or wrong together."""
    counts = np.concatenate([counts, imagined])
    draws = np.random.RandomState(0).multinomial(len(counts), np.full(len(counts), 1 / len(counts)), RESAMPLINGS)
    return _figures(draws @ counts)


def _interval(values: np.ndarray, estimate: float) -> list[float]:
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return [min(low, estimate), max(high, estimate)]


def score(photos: Sequence[Photo], readings: Readings) -> dict[str, Any]:
    """Precision, recall and F1, each with its 95% interval, and the counts behind them."""
    counts = counts_of(photos, readings)
    totals = counts.sum(axis=0)
    figures = dict(zip(FIGURES, _figures(totals).tolist()))
    resampled = zip(FIGURES, _resampled(counts, _IMAGINED))
    intervals = {f"{name}_interval": _interval(values, figures[name]) for name, values in resampled}
    return {**figures, **intervals, **dict(zip(("correct", "predicted", "labelled"), totals.tolist()))}


def _gains(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """In F1. Both are scored on the same draws, and each gets one of the imagined photos right."""
    return _resampled(after, _IMAGINED[::-1])[-1] - _resampled(before, _IMAGINED)[-1]


def gain_interval(photos: Sequence[Photo], before: Readings, after: Readings) -> list[float]:
    first, second = counts_of(photos, before), counts_of(photos, after)
    return _interval(_gains(first, second), f1_of(second) - f1_of(first))


def is_surely_better(counts: np.ndarray, than: np.ndarray) -> bool:
    return bool(np.percentile(_gains(than, counts), 5) > 0)


def describe(figures: dict[str, Any]) -> str:
    def figure(name: str) -> str:
        return "{:.3f} ({:.2f} to {:.2f})".format(figures[name], *figures[f"{name}_interval"])

    return f"F1 {figure('f1')}, precision {figure('precision')}, recall {figure('recall')}"
