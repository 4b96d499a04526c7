"""Reads the texts in a photo, step for step as the `paddleocr` pipeline does."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Sequence

import numpy as np

from . import crops
from .predictors import Classifier, Detector, DetectorSettings, Recogniser

LEAST_CONFIDENCE = 0.001  # a box in which nothing is read has a confidence of 0, and is no text


class Reading(NamedTuple):
    points: list[list[float]]
    text: str
    confidence: float


@dataclass(frozen=True)
class Reader:
    detector: Detector | None  # without one, each image is one line
    recogniser: Recogniser
    classifier: Classifier | None = None
    settings: DetectorSettings = DetectorSettings()
    score_thresh: float = LEAST_CONFIDENCE
    batch_size: int = 1

    def read(self, pixels: np.ndarray) -> list[Reading]:
        height, width = pixels.shape[:2]
        whole = [[0, 0], [width, 0], [width, height], [0, height]]
        outlines = self.detector.boxes(pixels, self.settings) if self.detector else [whole]
        return [reading for reading in self.read_boxes(pixels, outlines) if reading.confidence >= self.score_thresh]

    def read_boxes(self, pixels: np.ndarray, outlines: Sequence[Any], is_other_way_up: bool = False) -> list[Reading]:
        lines = self.lines_in(pixels, outlines, is_other_way_up)
        return [Reading(points, *read) for points, read in zip(outlines, self.recogniser.read(lines, self.batch_size))]

    def lines_in(self, pixels: np.ndarray, outlines: Sequence[Any], is_other_way_up: bool = False) -> list[np.ndarray]:
        """As the recogniser gets them."""
        lines = [crops.cut(pixels, points) if self.detector else pixels for points in outlines]
        upside_down = self.classifier.are_upside_down(lines) if self.classifier else [False] * len(lines)
        return [crops.turned(line) if turn != is_other_way_up else line for line, turn in zip(lines, upside_down)]
