"""Opens a section's data for inspection: as training opened it or, if training was refused, as far as it can be."""

from __future__ import annotations

import contextlib
import functools
import gc
import logging
from dataclasses import dataclass, field
from typing import Any, Iterator, Sequence

import numpy as np

from .. import assembly
from ..commands import message_for
from ..data.audit import Auditor
from ..data.batching import Source
from ..data.ctc_lengths import TimeSteps, widening_remedy
from ..data.dictionary import read_dictionary
from ..data.findings import Audit
from ..data.host_reader import HostReader
from ..data.label_reader import LabelReader, build_transforms
from ..data.options import Section
from ..data.plans import MultiScale, Task
from ..data.readers import Reader
from ..data.sources import PROBED_SAMPLES, reads_label_files
from ..host import Config
from ..options import Options
from ..step.ctc import time_step_meter
from ..step.precision import Precision
from .logs import logging_from
from .rehearsal import Rehearsal


@dataclass
class Dataset:
    section: Section
    audit: Audit
    reader: Reader | None = None
    keys: Sequence[Any] = ()  # of the samples that the audit kept
    can_transform: bool = False
    gaps: list[str] = field(default_factory=list)  # why some checks could not be made

    @classmethod
    def of(cls, reader: Reader, audit: Audit) -> Dataset:
        keys: Sequence[Any] = range(len(reader.table) if isinstance(reader, LabelReader) else audit.lines)
        if isinstance(reader, HostReader) and reader.section.sampler:
            keys = reader.plan(1).order
        return cls(reader.section, audit, reader, keys, can_transform=True)

    @property
    def has_boxes(self) -> bool:
        return "DetLabelEncode" in self.section.transform_names

    @property
    def has_classes(self) -> bool:
        return "ClsLabelEncode" in self.section.transform_names

    @property
    def is_audited(self) -> bool:
        """Whether the labels were checked as they were read. Others are checked by loading each sample."""
        is_known = self.has_boxes or self.has_classes or self.audit.longest_label is not None
        return isinstance(self.reader, LabelReader) and is_known

    @functools.cached_property
    def input_sizes(self) -> Sequence[tuple[int, int] | None]:
        """The heights and widths that our sampler asks for."""
        if isinstance(self.reader, LabelReader) and self.section.sampler:
            return MultiScale(self.section).widest_sizes
        return [None]

    @functools.cached_property
    def dictionary(self) -> frozenset[str] | None:
        if not (self.can_transform and self.section.text_encoder):
            return None
        arguments = self.section.arguments(self.section.text_encoder)
        path = arguments.get("character_dict_path")
        return frozenset(read_dictionary(path) + [" "] * bool(arguments.get("use_space_char"))) if path else None

    def spread(self, count: int) -> list[Any]:
        """Keys from across the data."""
        places = np.linspace(0, len(self.keys) - 1, min(len(self.keys), count), dtype=int)
        return [self.keys[place] for place in places.tolist()]


def open_datasets(config: Config, options: Options, rehearsal: Rehearsal) -> list[Dataset]:
    if rehearsal.sources:
        return [Dataset.of(each.reader, each.audit) for each in rehearsal.sources.values() if isinstance(each, Source)]
    gc.collect()  # LMDB will not open a database twice
    gaps: list[str] = []
    time_steps = None
    with logging_from(logging.ERROR), _noting(gaps):
        assembly.settle_dictionary(config, options, rehearsal.checkpoint)
        time_steps = time_step_meter(assembly.build_network(config)[0], config, Precision(options))
    datasets = [_salvage(Section(config, mode), time_steps) for mode in ("Train", "Eval") if config.get(mode)]
    datasets[0].gaps[:0] = gaps
    return datasets


@contextlib.contextmanager
def _noting(gaps: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        gaps.append(message_for(error))


def _salvage(section: Section, time_steps: TimeSteps | None) -> Dataset:
    dataset = Dataset(section, Audit(section.mode))
    time_steps = time_steps if section.is_training else None
    with _noting(dataset.gaps):
        if reads_label_files(section):
            _read_label_files(dataset, time_steps)
        else:
            reader = HostReader(section)
            reader.prepare(1)
            return Dataset.of(reader, Audit(section.mode, lines=len(reader.dataset)))
    return dataset


def _read_label_files(dataset: Dataset, time_steps: TimeSteps | None) -> None:
    section, transforms = dataset.section, []
    with _noting(dataset.gaps):
        transforms = build_transforms(section)
    auditor = Auditor(section, {guard.name: guard.transform for guard in transforms})
    reader = LabelReader(section, auditor.read(), transforms)
    dataset.audit, dataset.reader, dataset.keys = auditor.audit, reader, range(len(reader.table))
    sizes = dataset.input_sizes
    dataset.can_transform = bool(transforms)
    shape = _input_shape(dataset, reader) if transforms and time_steps else None
    if time_steps and shape:
        widest = max([(shape[0], *(size or shape[1:])) for size in sizes], key=time_steps)
        remedy = functools.partial(widening_remedy, section, time_steps, widest)
        table = auditor.fit_time_steps(reader.table, time_steps(widest), remedy)
        dataset.reader, dataset.keys = LabelReader(section, table, transforms), range(len(table))


def _input_shape(dataset: Dataset, reader: Reader) -> tuple[int, ...] | None:
    loads = (reader(Task(1, 0, [key], dataset.input_sizes[0])) for key in dataset.spread(PROBED_SAMPLES))
    image = next((loaded.fields[0] for loaded in loads if loaded.sources), None)
    return image.shape[1:] if isinstance(image, np.ndarray) and image.ndim == 4 else None
