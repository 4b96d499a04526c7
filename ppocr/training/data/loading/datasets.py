"""A section's samples: which there are, what is wrong with them, and the order in which an epoch takes them."""

from __future__ import annotations

import abc
import copy
import functools
import itertools
import logging
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ...compat import host
from ...errors import ComponentFailed, Refusal
from ...runtime import files
from ..labels.audit import Audit
from ..labels.label_set import LabelSet
from ..labels.reading import RunLabels
from ..labels.wrong_files import never_labels
from ..section import LABEL_FILE_DATASETS, Section
from . import line_widths
from .ctc_lengths import TimeSteps, widening_remedy
from .guards import Guard
from .host_reader import HostReader
from .label_reader import LabelReader, build_transforms
from .line_views import VaryLine
from .readers import SampleReader
from .sample_seeds import derive_seed, globals_kept, seed_globals
from .sampling import EpochPlan, MultiScale, Task, draw_order, drawn_counts, even_plan

logger = logging.getLogger("ppocr")

PROBED_SAMPLES = 24


class NothingLoads(ComponentFailed):
    pass


def dataset_for(section: Section, time_steps: TimeSteps | None = None, labels: RunLabels | None = None) -> Dataset:
    """It is empty until it has been opened."""
    if reads_label_files(section):
        return LabelDataset(section, time_steps, labels or RunLabels())
    return HostDataset(section, time_steps)


def reads_label_files(section: Section) -> bool:
    """Whether the section is read here, and not by a class of the host's."""
    has_our_sampler = not section.sampler or section.sampler.get("name") == "MultiScaleSampler"
    return section.dataset.get("name") in LABEL_FILE_DATASETS and has_our_sampler and not _edited_file(section)


def _edited_file(section: Section) -> str | None:
    used = ["lmdb_dataset.py" if section.has_databases else "simple_dataset.py"]
    return next(filter(host.has_edited_reader, used + ["multi_scale_sampler.py"] * bool(section.sampler)), None)


class Dataset(abc.ABC):
    """Opened by `build`, `read` and `measure`, in that order. Where one refuses, check-data goes on with the next."""

    reader: SampleReader
    keys: Sequence[Any] = ()  # of the samples that the audit kept
    input_sizes: Sequence[tuple[int, int] | None] = (None,)  # the heights and widths that our sampler asks for
    image_shape: tuple[int, ...] | None = None
    can_transform = False
    is_read = False

    def __init__(self, section: Section, time_steps: TimeSteps | None) -> None:
        self.section = section
        self.audit = Audit(section, LabelSet(), {})
        # Evaluation scores a label that is too long for the model; it only cannot be learnt.
        self.time_steps = functools.lru_cache(None)(time_steps) if time_steps and section.is_training else None

    @abc.abstractmethod
    def build(self) -> None:
        """Makes the transforms, and whatever else the config describes."""

    @abc.abstractmethod
    def read(self) -> None:
        """Finds the samples, and audits them if it can."""

    @abc.abstractmethod
    def plan(self, epoch: int) -> EpochPlan: ...

    @abc.abstractmethod
    def identity(self) -> list[Any]:
        """What a source's fingerprint is made of."""

    def epoch_size(self) -> int:
        return self.audit.usable

    def plain_reader(self) -> SampleReader:
        """A reader that leaves out the augmentation of `Global.line_views`."""
        return self.reader

    def measure(self) -> None:
        """Loads samples until one works, to learn its image's shape. If none works, neither would training."""
        failures = []
        for place in self.spread(PROBED_SAMPLES):
            loaded = self.reader(Task(1, place, [self.keys[place]], self.input_sizes[0]))
            if loaded.sources:
                image = loaded.fields[0] if isinstance(loaded.fields, list) else None
                self.image_shape = image.shape[1:] if isinstance(image, np.ndarray) and image.ndim == 4 else None
                if self.time_steps and self.image_shape:
                    self._fit_time_steps(self.image_shape, self.time_steps)
                return
            failures += loaded.failures
        if failures:
            _, source, detail = failures[0]
            raise NothingLoads(
                f"None of {len(failures)} samples from across {self.section.mode}.dataset can be loaded. {source}: "
                f"{detail}. Check the images, the labels and {self.section.key('transforms')}.",
                self.section.mode,
            )

    def _fit_time_steps(self, shape: tuple[int, ...], time_steps: TimeSteps) -> None:
        self.audit.time_steps = time_steps(shape)

    def spread(self, count: int) -> list[int]:
        """Places from across `keys`."""
        return np.linspace(0, len(self.keys) - 1, min(len(self.keys), count), dtype=int).tolist()

    @property
    def is_audited(self) -> bool:
        """Whether the labels were checked as they were read. Others are checked by loading each sample."""
        is_known = self.section.has_boxes or self.section.has_classes or self.audit.text is not None
        return isinstance(self, LabelDataset) and is_known


