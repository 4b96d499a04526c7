"""Reports the images that recur within a section, and the evaluation images that have a copy in training."""

from __future__ import annotations

import numpy as np

from ..causes import Cause
from ..data.loading.datasets import Dataset, LabelDataset
from ..data.profile.profile import THOROUGH, DataProfile
from .inspection import Inspection


def find_duplicates(inspections: list[Inspection]) -> None:
    """The first inspection is of the training data."""
    for inspection in inspections:
        for place, twin in _twins(inspection, inspection):
            cause = Cause.REPEATED if inspection.digests[place, 1] == inspection.digests[twin, 1] else Cause.RELABELLED
            _note(cause, inspection, place, inspection, twin)
    for inspection in inspections[1:]:
        twins = dict(_twins(inspection, inspections[0]).tolist())
        for place, twin in sorted({**_edited_copies(inspection.dataset, inspections[0].dataset), **twins}.items()):
            _note(Cause.LEAKED, inspection, place, inspections[0], twin)


def _edited_copies(evaluation: Dataset, train: Dataset) -> dict[int, int]:
    if not (isinstance(evaluation, LabelDataset) and isinstance(train, LabelDataset)):
        return {}
    checked = DataProfile(evaluation.audit.labels).copies_in(DataProfile(train.audit.labels), THOROUGH)
    return {row: twin for row, twin in checked.items() if twin is not None}


def _twins(inspection: Inspection, other: Inspection) -> np.ndarray:
    """Pairs of a place in `inspection` and the first place of the same image in `other`."""
    images = inspection.digests[:, 0]
    known, firsts = np.unique(other.digests[:, 0], return_index=True)
    places = np.flatnonzero((images != 0) & np.isin(images, known))
    pairs = np.stack([places, firsts[np.searchsorted(known, images[places])]], axis=1)
    return pairs[pairs[:, 0] != pairs[:, 1]] if inspection is other else pairs


def _note(cause: Cause, inspection: Inspection, place: int, other: Inspection, twin: int) -> None:
    detail = f"same image as {other.source(twin)}"
    if cause != Cause.REPEATED and isinstance(other.dataset, LabelDataset) and not other.dataset.section.has_boxes:
        detail += f", labelled {other.dataset.table[twin][1]!r}"
    inspection.duplicates.add(cause, inspection.source(place), detail)
