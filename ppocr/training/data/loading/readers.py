"""Turns a task into samples. A reader runs in the main process or in a worker, with the same result."""

from __future__ import annotations

import abc
import copy
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable

from ...causes import Cause
from ...config import Config
from ...errors import TrainingFailed, describe
from ..labels.findings import Unusable
from ..section import Section
from .ctc_lengths import CtcFields
from .sample_seeds import Seeder, derive_seed, globals_kept
from .sampling import Task
from .stacking import Stacker

# Some augmentations give up at random, as EAST's crop does. The same sample is tried again, never another.
TRAINING_ATTEMPTS = 8
SHRINK_GROWTH = 0.2


@dataclass
class Loaded:
    fields: list[Any] = field(default_factory=list)  # or the bare samples, if the config names a collate_fn
    sources: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # see Batch
    failures: list[tuple[Cause, str, str]] = field(default_factory=list)  # cause, source, detail
    notes: Counter[Cause] = field(default_factory=Counter)


class SampleReader(abc.ABC):
    def __init__(self, section: Section) -> None:
        self.section = section
        self.notes: Counter[Cause] = Counter()
        self._ctc = CtcFields.of(section)
        self.has_mixed = False
        self.observe: Callable[[Any], None] | None = None

    @abc.abstractmethod
    def source(self, key: Any) -> str:
        """What messages call the sample."""

    @abc.abstractmethod
    def prepare(self, epoch: int) -> Seeder:
        """Builds what the epoch needs, unless it is built."""

    @abc.abstractmethod
    def read(self, key: Any, task: Task, may_mix: bool) -> Any:
        """The transformed sample. Sets `has_mixed` if it took in another's label."""

    def whole_labels(self, key: Any) -> list[str]:
        """The sample's text, if the label encoder got only a part of it."""
        return []

    def __call__(self, task: Task, observe: Callable[[Any], None] | None = None) -> Loaded:
        """`observe` sees each sample before each transform."""
        self.notes = Counter()
        self.observe = observe
        loaded = Loaded(notes=self.notes)
        stacker = Stacker(len(task.keys))
        has_own_collate = "collate_fn" in self.section.loader
        keep = loaded.fields.append if has_own_collate else stacker.add
        with globals_kept():
            seeder = self.prepare(task.epoch)
            for place, key in enumerate(task.keys, task.first_place):
                try:
                    keep(self._sample(key, task, place, seeder))
                    loaded.sources.append(self.source(key))
                    loaded.labels += self.whole_labels(key)
                except Unusable as problem:
                    loaded.failures.append((problem.cause, self.source(key), problem.detail))
        if not has_own_collate:
            loaded.fields = self._collate(stacker, loaded.sources)
        return loaded

    def _sample(self, key: Any, task: Task, place: int, seeder: Seeder) -> Any:
        problem = None
        may_mix = True
        for attempt in range(TRAINING_ATTEMPTS if self.section.is_training else 1):
            seeder(derive_seed(self.section.seed, task.epoch, place, attempt))
            self.has_mixed = False
            try:
                sample = self._checked(key, task, may_mix)
            except Unusable as error:
                if error.cause == Cause.UNREADABLE_IMAGE:
                    raise
                problem = error
                may_mix = may_mix and not self.has_mixed
                continue
            if problem:
                self.notes[Cause.RETRIED if may_mix else Cause.UNJOINED] += 1
            return sample
        assert problem
        raise problem

    def _checked(self, key: Any, task: Task, may_mix: bool) -> Any:
        try:
            sample = self.read(key, task, may_mix)
        except Unusable:
            raise
        except Exception as error:
            raise Unusable(Cause.FAILED, describe(error)) from error
        if self.has_mixed and self._ctc and task.time_steps and self._ctc.needed_steps(sample)[0] > task.time_steps:
            raise Unusable(Cause.OVER_TIME_STEPS, "after joining")
        return sample

    def _collate(self, stacker: Stacker, sources: list[str]) -> list[Any]:
        try:
            return stacker.batch()
        except ValueError as error:
            mode = self.section.mode
            raise TrainingFailed(
                f"The samples {', '.join(sources[:4])}, ... differ in shape, so they cannot form a batch ({error}). "
                f"Resize to one size in {mode}.dataset.transforms, or use -o {mode}.loader.batch_size_per_card=1"
            ) from error


def follows_shrink_schedule(section: Section) -> bool:
    return section.is_training and section.options.loading.use_shrink_schedule


def transforms_for(section: Section, epoch: int) -> list[Config]:
    """Hosts differ in how DB's targets learn the epoch, so the schedule is applied here and hidden from them."""
    transforms = copy.deepcopy(section.dataset.get("transforms") or [])
    for transform in transforms:
        arguments = transform.get("MakeBorderMap") or transform.get("MakeShrinkMap") or {}
        total = arguments.pop("total_epoch", None)
        if total and follows_shrink_schedule(section):
            arguments["shrink_ratio"] = arguments.get("shrink_ratio", 0.4) + SHRINK_GROWTH * min(epoch / total, 1)
    return transforms
