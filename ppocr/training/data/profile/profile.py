"""What is known of a `LabelSet` beyond its labels: the sizes of its images and texts, and which images are copies."""

from __future__ import annotations

import contextlib
import functools
import itertools
import random
from collections import Counter
from typing import Iterable, NamedTuple

import cv2
import numpy as np

from ...runtime.downloads import is_url
from ..labels.box_geometry import is_outside
from ..labels.boxes import Box, boxes_in
from ..labels.label_set import LabelledImage, LabelSet
from ..loading import images
from .duplicates import Image, find_copies

MEASURED_IMAGES = 200
SEARCHED_CROPS = 200_000


class Effort(NamedTuple):
    """How far the search for one set's images in another goes."""

    crops: int  # that are looked for
    photos: int
    candidates: int  # for each of them
    searched_photos: int  # whose labels are read for candidates


QUICK = Effort(crops=200, photos=24, candidates=8, searched_photos=2000)
THOROUGH = Effort(crops=20_000, photos=2000, candidates=200, searched_photos=100_000)


class Measured(NamedTuple):
    """One image's sizes, in pixels. Ignored boxes are left out."""

    size: tuple[int, int]  # width and height
    text_lengths: list[float]  # the long side of each box
    text_heights: list[float]  # and its short side
    outside: list[Box]


def measure(size: tuple[int, int], boxes: Iterable[Box]) -> Measured:
    texts = [box for box in boxes if not box.is_ignored]
    sides = [cv2.minAreaRect(np.array(box.points, np.float32))[1] for box in texts]
    outside = [box for box in texts if is_outside(box.points, size)]
    return Measured(size, [max(pair) for pair in sides], [min(pair) for pair in sides], outside)


class DataProfile:
    """Each figure is worked out once, when it is first asked for."""

    def __init__(self, labels: LabelSet) -> None:
        self.labels = labels

    def drawn(self, count: int) -> list[int]:
        """Some rows, the same each time. Even steps could fall in with a pattern in the file."""
        return sorted(random.Random(0).sample(range(len(self.labels)), min(count, len(self.labels))))

    @functools.cached_property
    def measured(self) -> dict[int, Measured]:
        """Of up to `MEASURED_IMAGES` rows, from their files' headers. Nothing is downloaded for it."""
        found = {}
        for row in self.drawn(MEASURED_IMAGES):
            sample = self.labels[row]
            with contextlib.suppress(images.ImageError):
                if not is_url(sample.image):
                    found[row] = measure(images.size_of(sample.image), sample.boxes)
        return found

    def copies_in(self, other: DataProfile, effort: Effort = QUICK) -> dict[int, int | None]:
        """For each row that was looked for, the row of a copy in `other` if it has one.

        Only images with the same file name or much the same texts are decoded.
        """
        rows = self.drawn(effort.photos if self.labels.has_boxes else effort.crops)
        candidates = other._rows_like(self, rows, effort)
        theirs = sorted(set(itertools.chain.from_iterable(candidates)))
        ours = [row for row, found in zip(rows, candidates) if found]
        samples = [other.labels[row] for row in theirs] + [self.labels[row] for row in ours]
        firsts = find_copies(list(map(as_image, samples)), start=len(theirs))[len(theirs) :]
        copies = {row: theirs[first] for row, first in zip(ours, firsts) if first < len(theirs)}
        return {row: copies.get(row) for row in rows}

    def _rows_like(self, wanted: DataProfile, rows: list[int], effort: Effort) -> list[list[int]]:
        """For each of those rows of `wanted`, the rows here with its file name, or with half of its texts or more."""
        marks = [wanted._marks(*wanted.labels.table[row]) for row in rows]
        rows_with: dict[str, list[int]] = {mark: [] for each in marks for mark in each}
        searched = effort.searched_photos if self.labels.has_boxes else SEARCHED_CROPS
        for row, sample in zip(range(searched), self.labels.table):
            for mark in self._marks(*sample):
                if mark in rows_with and len(rows_with[mark]) < effort.candidates:
                    rows_with[mark].append(row)
        found = []
        for name, *texts in marks:
            shared = Counter(row for text in texts for row in rows_with[text]).most_common(effort.candidates)
            found.append(rows_with[name] + [row for row, count in shared if 2 * count >= len(texts)])
        return found

    def _marks(self, name: str, label: str) -> list[str]:
        """What a copy may have in common with a sample: its file name, and then its texts."""
        texts = sorted({box.text for box in boxes_in(label) if box.text}) if self.labels.has_boxes else []
        return ["/" + name.rpartition("/")[2], *(texts or [label])]


def as_image(sample: LabelledImage) -> Image:
    return Image(sample.image, sample.text, box_texts=[box.text for box in sample.boxes if box.text])
