"""Loads from a host's own dataset class (LMDB, tables, an edited SimpleDataSet), with our seeds and guards."""

from __future__ import annotations

import copy
import gc
import logging
from typing import Any

import numpy as np

from ...causes import Cause
from ...compat import host
from ...errors import describe
from ..labels.findings import Unusable
from ..section import Section
from .guards import Guard, Sample, guarded
from .images import ImageError
from .readers import SampleReader, follows_shrink_schedule, transforms_for
from .sample_seeds import Seeder, derive_seed, globals_kept, seed_globals
from .sampling import Task

# A host looks for partners to mix in until it finds some, which may be never.
MAX_IMAGES_PER_SAMPLE = 200


class Swapped(Exception):
    """The dataset asked itself for another sample in place of one that failed."""


class HostReader(SampleReader):
    def __init__(self, section: Section) -> None:
        super().__init__(section)
        self.dataset: Any = None
        self.may_mix = True
        self.images_read = 0
        self.problem: Unusable | None = None
        self._built_for = 0
        self._seeder = Seeder([])
        self._log = _LastError("dataset")

    def __reduce__(self) -> tuple[Any, ...]:
        return HostReader, (self.section,)

    @property
    def changes_each_epoch(self) -> bool:
        needs_reset = getattr(self.dataset, "need_reset", False)
        return self.section.is_training and (needs_reset or follows_shrink_schedule(self.section))

    def source(self, key: Any) -> str:
        index = key[2] if isinstance(key, tuple) and len(key) == 4 else key  # MultiScaleSampler's form
        order = getattr(self.dataset, "data_idx_order_list", None)
        if isinstance(order, np.ndarray) and order.ndim == 2 and hasattr(self.dataset, "lmdb_sets"):
            database, record = map(int, order[index])
            return f"{self.dataset.lmdb_sets[database]['dirpath']}:{record}"
        return f"{self.section.mode} sample {index}"

    def prepare(self, epoch: int) -> Seeder:
        if self.dataset is None or (epoch != self._built_for and self.changes_each_epoch):
            with host.building(f"{self.section.mode}.dataset"), globals_kept():
                self._build(epoch)
        return self._seeder

    def _build(self, epoch: int) -> None:
        section = self.section
        if self.dataset is not None:
            self.dataset = None
            gc.collect()  # LMDB will not open a database twice
        config = copy.deepcopy(section.config)
        config[section.mode]["dataset"]["transforms"] = transforms_for(section, epoch)
        redraws = section.is_training and host.redraws_each_epoch(section.dataset)
        draw = epoch if redraws else 0  # upstream's datasets take their seed for the epoch
        seed_globals(derive_seed(section.seed, draw, "dataset"))
        self.dataset = host.build_dataset(config, section.mode, self._log, draw)
        self._built_for = epoch
        if isinstance(getattr(self.dataset, "ops", None), list):
            self._seeder = Seeder(self.dataset.ops)
            self.dataset.ops = [_Watched(guard, self) for guard in guarded(self.dataset.ops)]
        # Python looks `dataset[i]` up on the class, but upstream's retry `self.__getitem__(other)` finds this.
        self.dataset.__getitem__ = _refuse_swap

    def read(self, key: Any, task: Task, may_mix: bool) -> Any:
        self.may_mix = may_mix
        self.images_read = 0
        self.problem = None
        self._log.last = ""
        try:
            return self.dataset[key]
        except Swapped as error:
            if self.problem:
                raise self.problem from error
            if self._log.last:
                raise Unusable(Cause.FAILED, self._log.last) from error
            raise Unusable(Cause.REJECTED, f"{self.section.dataset['name']} rejected it") from error


class _Watched(Guard):
    """Tells the reader what happens inside the dataset's own loop over its transforms."""

    def __init__(self, guard: Guard, reader: HostReader) -> None:
        super().__init__(guard)
        self.name = guard.name
        self._reader = reader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.transform.transform, name)  # an edited dataset may look at its transforms

    def __call__(self, sample: Sample) -> Any:
        reader = self._reader
        mixes = hasattr(self, "ext_data_num")
        if mixes and not (reader.may_mix and "ext_data" in sample):
            return sample
        reader.images_read += self is reader.dataset.ops[0]
        if reader.images_read > MAX_IMAGES_PER_SAMPLE and "ext_data" not in sample and "label" in sample:
            raise ValueError(f"none of {MAX_IMAGES_PER_SAMPLE} other samples could be mixed in")
        label = sample.get("label") if mixes else None
        if reader.observe:
            reader.observe(sample)
        try:
            result = self.transform(sample)
        except ImageError as error:
            reader.problem = Unusable(Cause.UNREADABLE_IMAGE, f"{sample.get('img_path', 'image')}: {error}")
            return None
        except (Exception, SystemExit) as error:  # the dataset may swallow it
            reader.problem = Unusable(Cause.FAILED, f"{self.name} failed. {describe(error)}")
            raise reader.problem from error
        if result is None:
            reader.problem = Unusable(Cause.REJECTED, f"{self.name} rejected {str(sample.get('label'))[:80]!r}")
        elif isinstance(label, str) and result.get("label") != label:
            reader.has_mixed = True
        return result


class _LastError(logging.Logger):
    """Takes the traceback that a host's dataset logs for a failed sample, and keeps its first and last line."""

    last = ""

    def handle(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            lines = record.getMessage().strip().splitlines() or [""]
            self.last = f"{lines[-1][:120]} ({lines[0][:120]})"


def _refuse_swap(key: Any) -> None:
    raise Swapped
