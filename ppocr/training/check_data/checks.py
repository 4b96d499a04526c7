"""The order of the checks: training's own, and then those that it has no time for."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, Collection

from ..config import Config
from ..data.loading.batches import BatchSource
from ..data.loading.data_warnings import warn_about_data
from ..errors import TrainingFailed
from .datasets import Dataset, open_datasets
from .dry_run import start_dry_run
from .duplicates import find_duplicates
from .log_capture import logging_from
from .report import Report
from .survey import Survey, replay_first_epoch, take_survey

logger = logging.getLogger("ppocr")


def run_checks(draft: Config, overridden: Collection[str], closing: contextlib.ExitStack) -> Report:
    logger.info("Rehearsing the start of training, on the CPU.")
    dry_run = start_dry_run(draft, overridden, closing)
    report = Report(dry_run.exit_code, dry_run.obstacle, device_problem=dry_run.device_problem)
    datasets = open_datasets(draft, overridden, dry_run)
    if not dry_run.trainer:
        _warn_about(datasets)
    report.surveys = [take_survey(dataset) for dataset in datasets]
    find_duplicates(report.surveys)
    if dry_run.trainer and not report.obstacle:
        for survey, source in zip(report.surveys, (dry_run.trainer.train_data, dry_run.trainer.eval_data)):
            _foresee_failures(survey, source, report)
    return report


def _warn_about(datasets: list[Dataset]) -> None:
    sources: list[Any] = [*datasets, None]  # only their readers are looked at
    warn_about_data(datasets[0].section.config, sources[0], sources[1])


def _foresee_failures(survey: Survey, source: BatchSource | None, report: Report) -> None:
    try:
        replay_first_epoch(survey)
        _load_first_batch(source)
    except TrainingFailed as failure:
        if survey.dataset.section.is_training:
            report.exit_code, report.obstacle, report.has_started = failure.exit_code, str(failure), True
        else:
            logger.warning("Every evaluation would fail: %s", failure)


def _load_first_batch(source: BatchSource | None) -> None:
    """Samples that are sound one by one may still not form a batch."""
    if source and len(source.batch_sizes(1)):
        with logging_from(logging.ERROR), contextlib.closing(source):
            list(source.batches(1, [0]))
