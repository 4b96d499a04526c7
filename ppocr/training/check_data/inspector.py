"""Decodes and measures images. The loader's workers run it, and so survive a decoder's crash."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, Iterator

import numpy as np

from ..causes import Cause
from ..data.labels.boxes import boxes_in
from ..data.labels.findings import Unusable
from ..data.labels.image_paths import locate_all
from ..data.loading import images
from ..data.loading.crop_shapes import CropJudge
from ..data.loading.ctc_lengths import CtcFields
from ..data.loading.datasets import Dataset
from ..data.loading.label_reader import LabelReader
from ..data.loading.readers import Loaded
from ..data.loading.sampling import Task
from ..data.profile.profile import measure
from .tracing import Trace

IMAGE_WIDTHS = "image_widths"
IMAGE_HEIGHTS = "image_heights"
BOX_COUNTS = "boxes_per_image"
BOX_LENGTHS = "box_long_sides"
BOX_HEIGHTS = "box_short_sides"
LABEL_LENGTHS = "label_lengths"
NEEDED_STEPS = "needed_steps"
CHARACTERS = "characters"
CLASSES = "classes"


@dataclass
class Measures:
    """Of one task's samples."""

    digests: np.ndarray  # of each image and of its label; 0 where there is none
    tallies: defaultdict[str, Counter[Any]]
    doubts: list[tuple[Cause, str, str]] = field(default_factory=list)  # cause, source, detail


class Inspector:
    def __init__(self, dataset: Dataset) -> None:
        """Keeps no more of the dataset than can be sent to a worker."""
        self._reader = dataset.reader
        self._section = dataset.section
        self._judge_crop = CropJudge(dataset.section)
        self._counts_characters = not dataset.audit.characters
        self._can_load = dataset.can_transform
        self._loads_all = dataset.can_transform and not dataset.is_audited
        self._tallies: defaultdict[str, Counter[Any]] = defaultdict(Counter)

    def __call__(self, task: Task) -> Loaded:
        self._tallies = defaultdict(Counter)
        measures = Measures(np.zeros((len(task.keys), 2), np.uint64), self._tallies)
        loaded = Loaded([measures])
        for index, key in enumerate(task.keys):
            try:
                pixels, label = self._read(replace(task, first_place=task.first_place + index, keys=[key]))
            except Unusable as problem:
                loaded.failures.append((problem.cause, self._reader.source(key), problem.detail))
                continue
            if label is not None:
                self._measure_label(label)
            if pixels is not None:
                measures.digests[index] = _digest(pixels.data, str(pixels.shape)), _digest(b"", label or "")
                doubts = self._measure_image(pixels, label)
                measures.doubts += [(cause, self._reader.source(key), detail) for cause, detail in doubts]
        return loaded

    def _read(self, task: Task) -> tuple[np.ndarray | None, str | None]:
        """The image and the label before any transform, where they are in a form known here."""
        if not isinstance(self._reader, LabelReader):
            trace = self._load(task)
            return decoded(trace.content, self._section.ignores_orientation), trace.first_label
        name, label = self._reader.table[task.keys[0]]
        pixels = [self._decode(path, task) for path in locate_all(self._section.data_dir, name)]
        if self._loads_all:
            self._load(task)
        return pixels[0], label

    def _decode(self, path: str, task: Task) -> np.ndarray | None:
        try:
            return images.decode(path, self._section.ignores_orientation)
        except images.ImageError as error:
            if not (isinstance(error, images.UnknownFormat) and self._can_load):
                raise Unusable(Cause.UNREADABLE_IMAGE, f"{path}: {error}") from error
        self._load(task)  # the recipe's own decoder may know the format
        return None

    def _load(self, task: Task) -> Trace:
        trace = Trace(self._reader, task)
        for cause, _, detail in trace.loaded.failures:
            raise Unusable(cause, detail)
        self._fit_time_steps(trace.loaded, task.time_steps)
        return trace

    def _fit_time_steps(self, loaded: Loaded, steps: int | None) -> None:
        """For labels that the audit has not read. Under a sampler, the steps vary from batch to batch."""
        ctc = CtcFields.of(self._section)
        if not (self._loads_all and ctc and steps) or "collate_fn" in self._section.loader:
            return
        needed = int(ctc.needed_steps(loaded.fields)[0])
        self._tallies[NEEDED_STEPS][needed] += 1
        if needed > steps and not self._section.sampler:
            raise Unusable(Cause.OVER_TIME_STEPS, f"it needs {needed} steps, the model has {steps}")

    def _measure_label(self, label: str) -> None:
        if self._section.text_encoder:
            self._tallies[LABEL_LENGTHS][len(label)] += 1
            if self._counts_characters:
                self._tallies[CHARACTERS].update(label)
        if self._section.has_classes:
            self._tallies[CLASSES][label] += 1

    def _measure_image(self, pixels: np.ndarray, label: str | None) -> Iterator[tuple[Cause, str]]:
        """Yields what is doubtful about it."""
        height, width = pixels.shape[:2]
        size = f"{width} x {height} pixels"
        self._tallies[IMAGE_WIDTHS][width] += 1
        self._tallies[IMAGE_HEIGHTS][height] += 1
        is_flat = np.array_equal(pixels[0, 1:], pixels[0, :-1]) and (pixels == pixels[0]).all()
        is_background = self._section.has_boxes and not boxes_in(label)  # a detector learns from empty pages too
        if is_flat and not is_background:
            yield Cause.BLANK_IMAGE, size
        elif self._section.text_encoder and (cause := self._judge_crop(width, height, label or "")):
            yield cause, size
        if self._section.has_boxes:
            measured = measure((width, height), boxes_in(label))
            self._tallies[BOX_COUNTS][len(measured.text_heights)] += 1
            self._tallies[BOX_LENGTHS].update(map(round, measured.text_lengths))
            self._tallies[BOX_HEIGHTS].update(map(round, measured.text_heights))
            if measured.outside:
                yield Cause.BOX_OUTSIDE, f"a box is at {measured.outside[0].points} in {size}"


def decoded(image: bytes | str | None, ignore_orientation: bool) -> np.ndarray | None:
    try:
        return images.decode(image, ignore_orientation) if image else None
    except images.ImageError:
        return None


def _digest(content: bytes | memoryview, text: str) -> int:
    digest = hashlib.sha256(content)
    digest.update(text.encode("utf-8", "backslashreplace"))
    return int.from_bytes(digest.digest()[:8], "little") | 1
