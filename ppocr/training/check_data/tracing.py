"""Watches a sample on its way through the transforms, whose last step drops its text and its boxes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..data.loading.guards import Sample
from ..data.loading.host_reader import HostReader
from ..data.loading.label_reader import LabelReader, build_transforms
from ..data.loading.readers import Loaded, Reader
from ..data.loading.sampling import Task


@dataclass
class Trace:
    """Samples that are mixed in pass through the first transforms too, so each field keeps what was seen last."""

    content: bytes | None = None  # the image's file
    first_label: str | None = None  # as it came with that file
    last_label: str | None = None  # as the label encoder got it
    sample: Sample = field(default_factory=dict)  # before the last transform
    loaded: Loaded = field(default_factory=Loaded)


class TracingReader:
    def __init__(self, reader: Reader) -> None:
        self.trace = Trace()
        self._reader = reader
        if isinstance(reader, LabelReader):
            transforms: list[Any] = build_transforms(reader.section)
            self._reader = LabelReader(reader.section, reader.table, transforms)
            transforms[:] = [_Traced(guard, self) for guard in transforms]
        elif isinstance(reader, HostReader):
            reader.prepare(1)
            for watched in getattr(reader.dataset, "ops", None) or []:
                guard = watched.transform
                watched.transform = _Traced(guard.guard if isinstance(guard, _Traced) else guard, self)

    def load(self, task: Task) -> Trace:
        """The task has one key."""
        self.trace = Trace()
        self.trace.loaded = self._reader(task)
        return self.trace


class _Traced:
    def __init__(self, guard: Any, reader: TracingReader) -> None:
        self.guard, self._reader = guard, reader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.guard, name)

    def __call__(self, sample: Any) -> Any:
        if isinstance(sample, dict):
            trace, label = self._reader.trace, sample.get("label")
            trace.sample = dict(sample)
            if isinstance(label, str):
                trace.last_label = label
            if isinstance(sample.get("image"), bytes):
                trace.content, trace.first_label = sample["image"], label if isinstance(label, str) else None
        return self.guard(sample)
