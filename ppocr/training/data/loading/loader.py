"""Opens a config's `Train` or `Eval` section as a `BatchSource`: a plan for each epoch, loaded by a pool."""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import os
import pickle
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generator, Sequence

import numpy as np

from ...causes import Cause
from ...compat import host
from ...config import Config
from ...errors import Refusal, TrainingFailed, describe
from ..labels.reading import RunLabels
from ..section import Section
from .batches import Batch
from .ctc_lengths import CtcFields, TimeSteps, widening_remedy
from .data_report import Reporter
from .datasets import Dataset, LabelDataset, dataset_for
from .host_reader import HostReader
from .pool import Pool
from .readers import Loaded
from .sampling import EpochPlan, Task
from .worker import start_method

if TYPE_CHECKING:
    from ...runtime.ranks import Ranks

logger = logging.getLogger("ppocr")


def open_loader(
    config: Config,
    mode: str,
    *,
    time_steps: TimeSteps | None = None,
    report_dir: Path | None = None,
    labels: RunLabels | None = None,
) -> Loader:
    """An `Eval` section with no samples at all gives a source with no batches."""
    dataset = dataset_for(Section(config, mode), time_steps, labels)
    dataset.build()
    dataset.read()
    reporter = Reporter(dataset.section, dataset.audit, report_dir)
    _require_samples(dataset, reporter)
    dataset.measure()
    if dataset.time_steps:  # measuring has left out the labels that are too long for them
        _require_samples(dataset, reporter)
    reporter.write()
    if isinstance(dataset, LabelDataset):
        reporter.announce()
        if dataset.keys and dataset.section.loader.get("num_workers") and start_method() == "spawn":
            dataset.table.share()
    else:
        name = dataset.section.dataset.get("name")
        count = f"{dataset.audit.usable:,}"
        logger.info("%s: %s has %s samples. Each is checked as it is loaded.", mode, name, count)
    return Loader(dataset, reporter)


def _require_samples(dataset: Dataset, reporter: Reporter) -> None:
    reporter.refuse_if_unusable()
    if dataset.epoch_size():
        return
    problem = f"{dataset.section.mode}.dataset has no samples. Check its label_file_list, data_dir and ratio_list."
    if dataset.section.is_training:
        raise Refusal(problem)
    logger.warning(problem)


