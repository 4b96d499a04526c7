"""Finds images with the same pixels, within a section and across the two."""

from __future__ import annotations

import numpy as np

from ..causes import Cause
from ..data.loading.datasets import LabelDataset
from .survey import Survey

REMEDIES = {
    Cause.REPEATED: "Each counts as a sample of its own.",
    Cause.RELABELLED: "One of the two labels is likely wrong.",
    Cause.LEAKED: "The metric will be better than on new images; keep the two sets apart.",
}


def find_duplicates(surveys: list[Survey]) -> None:
    """The first survey is of the training data."""
    for survey in surveys:
        for place, twin in _twins(survey, survey):
            cause = Cause.REPEATED if survey.digests[place, 1] == survey.digests[twin, 1] else Cause.RELABELLED
            _note(cause, survey, place, survey, twin)
    for survey in surveys[1:]:
        for place, twin in _twins(survey, surveys[0]):
            _note(Cause.LEAKED, survey, place, surveys[0], twin)


def _twins(survey: Survey, other: Survey) -> np.ndarray:
    """Pairs of a place in `survey` and the first place of the same image in `other`."""
    images = survey.digests[:, 0]
    known, firsts = np.unique(other.digests[:, 0], return_index=True)
    places = np.flatnonzero((images != 0) & np.isin(images, known))
    pairs = np.stack([places, firsts[np.searchsorted(known, images[places])]], axis=1)
    return pairs[pairs[:, 0] != pairs[:, 1]] if survey is other else pairs


def _note(cause: Cause, survey: Survey, place: int, other: Survey, twin: int) -> None:
    detail = f"same image as {other.source(twin)}"
    if cause != Cause.REPEATED and isinstance(other.dataset, LabelDataset) and not other.dataset.section.has_boxes:
        detail += f", labelled {other.dataset.table[twin][1]!r}"
    survey.duplicates.add(cause, survey.source(place), detail)
    survey.duplicates[cause].remedy = REMEDIES[cause]
