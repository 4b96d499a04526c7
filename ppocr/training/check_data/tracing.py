"""Watches a sample on its way through the transforms, whose last step drops its text and its boxes."""

from __future__ import annotations

from typing import Any

from ..data.loading.guards import Sample
from ..data.loading.readers import SampleReader
from ..data.loading.sampling import Task


class Trace:
    """Loads a task of one key.

    Samples that are mixed in may pass through the first transforms too, so each field keeps what was seen last.
    """

    def __init__(self, reader: SampleReader, task: Task) -> None:
        self.content: bytes | None = None  # the image's file
        self.first_label: str | None = None  # as it came with that file
        self.last_label: str | None = None  # as the label encoder got it
        self.sample: Sample = {}  # before the last transform
        self.loaded = reader(task, self._see)

    def _see(self, sample: Any) -> None:
        if isinstance(sample, dict):
            self.sample = dict(sample)
            label = sample.get("label")
            if isinstance(label, str):
                self.last_label = label
            if isinstance(sample.get("image"), bytes):
                self.content = sample["image"]
                self.first_label = label if isinstance(label, str) else None
