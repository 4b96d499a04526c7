"""Accuracy of recognition and classification."""

from __future__ import annotations

import re
from typing import Any

from rapidfuzz.distance import Levenshtein

# PaddleOCR adds this to the sample count, so a perfect score reads 0.99999...; logs stay comparable with it.
_EPSILON = 1e-5


class ClsMetric:
    """Each call takes (predictions, labels) from the post-process and returns that batch's figures."""

    def __init__(self, main_indicator: str = "acc") -> None:
        self.main_indicator = main_indicator
        self.reset()

    def __call__(self, pred_label: Any, batch: Any = None) -> dict[str, float]:
        hits = [predicted[0] == label[0] for predicted, label in zip(*pred_label)]
        self.correct += sum(hits)
        self.count += len(hits)
        return {"acc": sum(hits) / (len(hits) + _EPSILON)}

    def get_metric(self) -> dict[str, float]:
        """The figures since the last reset. Resets."""
        figures = {"acc": self.correct / (self.count + _EPSILON)}
        self.reset()
        return figures

    def reset(self) -> None:
        self.correct = self.count = 0


class RecMetric:
    """Share of lines read exactly, and one minus the mean normalised edit distance."""

    def __init__(self, main_indicator: str = "acc", is_filter: bool = False, ignore_space: bool = True) -> None:
        self.main_indicator = main_indicator
        self.is_filter = is_filter
        self.ignore_space = ignore_space
        self.reset()

    def comparable(self, text: str) -> str:
        """The form in which a prediction and a label are compared."""
        if self.is_filter:
            return re.sub("[^0-9A-Za-z]", "", text).lower()
        return text.replace(" ", "") if self.ignore_space else text

    def __call__(self, pred_label: Any, batch: Any = None) -> dict[str, float]:
        distances = [
            Levenshtein.normalized_distance(self.comparable(predicted[0]), self.comparable(label[0]))
            for predicted, label in zip(*pred_label)
        ]
        self.distances += distances
        return _summarise(distances)

    def get_metric(self) -> dict[str, float]:
        """The figures since the last reset. Resets."""
        figures = _summarise(self.distances)
        self.reset()
        return figures

    def reset(self) -> None:
        self.distances: list[float] = []


def _summarise(distances: list[float]) -> dict[str, float]:
    count = len(distances) + _EPSILON
    return {"acc": distances.count(0) / count, "norm_edit_dis": 1 - sum(distances) / count}