class LabelDataset(Dataset):
    """Label files and databases, which the trainer reads itself."""

    def __init__(self, section: Section, time_steps: TimeSteps | None, run_labels: RunLabels) -> None:
        super().__init__(section, time_steps)
        self.labels = LabelSet()  # as they were read
        self._run_labels = run_labels
        self._transforms: list[Guard] = []
        self._scales: MultiScale | None = None
        self._keep_the_usable()

    def _keep_the_usable(self) -> None:
        self.table = self.audit.labels.table
        self.keys = range(len(self.table))
        encodable = self.audit.text.encodable if self.audit.text else None
        self.reader = LabelReader(self.section, self.table, self._transforms, encodable)

    def build(self) -> None:
        self._transforms = build_transforms(self.section)
        if self.section.sampler:
            self._scales = MultiScale(self.section)
            self.input_sizes = self._scales.widest_sizes
        self.can_transform = True
        self._ratios = self.section.ratios

    def read(self) -> None:
        self.labels = self._run_labels.of(self.section)
        self.audit = Audit(self.section, self.labels, {guard.name: guard.transform for guard in self._transforms})
        self._keep_the_usable()
        self.is_read = True

    def _fit_time_steps(self, shape: tuple[int, ...], time_steps: TimeSteps) -> None:
        """Leaves out the labels that CTC cannot align even on the widest image that the section gives."""
        sizes = self._scales.widest_sizes if self._scales else [shape[1:]]
        if line_widths.applies_to(self.section):
            sizes = line_widths.LineWidths(self.section, self.table).widest_sizes
        widest = max([(shape[0], *size) for size in sizes], key=time_steps)
        remedy = functools.partial(widening_remedy, self.section, time_steps, widest)
        self.audit.fit_time_steps(time_steps(widest), remedy)
        self._keep_the_usable()

    def epoch_size(self) -> int:
        return sum(drawn_counts(self.table.file_ranges, self._ratios))

    def plain_reader(self) -> SampleReader:
        transforms = [each for each in self._transforms if each.name != VaryLine.__name__]
        return self.reader if transforms == self._transforms else LabelReader(self.section, self.table, transforms)

    def identity(self) -> list[Any]:
        return [self.table.digest(), self.table.origins.listed.ends, self._ratios]

    def order(self, epoch: int) -> np.ndarray:
        return draw_order(self.section, epoch, self.table.file_ranges, self._ratios)

    def plan(self, epoch: int) -> EpochPlan:
        if line_widths.applies_to(self.section):
            return self.widths.plan(epoch, self.order(epoch))
        if not self._scales:
            return even_plan(self.section, epoch, self.order(epoch))
        return self._scales.plan(epoch, self.order(epoch), self._aspect_ratios)

    @functools.cached_property
    def widths(self) -> line_widths.LineWidths:
        return line_widths.LineWidths(self.section, self.table)

    @functools.cached_property
    def _aspect_ratios(self) -> np.ndarray | None:
        if not self.section.dataset.get("ds_width"):
            return None
        table = self.table
        ratios = np.zeros(len(table))
        for file, rows in table.origins.files.items():
            if file in self.labels.aspect_ratios:
                by_line = np.asarray(self.labels.aspect_ratios[file])
                ratios[rows.start : rows.stop] = by_line[table.lines[rows.start : rows.stop]]
        if not ratios.all():
            raise Refusal(
                f"{table.source(int(ratios.argmin()))} does not end with the image's width and height, which "
                f"{self.section.key('ds_width')} needs. Add the two columns, or set it to false."
            )
        return ratios


class HostDataset(Dataset):
    """A class of the host's reads the data, so nothing is known of a sample until it is loaded."""

    def __init__(self, section: Section, time_steps: TimeSteps | None) -> None:
        super().__init__(section, time_steps)
        self.reader: HostReader = HostReader(section)

    def build(self) -> None:
        section = self.section
        name = section.dataset.get("name")
        for path in filter(never_labels, section.label_files):
            raise Refusal(f"{path} is {never_labels(path)}.")
        if name in LABEL_FILE_DATASETS and _edited_file(section):
            logger.warning(
                "%s: ppocr/data/%s has been edited, so this checkout's %s is used. Its label files are not checked "
                "before training, and must be plain UTF-8.",
                section.mode,
                _edited_file(section),
                name,
            )

    def read(self) -> None:
        self.reader.prepare(1)
        count = len(self.reader.dataset)
        self.keys = self.plan(1).order if self.section.sampler and count else range(count)
        self.audit = Audit(self.section, LabelSet(count=count), {})
        self.can_transform = True
        self.is_read = True

    def plan(self, epoch: int) -> EpochPlan:
        self.reader.prepare(epoch)
        if not self.section.sampler:
            order = draw_order(self.section, epoch, [range(len(self.reader.dataset))], [1.0])
            return even_plan(self.section, epoch, order)
        with host.building("Train.sampler"), globals_kept():
            seed = derive_seed(self.section.seed, epoch, "sampler")
            seed_globals(seed)
            reseeded = copy.copy(self.reader.dataset)
            reseeded.seed = seed >> 33  # MultiScaleSampler takes its order from this alone
            sampler = host.build_sampler(self.section.sampler, reseeded)
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(epoch)
            batches = [list(batch) for batch in sampler]
        # A host's sampler gives this rank's share alone. Ranks take turns, so each batch fills a whole round.
        ranks = getattr(sampler, "num_replicas", None) or getattr(sampler, "nranks", 1)
        batches = [batch for batch in batches for _ in range(ranks)]
        sizes = [len(batch) for batch in batches]
        return EpochPlan(epoch, list(itertools.chain.from_iterable(batches)), [0, *itertools.accumulate(sizes)], sizes)

    def identity(self) -> list[Any]:
        digests = [files.sha256_of(Path(path)) for path in self.section.label_files]
        return [self.section.dataset.get("name"), self.audit.usable, digests]
