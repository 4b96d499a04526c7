"""Precision, recall and their harmonic mean for text detection, by the ICDAR 2015 rules."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Sequence

import numpy as np
from shapely.geometry import Polygon

_MIN_IOU = 0.5
# A predicted box with more of its area than this on one ignored region is not scored.
_MAX_IGNORED_SHARE = 0.5


class Matching(NamedTuple):
    """Indices into one image's boxes. Ignored and invalid boxes appear nowhere."""

    pairs: list[tuple[int, int]]  # (labelled, predicted)
    missed: list[int]
    false: list[int]


def _valid_shapes(outlines: Iterable[Any]) -> dict[int, Polygon]:
    arrays = enumerate(np.asarray(outline, np.float64) for outline in outlines)
    shapes = {index: Polygon(points) for index, points in arrays if len(points) > 2 and np.isfinite(points).all()}
    return {index: shape for index, shape in shapes.items() if shape.is_valid}


def _overlaps(labelled: dict[int, Polygon], predicted: dict[int, Polygon]) -> dict[tuple[int, int], float]:
    """Shared areas, in the order of the labels, of the pairs whose bounding boxes meet."""
    first = np.array([shape.bounds for shape in labelled.values()]).reshape(-1, 1, 4)
    second = np.array([shape.bounds for shape in predicted.values()]).reshape(1, -1, 4)
    meet = ((first[..., :2] < second[..., 2:]) & (second[..., :2] < first[..., 2:])).all(axis=2)
    label_ids = list(labelled)
    box_ids = list(predicted)
    near = [(label_ids[row], box_ids[column]) for row, column in np.argwhere(meet).tolist()]
    return {(label, box): labelled[label].intersection(predicted[box]).area for label, box in near}


def match_boxes(polys: Iterable[Any], ignore_tags: Sequence[bool], boxes: Iterable[Any]) -> Matching:
    """Gives each labelled polygon the first free predicted box that overlaps it enough."""
    labelled = _valid_shapes(polys)
    predicted = _valid_shapes(boxes)
    overlaps = _overlaps(labelled, predicted)
    missed = {label for label in labelled if not ignore_tags[label]}
    false = set(predicted) - {
        box
        for (label, box), shared in overlaps.items()
        if ignore_tags[label] and shared / predicted[box].area > _MAX_IGNORED_SHARE
    }
    pairs = []
    for (label, box), shared in overlaps.items():
        if (
            label in missed
            and box in false
            and shared / (labelled[label].area + predicted[box].area - shared) > _MIN_IOU
        ):
            pairs.append((label, box))
            missed.remove(label)
            false.remove(box)
    return Matching(pairs, sorted(missed), sorted(false))


def iou(first: Any, second: Any) -> float:
    """The intersection over union of two valid polygons."""
    one = Polygon(first)
    other = Polygon(second)
    return float(one.intersection(other).area / one.union(other).area)


class DetMetric:
    """Each call takes the post-process's boxes and the batch (image, shape, polys, ignore_tags)."""

    def __init__(self, main_indicator: str = "hmean") -> None:
        self.main_indicator = main_indicator
        self.reset()

    def __call__(self, preds: Sequence[dict[str, Any]], batch: Sequence[Any]) -> None:
        for prediction, polys, ignore_tags in zip(preds, batch[2], batch[3]):
            matching = match_boxes(polys, ignore_tags, prediction["points"])
            self.found += len(matching.pairs)
            self.missed += len(matching.missed)
            self.false += len(matching.false)

    def get_metric(self) -> dict[str, float]:
        """The figures since the last reset. Resets."""
        precision = self.found / max(self.found + self.false, 1)
        recall = self.found / max(self.found + self.missed, 1)
        hmean = 2 * precision * recall / (precision + recall) if self.found else 0.0
        self.reset()
        return {"precision": precision, "recall": recall, "hmean": hmean}

    def reset(self) -> None:
        self.found = self.missed = self.false = 0
