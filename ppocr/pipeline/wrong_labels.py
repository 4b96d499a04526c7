"""Finds the labels that are likely wrong, by the probability that the recogniser gives each.

A reading's confidence is a mean over its characters, so it hides a doubt about the one character that differs.
"""

from __future__ import annotations

import unicodedata
from collections import Counter
from typing import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from ppocr.inference.reader import Reader
from ppocr.training.text.bidi_order import to_display
from ppocr.training.text.normal_form import normalize

from .scoring import Judged, Line, Verdict

MOST_FOR_LABEL = 1e-3
LEAST_FOR_READING = 0.5
CONVENTION = 3  # a difference that occurs this often is a habit of the labels or of the model, and no slip
_LOOK_ALIKES = str.maketrans("oil|!sbz", "01111582")


def find(judged: Judged, reader: Reader) -> list[Line]:
    """The surest first. The reader must not have trained on these photos, or it would repeat their mistakes."""
    classes = list(map(_skeleton, reader.recogniser.characters))
    doubts = []
    for lines in judged:
        misread = [line for line in lines if line.verdict is Verdict.MISREAD and _differences(line)]
        pixels = misread[0].photo.pixels() if misread else np.empty(0)
        for line in misread:
            crops = reader.lines_in(pixels, [line.labels[0].points, line.readings[0].points])
            outputs = list(map(reader.recogniser.output_for, crops))
            label, reading = ([probability(each, classes, text) for each in outputs] for text in _skeletons(line))
            if max(label) < MOST_FOR_LABEL and min(reading) > LEAST_FOR_READING:
                doubts.append((max(label), line))
    counts = Counter(difference for _, line in doubts for difference in _differences(line))
    ranked = [line for _, line in sorted(doubts, key=lambda doubt: doubt[0])]
    return [line for line in ranked if any(counts[difference] < CONVENTION for difference in _differences(line))]


def probability(output: np.ndarray, classes: Sequence[str], text: str) -> float:
    """CTC's forward algorithm. Classes may share a character, and those that have none count as the blank."""
    states = ["", *(each for character in text for each in (character, ""))]
    names = np.array(classes[: output.shape[1]])
    by_name = {name: output[:, names == name].sum(axis=1, dtype=np.float64) for name in set(states)}
    may_skip = np.array([index > 1 and name != states[index - 2] for index, name in enumerate(states)])
    paths = np.zeros(len(states) + 2)  # with two places before the first state
    paths[2] = 1
    for step in np.column_stack([by_name[name] for name in states]):
        paths[2:] = (paths[2:] + paths[1:-1] + paths[:-2] * may_skip) * step
    return float(paths[-2:].sum())


def _skeleton(text: str) -> str:
    """Without case, spaces, punctuation and the differences between look-alikes."""
    plain = normalize(unicodedata.normalize("NFKC", text), ignore_case=True, ignore_spaces=True)
    return "".join(each for each in plain.translate(_LOOK_ALIKES) if unicodedata.category(each)[0] in "LMN")


def _skeletons(line: Line) -> list[str]:
    """Of the label and the reading, in the order of the time steps."""
    return [_skeleton(to_display(text)) for text in line.comparison[:2]]


def _differences(line: Line) -> set[tuple[str, str]]:
    label, reading = _skeletons(line)
    edits = (edit for edit in Levenshtein.opcodes(label, reading) if edit.tag != "equal")
    return {(label[edit.src_start : edit.src_end], reading[edit.dest_start : edit.dest_end]) for edit in edits}
