"""Scores readings end to end: a text counts when its box matches and it is read exactly."""

from __future__ import annotations

import enum
import math
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np
from shapely.geometry import MultiPoint

from ppocr.inference.reader import Reading
from ppocr.metrics.detection import Matching, match_boxes
from ppocr.training.data.labels.boxes import Box
from ppocr.training.text.bidi_order import RIGHT_TO_LEFT
from ppocr.training.text.normal_form import Comparison, character_error_rate, compare

from .photos import Photo


class Verdict(enum.Enum):
    RIGHT = "Read exactly"
    CASE_OR_SPACES = "Only the case or the spaces differ"
    MISREAD = "Other characters are read"
    SPLIT = "One label is split into several boxes"
    MERGED = "Several labels are merged into one box"
    MISPLACED = "A box overlaps its label by half or less"
    MISSED = "No box is on a labelled text"
    FALSE = "A box is on no label"


class Line(NamedTuple):
    """The labels and the readings at one place in a photo."""

    verdict: Verdict
    photo: Photo
    labels: list[Box]
    readings: list[Reading]

    @property
    def comparison(self) -> Comparison:
        return compare(_joined(self.labels), _joined(self.readings))


Judged = Sequence[Sequence[Line]]  # the lines of each photo


def _joined(boxes: Sequence[Any]) -> str:
    ordered = sorted(boxes, key=lambda box: min(x for x, _ in box.points))
    is_right_to_left = any(RIGHT_TO_LEFT.search(box.text) for box in boxes)
    return " ".join(box.text for box in (ordered[::-1] if is_right_to_left else ordered))


def match(photo: Photo, outlines: Sequence[Any]) -> Matching:
    """A box that has no text counts neither for nor against."""
    return match_boxes([box.points for box in photo.boxes], [box.text is None for box in photo.boxes], outlines)


def judge(photo: Photo, readings: Sequence[Reading]) -> list[Line]:
    pairs, missed, false = match(photo, [reading.points for reading in readings])
    lines = []
    for label, reading in ((photo.boxes[label], readings[found]) for label, found in pairs):
        if compare(str(label.text), reading.text).is_exact:
            verdict = Verdict.RIGHT
        else:
            verdict = Verdict.CASE_OR_SPACES if is_loosely_equal(str(label.text), reading.text) else Verdict.MISREAD
        lines.append(Line(verdict, photo, [label], [reading]))
    unmatched = _overlapping([photo.boxes[index] for index in missed], [readings[index] for index in false])
    return lines + [Line(_unmatched_verdict(labels, found), photo, labels, found) for labels, found in unmatched]


def is_loosely_equal(label: str, reading: str) -> bool:
    return compare(label, reading, ignore_case=True, ignore_spaces=True).is_exact


def _overlapping(labels: list[Box], readings: list[Reading]) -> Iterator[tuple[list[Box], list[Reading]]]:
    """Groups a label and a reading if more than half of either lies in the other."""
    shapes = [MultiPoint(each.points).convex_hull for boxes in (labels, readings) for each in boxes]
    groups = list(range(len(shapes)))
    for label, one in enumerate(shapes[: len(labels)]):
        for reading, other in enumerate(shapes[len(labels) :], len(labels)):
            if one.intersects(other) and 2 * one.intersection(other).area > min(one.area, other.area):
                groups = [groups[label] if group == groups[reading] else group for group in groups]
    for wanted in dict.fromkeys(groups):
        yield (
            [label for label, group in zip(labels, groups) if group == wanted],
            [reading for reading, group in zip(readings, groups[len(labels) :]) if group == wanted],
        )


def _unmatched_verdict(labels: list[Box], readings: list[Reading]) -> Verdict:
    if not (labels and readings):
        return Verdict.MISSED if labels else Verdict.FALSE
    if len(labels) == len(readings):
        return Verdict.MISPLACED
    return Verdict.SPLIT if len(readings) > len(labels) else Verdict.MERGED


def counts_of(judged: Judged, accepted: Sequence[Verdict] = (Verdict.RIGHT,)) -> np.ndarray:
    """For each photo: the texts that are right, those that were read, and those that are labelled."""

    def count(lines: Sequence[Line]) -> list[int]:
        right = sum(line.verdict in accepted for line in lines)
        return [right, sum(len(line.readings) for line in lines), sum(len(line.labels) for line in lines)]

    return np.array(list(map(count, judged)))


