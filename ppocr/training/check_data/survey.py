"""Goes through every image of a section, and keeps counts rather than samples."""

from __future__ import annotations

import contextlib
import logging
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Iterator, NamedTuple

import numpy as np
from tqdm import tqdm

from ..causes import Cause
from ..data.labels.findings import Finding, Findings
from ..data.loading import crop_shapes, sampling
from ..data.loading.data_report import Reporter
from ..data.loading.label_reader import LabelReader
from ..data.loading.pool import Pool
from ..data.loading.readers import Loaded
from ..data.loading.sampling import Task
from ..errors import TrainingFailed
from . import inspector
from .datasets import Dataset
from .log_capture import logging_from

logger = logging.getLogger("ppocr")

SAMPLES_PER_TASK = 32
LEFT_OUT, ALTERED, DOUBTFUL, DUPLICATE = "left_out", "altered", "doubtful", "duplicate"
REMEDIES = {
    Cause.UNREADABLE_IMAGE: "Replace the files, or remove their lines.",
    Cause.BLANK_IMAGE: "Check how they were cropped or converted.",
    Cause.BOX_OUTSIDE: "The image may have been resized or rotated after it was labelled.",
}


class Problem(NamedTuple):
    effect: str
    cause: Cause
    finding: Finding


@dataclass
class Survey:
    dataset: Dataset
    digests: np.ndarray  # of the image and the label of each of the dataset's keys
    tallies: defaultdict[str, Counter[Any]] = field(default_factory=lambda: defaultdict(Counter))
    failures: Findings = field(default_factory=Findings)
    doubts: Findings = field(default_factory=Findings)
    duplicates: Findings = field(default_factory=Findings)
    failed_causes: dict[Cause, np.ndarray] = field(default_factory=dict)  # for each cause, which keys have it

    @property
    def mode(self) -> str:
        return self.dataset.section.mode

    @property
    def usable(self) -> int:
        return max(0, self.dataset.audit.usable - sum(self.failures.counts().values()))

    @property
    def characters(self) -> Counter[str]:
        return self.dataset.audit.characters or self.tallies[inspector.CHARACTERS]

    @property
    def needed_steps(self) -> Counter[int]:
        return self.dataset.audit.needed_steps or self.tallies[inspector.NEEDED_STEPS]

    @property
    def unknown_characters(self) -> Counter[str]:
        audit, known = self.dataset.audit, self.dataset.dictionary
        if audit.characters or not known:
            return audit.unknown_characters
        return Counter({character: n for character, n in self.characters.items() if character not in known})

    @property
    def problems(self) -> list[Problem]:
        audit = self.dataset.audit
        groups = [(LEFT_OUT, audit.unusable), (LEFT_OUT, self.failures), (ALTERED, audit.altered)]
        groups += [(DOUBTFUL, audit.doubtful), (DOUBTFUL, self.doubts), (DUPLICATE, self.duplicates)]
        return [Problem(effect, *item) for effect, found in groups for item in found.items()]


def take_survey(dataset: Dataset) -> Survey:
    survey = Survey(dataset, np.zeros((len(dataset.keys), 2), np.uint64))
    if not dataset.keys:
        return survey
    logger.info("%s: decoding the images of %s samples.", survey.mode, f"{len(dataset.keys):,}")
    workers = min(int(dataset.section.loader.get("num_workers") or 0), os.cpu_count() or 1)
    progress = tqdm(total=len(dataset.keys), desc=survey.mode, unit="image", disable=None, leave=False)
    with contextlib.closing(Pool(inspector.Inspector(dataset), workers)) as pool, progress:
        for task, loaded in zip(_tasks(dataset), pool.map(_tasks(dataset))):
            _take_in(survey, task, loaded)
            progress.update(len(task.keys))
    for cause, finding in (*survey.failures.items(), *survey.doubts.items()):
        finding.remedy = REMEDIES.get(cause, "")
        if cause in crop_shapes.REMEDIES:
            finding.remedy = (
                f"That is {100 * finding.count / len(dataset.keys):.3g}% of the crops. {crop_shapes.REMEDIES[cause]}"
            )
    return survey


def _tasks(dataset: Dataset) -> Iterator[Task]:
    for start in range(0, len(dataset.keys), SAMPLES_PER_TASK):
        keys = list(dataset.keys[start : start + SAMPLES_PER_TASK])
        yield Task(1, start, keys, dataset.input_sizes[0], dataset.audit.time_steps)


def _take_in(survey: Survey, task: Task, loaded: Loaded) -> None:
    reader = survey.dataset.reader
    assert reader
    sources = [reader.source(key) for key in task.keys] if loaded.failures else []
    for cause, source, detail in loaded.failures:
        survey.failures.add(cause, source, detail)
        if cause not in survey.failed_causes:
            survey.failed_causes[cause] = np.zeros(len(survey.digests), bool)
        survey.failed_causes[cause][task.first_place + sources.index(source)] = True
    for measures in loaded.fields:  # none if the task's workers died
        survey.digests[task.first_place : task.first_place + len(task.keys)] = measures.digests
        for name, tally in measures.tallies.items():
            survey.tallies[name].update(tally)
        for doubt in measures.doubts:
            survey.doubts.add(*doubt)


def replay_first_epoch(survey: Survey) -> None:
    """Raises what training would, when it met the samples that fail to load."""
    dataset, section, reader = survey.dataset, survey.dataset.section, survey.dataset.reader
    if reader is None or not survey.failures:
        return
    order = np.arange(len(dataset.keys))
    if isinstance(reader, LabelReader):
        order = sampling.draw_order(section, 1, reader.table.file_ranges, section.ratios)
    reporter, failures = Reporter(section, dataset.audit, None), []
    for cause, has_failed in survey.failed_causes.items():
        details = dict(survey.failures[cause].places)
        sources = (reader.source(dataset.keys[place]) for place in np.sort(order[has_failed[order]]).tolist())
        failures += [(cause, source, details.get(source, "")) for source in sources]
    with logging_from(logging.ERROR):
        reporter.record(Loaded(sources=["the rest"], failures=failures), len(order))
    if not section.is_training and len(failures) > section.options.max_bad_sample_ratio * len(order):
        cause = survey.failures.counts().most_common(1)[0][0]
        raise TrainingFailed(
            f"{len(failures):,} of the {len(order):,} evaluation samples cannot be loaded, which is too many to choose "
            f"the best model by. Mainly {survey.failures[cause].summary(cause)}"
        )
