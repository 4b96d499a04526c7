"""Opens the run without writing to its folder, and opens as much of the data as it can if the run is refused."""

from __future__ import annotations

import contextlib
import gc
import logging
from dataclasses import dataclass
from typing import Collection, Iterator

import paddle

from .. import build
from ..config import Config
from ..data.labels.reading import RunLabels
from ..data.loading.ctc_lengths import TimeSteps
from ..data.loading.datasets import NothingLoads, dataset_for
from ..data.loading.loader import Loader
from ..data.profile.data_warnings import warn_about_data
from ..data.section import Section, sections_of
from ..errors import message_for
from ..resolve import resolve
from ..run import open_run
from ..runtime.device_check import require_working_device
from ..step.options import AmpOptions
from ..step.precision import Precision
from ..step.time_steps import time_step_meter
from ..trainer import Trainer
from .inspection import Inspection
from .log_capture import logging_from


@dataclass
class DryRun:
    draft: Config
    overridden: Collection[str]
    trainer: Trainer | None = None  # None if training would be refused

    def start(self, closing: contextlib.ExitStack) -> None:
        require_working_device()
        self.trainer = closing.enter_context(open_run(self.draft, self.overridden, is_dry=True)).trainer
        with logging_from(logging.WARNING):
            self.trainer.log_plan()

    def inspections(self) -> list[Inspection]:
        """Of each section as training opened it or, if training was refused, as far as it can be opened."""
        if not self.trainer:
            return self._inspections_after_refusal()
        gap = "It has no samples, so training would not be evaluated."
        sources = zip(sections_of(self.trainer.config), (self.trainer.train_data, self.trainer.eval_data))
        return [
            Inspection(source.dataset) if isinstance(source, Loader) else Inspection(dataset_for(section), [gap])
            for section, source in sources
        ]

    def _inspections_after_refusal(self) -> list[Inspection]:
        gc.collect()  # LMDB will not open a database twice
        gaps: list[str] = []
        config = self.draft  # a draft that cannot be resolved still names the data
        time_steps = None
        labels = RunLabels()
        with logging_from(logging.ERROR), _noting(gaps):
            self.draft["Global"].update(pretrained_model=None, fine_tune=False)  # the weights may be what was refused
            config = resolve(self.draft, self.overridden, None, labels)[0]
            with paddle.utils.unique_name.guard():  # a host's layers may have fixed names, which the dry run has taken
                time_steps = time_step_meter(build.build_network(config)[0], config, Precision(AmpOptions()))
        inspections = [_open_what_can_be(section, time_steps, labels) for section in sections_of(config)]
        inspections[0].gaps[:0] = gaps
        with contextlib.suppress(TypeError, ValueError, LookupError, ArithmeticError):  # from the refused value
            warn_about_data(*(inspection.dataset for inspection in inspections))
        return inspections


def _open_what_can_be(section: Section, time_steps: TimeSteps | None, labels: RunLabels) -> Inspection:
    inspection = Inspection(dataset := dataset_for(section, time_steps, labels))
    for step in (dataset.build, dataset.read):
        with _noting(inspection.gaps):
            step()
    if dataset.can_transform and dataset.time_steps:
        with _noting(inspection.gaps), contextlib.suppress(NothingLoads):  # the inspection will name each sample
            dataset.measure()
    return inspection


@contextlib.contextmanager
def _noting(gaps: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        gaps.append(message_for(error))