class Loader:
    def __init__(self, dataset: Dataset, reporter: Reporter) -> None:
        self.dataset = dataset
        self.reader = dataset.reader
        self.audit = dataset.audit
        self.fingerprint = hashlib.sha256(json.dumps(dataset.identity()).encode()).hexdigest()[:16]
        self.left_out: Counter[Cause] = self.audit.labels.left_out.counts() + self.audit.labels.altered.counts()
        self.incidents = reporter.incidents
        self._section = section = dataset.section
        self._reporter = reporter
        self._time_steps = dataset.time_steps
        self._ctc = CtcFields.of(section)
        self._collate = host.build_collate(section.loader["collate_fn"]) if "collate_fn" in section.loader else None
        self._plan = dataset.plan(1)
        self._pool = Pool(self.reader, min(int(section.loader.get("num_workers") or 0), max(os.cpu_count() or 0, 2)))
        self._unshared = Loaded()
        self._cache: dict[int, bytes] = {}  # pickled, so that each use gets a copy
        self._cache_room = 0 if section.is_training else section.options.loading.eval_cache_mb * 2**20

    def batch_sizes(self, epoch: int) -> Sequence[int]:
        return self._plan_for(epoch).batch_sizes

    def batches(self, epoch: int, indices: Sequence[int]) -> Generator[Batch, None, None]:
        plan = self._plan_for(epoch)
        cached = set(self._cache)
        samples = sum(plan.batch_sizes)
        self._reporter.start_epoch()
        if isinstance(self.reader, HostReader) and self.reader.changes_each_epoch:
            self._pool.close()  # new workers inherit this epoch's dataset; building one may call Paddle
        tasks = (self._task(plan, index) for index in indices if index not in cached)
        try:
            with contextlib.closing(self._pool.map(tasks)) as arriving:
                for index in indices:
                    if index in cached:
                        yield pickle.loads(self._cache[index])
                    else:
                        yield self._finish(index, next(arriving), samples)
        finally:
            self._reporter.write()
            if self._cache and all(index in self._cache for index in indices):
                self._pool.close()

    def peek(self, index: int, most_samples: int) -> list[Any]:
        """The fields of a batch's first samples. They are loaded here, and count towards nothing."""
        task = self._task(self._plan, index)
        task.keys = task.keys[:most_samples]
        loaded = self.dataset.plain_reader()(task)
        return self._collated(loaded) if loaded.sources and self._collate else loaded.fields

    def share_findings(self, ranks: Ranks) -> None:
        shares = ranks.gather(self._unshared)
        self._unshared = Loaded()
        for rank, findings in enumerate(shares):
            if rank != ranks.rank:
                self._reporter.record(findings, sum(self._plan.batch_sizes))
        if ranks.count > 1:
            self._reporter.write()

    def close(self) -> None:
        self._pool.close()

    def _plan_for(self, epoch: int) -> EpochPlan:
        """Evaluation always has the samples of its first draw."""
        if self._section.is_training and epoch != self._plan.epoch:
            self._plan = self.dataset.plan(epoch)
        return self._plan

    def _task(self, plan: EpochPlan, index: int) -> Task:
        task = plan.task(index)
        shape = self.dataset.image_shape
        if self._time_steps and shape:
            task.time_steps = self._time_steps((shape[0], *(task.size or shape[1:])))
        return task

    def _finish(self, index: int, loaded: Loaded, epoch_samples: int) -> Batch:
        if loaded.sources and self._collate:
            loaded.fields = self._collated(loaded)
        elif loaded.sources:
            self._drop_unalignable(loaded)
        self._unshared.failures += loaded.failures
        self._unshared.notes += loaded.notes
        self._unshared.sources = self._unshared.sources or loaded.sources  # shows that the data is not gone
        self._reporter.record(loaded, epoch_samples)
        batch = Batch(index, loaded.fields, loaded.sources, loaded.labels)
        # A batch with failures is loaded again, in case they were passing ones.
        if self._cache_room > 0 and not loaded.failures:
            content = pickle.dumps(batch, protocol=5)
            self._cache_room -= len(content)
            if self._cache_room >= 0:
                self._cache[index] = content
        return batch

    def _collated(self, loaded: Loaded) -> list[Any]:
        """Runs here, not in the workers, because some of upstream's collate functions make tensors."""
        assert self._collate
        try:
            return _as_numpy(self._collate(loaded.fields))
        except Exception as error:
            raise TrainingFailed(
                f"{self._section.mode}.loader.collate_fn failed on {', '.join(loaded.sources[:4])}. {describe(error)}"
            ) from error

    def _drop_unalignable(self, loaded: Loaded) -> None:
        """The last guard: it sees the batch's real width, and the labels of datasets that were not read ahead."""
        if not self._ctc or not self._time_steps:
            return
        shape = tuple(loaded.fields[0].shape[1:])
        steps = self._time_steps(shape)
        needed = self._ctc.needed_steps(loaded.fields)
        kept = np.flatnonzero(needed <= steps)
        if len(kept) == len(needed):
            return
        for row in np.flatnonzero(needed > steps):
            remedy = widening_remedy(self._section, self._time_steps, shape, int(needed[row]))
            detail = f"it needs {needed[row]} steps, the model has {steps}. {remedy.rstrip('.')}"
            loaded.failures.append((Cause.OVER_TIME_STEPS, loaded.sources[row], detail))
        loaded.sources = [loaded.sources[row] for row in kept]
        loaded.fields = [_rows(values, kept) for values in loaded.fields] if len(kept) else []


def _rows(values: Any, kept: np.ndarray) -> Any:
    if isinstance(values, np.ndarray):
        return values[kept]
    return [values[row] for row in kept] if isinstance(values[0], (str, bytes)) else [_rows(v, kept) for v in values]


def _as_numpy(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_as_numpy(member) for member in value]
    if isinstance(value, dict):
        return {key: _as_numpy(member) for key, member in value.items()}
    return value.numpy() if hasattr(value, "numpy") else value
