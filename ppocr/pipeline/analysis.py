"""Explains a pair's remaining errors, and finds the labels that are likely wrong."""

from __future__ import annotations

import enum
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from . import scoring
from .photos import Box, Photo
from .reading import Pair
from .scoring import Reading, Readings

MOST_LABELS_CHECKED = 2000
SURE = 0.8  # a recogniser that disagrees with a label below this confidence is more likely wrong itself
CUT_OFFS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)


class Fault(enum.Enum):
    """The step at fault, and what it did."""

    MISSED = "Detector", "No box matches a labelled text"
    FALSE = "Detector", "A box matches no label"
    BAD_BOX = "Detector", "Misread in the detector's box, and read correctly in the labelled box"
    DIRECTION = "Direction", "Read correctly the other way up"
    MISREAD = "Recogniser", "Misread in the labelled box too"


class Error(NamedTuple):
    fault: Fault
    photo: Photo
    label: Box | None
    reading: Reading | None


class CutOff(NamedTuple):
    confidence: float
    right_kept: int
    wrong_kept: int
    right_rejected: int
    wrong_rejected: int


def errors_in(photos: Sequence[Photo], readings: Readings, pair: Pair) -> Iterator[Error]:
    for photo, found in zip(photos, readings):
        pairs, missed, false = scoring.match(photo, [reading.points for reading in found])
        yield from (
            Error(Fault.MISREAD if photo.is_crop else Fault.MISSED, photo, photo.boxes[i], None) for i in missed
        )
        yield from (Error(Fault.FALSE, photo, None, found[index]) for index in false)
        misread = [
            (photo.boxes[label], found[box]) for label, box in pairs if photo.boxes[label].text != found[box].text
        ]
        pixels = photo.pixels() if misread else np.empty(0)
        for label, reading in misread:
            if pair.read_box(photo, pixels, reading.points, is_other_way_up=True).text == label.text:
                yield Error(Fault.DIRECTION, photo, label, reading)
            else:
                is_legible = pair.read_box(photo, pixels, label.points).text == label.text
                yield Error(Fault.BAD_BOX if is_legible else Fault.MISREAD, photo, label, reading)


def doubtful_labels(photos: Sequence[Photo], pair: Pair) -> list[Error]:
    """Those that the recogniser is sure say something else, the surest first."""
    doubts, checked = [], 0
    for photo in photos:
        if checked >= MOST_LABELS_CHECKED:
            break
        pixels = photo.pixels()
        for label in photo.texts:
            reading, checked = pair.read_box(photo, pixels, label.points), checked + 1
            if reading.text != label.text and reading.confidence >= SURE:
                doubts.append(Error(Fault.MISREAD, photo, label, reading))
    return sorted(doubts, key=lambda doubt: -doubt.reading.confidence if doubt.reading else 0)


def cut_offs(photos: Sequence[Photo], readings: Readings) -> list[CutOff]:
    right: list[float] = []
    wrong: list[float] = []
    for photo, found in zip(photos, readings):
        pairs, _, false = scoring.match(photo, [reading.points for reading in found])
        wrong += [found[index].confidence for index in false]
        for label, box in pairs:
            (right if photo.boxes[label].text == found[box].text else wrong).append(found[box].confidence)

    def at(limit: float) -> CutOff:
        kept = [sum(confidence >= limit for confidence in each) for each in (right, wrong)]
        return CutOff(limit, *kept, len(right) - kept[0], len(wrong) - kept[1])  # type: ignore[call-arg]

    return list(map(at, CUT_OFFS))
