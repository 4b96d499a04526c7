"""Gathers what a model gets wrong during an evaluation: the worst samples, and counts of the rest."""

from __future__ import annotations

import heapq
from collections import Counter
from dataclasses import dataclass
from typing import Any, Iterator

from rapidfuzz.distance import Levenshtein

from ppocr.metrics.detection import match_boxes
from ppocr.training.compat.families import Feed
from ppocr.training.data.loading.batches import Batch

WORST_LINES = 200
WORST_PAGES = 60


@dataclass
class WrongText:
    source: str  # the label file and line
    label: str
    prediction: str
    confidence: float


@dataclass
class WrongBoxes:
    source: str
    found: list[Any]
    missed: list[Any]
    false: list[Any]
    ignored: list[Any]


class Mistakes:
    def __init__(self, task: str, metric: Any) -> None:
        self.task = task
        self.member: str | None = getattr(metric, "key", None)  # of a distillation model
        self.seen = self.wrong = 0
        # (labelled, predicted) characters or classes. An empty one was dropped or added.
        self.confusions: Counter[tuple[str, str]] = Counter()
        self.occurrences: Counter[str] = Counter()
        self.boxes: Counter[str] = Counter()
        self._metric = getattr(metric, "base_metric", metric)
        self._heap: list[tuple[tuple[float, ...], int, Any]] = []

    @property
    def worst(self) -> list[Any]:
        return [sample for _, _, sample in sorted(self._heap, reverse=True)]

    def observe(self, batch: Batch, feeds: list[Feed]) -> None:
        samples = [sample for feed in feeds for sample in self._samples_in(feed)]
        note = {"det": self._note_boxes, "cls": self._note_class}.get(self.task, self._note_text)
        for index, sample in enumerate(samples):
            self.seen += 1
            # The rotation task makes several samples of each image.
            note(batch.sources[index * len(batch) // len(samples)], sample)

    def _samples_in(self, feed: Feed) -> Iterator[tuple[Any, ...]]:
        results, fields = feed
        if isinstance(results, dict):
            self.member = self.member if self.member in results else next(iter(results))
            results = results[self.member]
        return zip(results, fields[2], fields[3]) if self.task == "det" else zip(*results)

    def _note_text(self, source: str, sample: tuple[Any, ...]) -> None:
        (prediction, confidence), (label, _) = sample
        wanted = self._metric.comparable(label)
        read = self._metric.comparable(prediction)
        self.occurrences.update(wanted)
        if wanted == read:
            return
        for edit in Levenshtein.editops(wanted, read):
            before = "" if edit.tag == "insert" else wanted[edit.src_pos]
            self.confusions[before, "" if edit.tag == "delete" else read[edit.dest_pos]] += 1
        severity = Levenshtein.normalized_distance(wanted, read), float(confidence)
        self._keep(severity, WrongText(source, label, prediction, float(confidence)), WORST_LINES)

    def _note_class(self, source: str, sample: tuple[Any, ...]) -> None:
        (prediction, confidence), (label, _) = sample
        self.occurrences[str(label)] += 1
        if prediction != label:
            self.confusions[str(label), str(prediction)] += 1
            wrong = WrongText(source, str(label), str(prediction), float(confidence))
            self._keep((wrong.confidence,), wrong, WORST_LINES)

    def _note_boxes(self, source: str, sample: tuple[Any, ...]) -> None:
        prediction, polys, ignore_tags = sample
        boxes = prediction["points"]
        pairs, missed, false = match_boxes(polys, ignore_tags, boxes)
        self.boxes.update(found=len(pairs), missed=len(missed), false=len(false))
        if missed or false:
            wrong = WrongBoxes(
                source,
                found=[boxes[box] for _, box in pairs],
                missed=[polys[label] for label in missed],
                false=[boxes[box] for box in false],
                ignored=[poly for poly, is_ignored in zip(polys, ignore_tags) if is_ignored],
            )
            self._keep((len(missed) + len(false),), wrong, WORST_PAGES)

    def _keep(self, severity: tuple[float, ...], sample: Any, limit: int) -> None:
        self.wrong += 1
        push = heapq.heappush if len(self._heap) < limit else heapq.heappushpop
        push(self._heap, (severity, -self.wrong, sample))
