"""Explains a score: what changed, and which model made each error."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ppocr.inference.reader import Reader

from .scoring import Judged, Line, Verdict, is_loosely_equal

CUT_OFFS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
_SOURCES = {
    Verdict.CASE_OR_SPACES: "following the labels' case and spaces",
    Verdict.MISREAD: "reading characters better",
}


class Change(NamedTuple):
    before: Line
    after: Line


class Blamed(NamedTuple):
    model: str
    error: str
    line: Line


class CutOff(NamedTuple):
    confidence: float
    right_kept: int
    wrong_kept: int
    right_rejected: int
    wrong_rejected: int


def changes(before: Judged, after: Judged) -> tuple[list[Change], list[Change]]:
    """The labelled texts that became right, and those that became wrong."""
    earlier = {id(label): line for lines in before for line in lines for label in line.labels}
    pairs = [
        Change(earlier[id(label)], line)
        for lines in after
        for line in lines
        for label in line.labels
        if id(label) in earlier
    ]
    fixed = [pair for pair in pairs if pair.before.verdict is not Verdict.RIGHT and pair.after.verdict is Verdict.RIGHT]
    worse = [pair for pair in pairs if pair.before.verdict is Verdict.RIGHT and pair.after.verdict is not Verdict.RIGHT]
    return fixed, worse


def source_of_gain(before: Judged, after: Judged) -> str:
    fixed, worse = changes(before, after)
    net = Counter(_SOURCES.get(change.before.verdict, "better boxes") for change in fixed)
    net.subtract(_SOURCES.get(change.after.verdict, "better boxes") for change in worse)
    false = [sum(line.verdict is Verdict.FALSE for lines in each for line in lines) for each in (before, after)]
    sources = ", ".join(f"{count:+,} from {source}" for source, count in net.most_common() if count)
    return (
        f"{len(fixed):,} texts became right and {len(worse):,} wrong{f': on balance {sources}' if sources else ''}. "
        f"Boxes on no label went from {false[0]:,} to {false[1]:,}."
    )


def blame(judged: Judged, reader: Reader) -> list[Blamed]:
    """Each error with the model that made it."""
    errors = []
    for lines in judged:
        misread = [line for line in lines if line.verdict is Verdict.MISREAD]
        for line in lines:
            if line.verdict not in (Verdict.RIGHT, Verdict.MISREAD):
                is_of_the_text = line.verdict is Verdict.CASE_OR_SPACES or line.photo.is_crop
                errors.append(Blamed("Recogniser" if is_of_the_text else "Detector", line.verdict.value, line))
        if not misread:
            continue
        pixels = misread[0].photo.pixels()
        for line, labelled in zip(misread, reader.read_boxes(pixels, [line.labels[0].points for line in misread])):
            label, _, edits = line.comparison
            is_garbled = 2 * edits > len(label) or len(label) < 4
            turned = reader.read_boxes(pixels, [line.readings[0].points] * is_garbled, is_other_way_up=True)
            if turned and is_loosely_equal(label, turned[0].text):
                errors.append(Blamed("Direction", "Read correctly the other way up", line))
            elif is_loosely_equal(label, labelled.text):
                errors.append(Blamed("Detector", "Misread in its box, and read correctly in the labelled box", line))
            else:
                errors.append(Blamed("Recogniser", "Misread in the labelled box too", line))
    return errors


def cut_offs(judged: Judged) -> list[CutOff]:
    right: list[float] = []
    wrong: list[float] = []
    for line in (line for lines in judged for line in lines):
        (right if line.verdict is Verdict.RIGHT else wrong).extend(reading.confidence for reading in line.readings)

    def at(limit: float) -> CutOff:
        right_kept, wrong_kept = (sum(confidence >= limit for confidence in each) for each in (right, wrong))
        return CutOff(limit, right_kept, wrong_kept, len(right) - right_kept, len(wrong) - wrong_kept)

    return list(map(at, CUT_OFFS))