def _fractions(counts: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each figure's numerator and denominator, by photo."""
    right, read, labelled = counts.T
    return {"precision": (right, read), "recall": (right, labelled), "f1": (right, (read + labelled) / 2)}


def _estimate(right: np.ndarray, texts: np.ndarray) -> tuple[float, np.ndarray]:
    """The ratio, and how far each photo pulls it."""
    total = max(texts.sum(), 0.5)
    ratio = right.sum() / total
    return float(ratio), (right - ratio * texts) / total


def f1_of(judged: Judged, accepted: Sequence[Verdict] = (Verdict.RIGHT,)) -> float:
    return _estimate(*_fractions(counts_of(judged, accepted))["f1"])[0]


def _variance(pulls: np.ndarray) -> float:
    """Photos count whole, since the texts of one photo tend to be right or wrong together."""
    return float(np.sum(pulls**2)) * len(pulls) / max(len(pulls) - 1, 1)


def _students_t(photos: int) -> float:
    """The 97.5% point, within 2%."""
    return float(np.polyval([3, 2.55, 2.82, 2.37, 1.96], 1 / max(photos - 1, 1)))


def _interval(right: np.ndarray, texts: np.ndarray) -> list[float]:
    """Wilson's 95% interval, for as many independent texts as would vary as much as these photos do."""
    ratio, pulls = _estimate(right, texts)
    size = max(texts.sum(), 1)
    if len(texts) == 1:
        size = 1  # nothing shows how much photos differ
    elif _variance(pulls) > 1e-12:
        size = min(size, ratio * (1 - ratio) / _variance(pulls))
    spread = (_students_t(len(texts)) if size > 1 else 1.96) ** 2 / max(size, 1)
    middle = (ratio + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * ratio * (1 - ratio) + spread**2 / 4) / (1 + spread)
    return [min(max(middle - margin, 0.0), ratio), max(min(middle + margin, 1.0), ratio)]


def score(judged: Judged) -> dict[str, Any]:
    """Precision, recall and F1 with their 95% intervals, the counts behind them, and two more forgiving figures."""
    counts = counts_of(judged)
    fractions = _fractions(counts)
    return {
        **{name: _estimate(*fraction)[0] for name, fraction in fractions.items()},
        **{f"{name}_interval": _interval(*fraction) for name, fraction in fractions.items()},
        **dict(zip(("correct", "predicted", "labelled"), counts.sum(axis=0).tolist())),
        "f1_ignoring_case_and_spaces": f1_of(judged, (Verdict.RIGHT, Verdict.CASE_OR_SPACES)),
        "cer": character_error_rate(line.comparison for lines in judged for line in lines),
    }


def gain_in_f1(before: Judged, after: Judged) -> tuple[float, float]:
    """On the same photos, with its standard error."""
    (old_right, old_texts), (new_right, new_texts) = (_fractions(counts_of(each))["f1"] for each in (before, after))
    old, old_pulls = _estimate(old_right, old_texts)
    new, new_pulls = _estimate(new_right, new_texts)
    # A few photos can agree by chance, so it is at least what a coin would give for each text that changed.
    changed = np.abs(new_right - old_right).sum() + 1
    return new - old, math.sqrt(max(_variance(new_pulls - old_pulls), changed / max(new_texts.sum(), 1) ** 2))


def gain_interval(before: Judged, after: Judged) -> list[float]:
    gain, error = gain_in_f1(before, after)
    margin = _students_t(len(before)) * error
    return [max(gain - margin, 0 - f1_of(before)), min(gain + margin, 1 - f1_of(before))]


def with_interval(figures: dict[str, Any], name: str) -> str:
    return "{:.3f} ({:.2f} to {:.2f})".format(figures[name], *figures[f"{name}_interval"])


def describe(figures: dict[str, Any]) -> str:
    return (
        f"F1 {with_interval(figures, 'f1')}, precision {figures['precision']:.3f}, recall {figures['recall']:.3f}, "
        f"CER {figures['cer']:.3f}, F1 ignoring case and spaces {figures['f1_ignoring_case_and_spaces']:.3f}"
    )
