"""Opens a section's data for inspection: as training opened it or, if training was refused, as far as it can be."""

from __future__ import annotations

import contextlib
import functools
import gc
import logging
from dataclasses import dataclass, field
from typing import Any, Collection, Iterator, Sequence

import numpy as np
import paddle

from .. import build
from ..config import Config
from ..data.labels.audit import Auditor
from ..data.labels.dictionary import read_dictionary
from ..data.labels.findings import Audit
from ..data.loading.batches import BatchSource
from ..data.loading.batching import Source
from ..data.loading.ctc_lengths import TimeSteps
from ..data.loading.host_reader import HostReader
from ..data.loading.label_reader import LabelReader, build_transforms
from ..data.loading.readers import Reader
from ..data.loading.sampling import MultiScale
from ..data.loading.sources import probe_shape, reads_label_files, without_too_long
from ..data.section import Section
from ..errors import Refusal, message_for
from ..options import Options
from ..resolve import resolve
from ..step.precision import Precision
from ..step.time_steps import time_step_meter
from .dry_run import DryRun
from .log_capture import logging_from


@dataclass
class Dataset:
    section: Section
    audit: Audit
    reader: Reader | None = None
    keys: Sequence[Any] = ()  # of the samples that the audit kept
    can_transform: bool = False
    input_sizes: Sequence[tuple[int, int] | None] = (None,)  # the heights and widths that our sampler asks for
    gaps: list[str] = field(default_factory=list)  # why some checks could not be made

    @classmethod
    def of(cls, reader: Reader, audit: Audit) -> Dataset:
        section = reader.section
        if isinstance(reader, LabelReader):
            return cls(section, audit, reader, range(len(reader.table)), True, _input_sizes(section))
        keys = reader.plan(1).order if isinstance(reader, HostReader) and section.sampler else range(audit.lines)
        return cls(section, audit, reader, keys, True)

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


def open_datasets(draft: Config, overridden: Collection[str], dry_run: DryRun) -> list[Dataset]:
    modes, trainer = [mode for mode in ("Train", "Eval") if draft.get(mode)], dry_run.trainer
    if trainer:
        sources = zip(modes, (trainer.train_data, trainer.eval_data))
        return [_opened(Section(trainer.config, mode), source) for mode, source in sources]
    gc.collect()  # LMDB will not open a database twice
    gaps: list[str] = []
    config, time_steps = draft, None  # a draft that cannot be resolved still names the data
    with logging_from(logging.ERROR), _noting(gaps):
        draft["Global"].update(pretrained_model=None, fine_tune=False)  # the weights may be what was refused
        config = dry_run.config or resolve(draft, overridden, dry_run.checkpoint)[0]
        with paddle.utils.unique_name.guard():  # a host's layers may have fixed names, which the dry run has taken
            time_steps = time_step_meter(build.build_network(config)[0], config, Precision(Options()))
    datasets = [_salvage(Section(config, mode), time_steps) for mode in modes]
    datasets[0].gaps[:0] = gaps
    return datasets


def _opened(section: Section, source: BatchSource | None) -> Dataset:
    if isinstance(source, Source):
        return Dataset.of(source.reader, source.audit)
    return Dataset(section, Audit(section.mode), gaps=["It has no samples, so training would not be evaluated."])


@contextlib.contextmanager
def _noting(gaps: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        gaps.append(message_for(error))


def _input_sizes(section: Section) -> Sequence[tuple[int, int] | None]:
    return MultiScale(section).widest_sizes if section.sampler else [None]


def _salvage(section: Section, time_steps: TimeSteps | None) -> Dataset:
    dataset = Dataset(section, Audit(section.mode))
    time_steps = time_steps if section.is_training else None
    with _noting(dataset.gaps):
        if reads_label_files(section):
            _read_label_files(dataset, time_steps)
        else:
            reader = HostReader(section)
            reader.prepare(1)
            dataset = Dataset.of(reader, Audit(section.mode, lines=len(reader.dataset)))
            shape = _input_shape(dataset) if time_steps else None
            dataset.audit.time_steps = time_steps(shape) if time_steps and shape else None
    return dataset


def _read_label_files(dataset: Dataset, time_steps: TimeSteps | None) -> None:
    section, transforms = dataset.section, []
    with _noting(dataset.gaps):
        transforms = build_transforms(section)
        dataset.input_sizes, dataset.can_transform = _input_sizes(section), True
    auditor = Auditor(section, {guard.name: guard.transform for guard in transforms})
    table = auditor.read()
    dataset.audit = auditor.audit
    dataset.reader, dataset.keys = LabelReader(section, table, transforms), range(len(table))
    shape = _input_shape(dataset) if time_steps and dataset.can_transform else None
    if time_steps and shape:
        table = without_too_long(section, auditor, table, shape, time_steps)
        dataset.reader, dataset.keys = LabelReader(section, table, transforms), range(len(table))


def _input_shape(dataset: Dataset) -> tuple[int, ...] | None:
    assert dataset.reader
    with contextlib.suppress(Refusal):  # no sample loads, and the survey will name each
        return probe_shape(dataset.reader, dataset.keys, dataset.input_sizes[0])
    return None
