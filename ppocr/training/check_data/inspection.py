"""Goes through every image of a section, and keeps counts rather than samples."""

from __future__ import annotations

import contextlib
import logging
import os
from collections import Counter, defaultdict
from typing import Any, Iterable, Iterator, NamedTuple

import numpy as np
from tqdm import tqdm

from ..causes import Cause
from ..data.labels.findings import Finding, Findings
from ..data.loading import crop_shapes
from ..data.loading.data_report import Reporter
from ..data.loading.datasets import Dataset, LabelDataset
from ..data.loading.pool import Pool
from ..data.loading.readers import Loaded
from ..data.loading.sampling import Task
from ..errors import TrainingFailed
from . import inspector

logger = logging.getLogger("ppocr")

SAMPLES_PER_TASK = 32
LEFT_OUT = "left_out"
ALTERED = "altered"
DOUBTFUL = "doubtful"
DUPLICATE = "duplicate"


class Problem(NamedTuple):
    effect: str
    cause: Cause
    finding: Finding


class Inspection:
    def __init__(self, dataset: Dataset, gaps: Iterable[str] = ()) -> None:
        self.dataset = dataset
        self.gaps = list(gaps)  # why some checks could not be made
        self.tallies: defaultdict[str, Counter[Any]] = defaultdict(Counter)
        self.failures = Findings()
        self.doubts = Findings()
        self.duplicates = Findings()

    @property
    def mode(self) -> str:
        return self.dataset.section.mode

    @property
    def usable(self) -> int:
        return max(0, self.dataset.audit.usable - self.failures.total)

    @property
    def characters(self) -> Counter[str]:
        return self.tallies[inspector.CHARACTERS]

    @property
    def known_characters(self) -> frozenset[str]:
        """Empty where the section names no dictionary, or cannot open it."""
        section = self.dataset.section
        return section.dictionary.characters if self.dataset.can_transform and section.dictionary.path else frozenset()

    @property
    def unknown_characters(self) -> Counter[str]:
        text = self.dataset.audit.text
        known = text.characters if text else self.known_characters
        return Counter({each: count for each, count in self.characters.items() if known and each not in known})

    @property
    def problems(self) -> list[Problem]:
        labels = self.dataset.audit.labels
        groups = [(LEFT_OUT, labels.left_out), (LEFT_OUT, self.failures), (ALTERED, labels.altered)]
        groups += [(DOUBTFUL, labels.doubtful), (DOUBTFUL, self.doubts), (DUPLICATE, self.duplicates)]
        return [Problem(effect, *item) for effect, found in groups for item in found.items()]

    def take(self) -> None:
        dataset = self.dataset
        count = len(self.dataset.keys)
        self.digests = np.zeros((count, 2), np.uint64)  # of the image and the label of each of the dataset's keys
        self._failed: defaultdict[Cause, np.ndarray] = defaultdict(lambda: np.zeros(count, bool))  # marks the keys
        if count:
            logger.info("%s: decoding the images of %s samples.", self.mode, f"{count:,}")
            workers = min(int(dataset.section.loader.get("num_workers") or 0), os.cpu_count() or 1)
            progress = tqdm(total=count, desc=self.mode, unit="image", disable=None, leave=False)
            with contextlib.closing(Pool(dataset.reader, workers, inspector.Inspector(dataset))) as pool, progress:
                for task, loaded in zip(self._tasks(), pool.map(self._tasks())):
                    self._take_in(task, loaded)
                    progress.update(len(task.keys))
        # The inspector counts these two only where the audit could not.
        self.tallies[inspector.CHARACTERS].update(dataset.audit.characters)
        self.tallies[inspector.NEEDED_STEPS].update(dataset.audit.text.needed_steps if dataset.audit.text else ())
        for cause in self.doubts.keys() & crop_shapes.REMEDIES.keys():
            share = f"{100 * self.doubts[cause].count / count:.3g}%"
            self.doubts[cause].remedy = f"That is {share} of the crops. {crop_shapes.REMEDIES[cause]}"

    def _tasks(self) -> Iterator[Task]:
        dataset = self.dataset
        for start in range(0, len(dataset.keys), SAMPLES_PER_TASK):
            keys = list(dataset.keys[start : start + SAMPLES_PER_TASK])
            yield Task(1, start, keys, dataset.input_sizes[0], dataset.audit.time_steps)

    def _take_in(self, task: Task, loaded: Loaded) -> None:
        sources = list(map(self.dataset.reader.source, task.keys)) if loaded.failures else []
        for cause, source, detail in loaded.failures:
            self.failures.add(cause, source, detail)
            self._failed[cause][task.first_place + sources.index(source)] = True
        for measures in loaded.fields:  # none if the task's workers died
            self.digests[task.first_place : task.first_place + len(task.keys)] = measures.digests
            for name, tally in measures.tallies.items():
                self.tallies[name].update(tally)
            for doubt in measures.doubts:
                self.doubts.add(*doubt)

    def source(self, place: int) -> str:
        return self.dataset.reader.source(self.dataset.keys[place])

    def replay_first_epoch(self) -> None:
        """Raises what training would, when it met the samples that fail to load."""
        if not self.failures:
            return
        dataset = self.dataset
        section = dataset.section
        order = dataset.order(1) if isinstance(dataset, LabelDataset) else np.arange(len(dataset.keys))
        counts = Counter({cause: int(has_failed[order].sum()) for cause, has_failed in self._failed.items()})
        failed = sum(counts.values())
        reporter = Reporter(section, dataset.audit, None)
        reporter.failures = self.failures
        reporter.stop_if_too_many(counts, len(order))
        if not section.is_training and failed > section.options.loading.max_bad_sample_ratio * len(order):
            raise TrainingFailed(
                f"{failed:,} of the {len(order):,} evaluation samples cannot be loaded, which is too many to choose "
                f"the best model by. {self.failures.commonest()}"
            )
