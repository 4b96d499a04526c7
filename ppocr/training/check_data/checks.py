"""The order of the checks: training's own, and then those that it has no time for."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, Collection

from ..config import Config
from ..data.loading.data_warnings import warn_about_data
from ..errors import TrainingFailed, exit_code_of, message_for
from ..trainer import Trainer
from .datasets import Dataset, open_datasets
from .dry_run import start_dry_run
from .duplicates import find_duplicates
from .first_updates import take_first_updates
from .report import Report
from .survey import replay_first_epoch, take_survey

logger = logging.getLogger("ppocr")


def run_checks(draft: Config, overridden: Collection[str], closing: contextlib.ExitStack) -> Report:
    logger.info("Starting a dry run, which writes no checkpoint.")
    dry_run = start_dry_run(draft, overridden, closing)
    report = Report(dry_run.exit_code, dry_run.obstacle, device_problem=dry_run.device_problem)
    datasets = open_datasets(draft, overridden, dry_run)
    if not dry_run.trainer:
        _warn_about(datasets)
    report.surveys = [take_survey(dataset) for dataset in datasets]
    find_duplicates(report.surveys)
    if dry_run.trainer and not report.obstacle:
        _go_on_to_train(dry_run.trainer, report)
    return report


def _warn_about(datasets: list[Dataset]) -> None:
    sources: list[Any] = [*datasets, None]  # only their readers and audits are looked at
    with contextlib.suppress(TypeError, ValueError, LookupError, ArithmeticError):  # from the value that was refused
        warn_about_data(datasets[0].section.config, sources[0], sources[1])


def _go_on_to_train(trainer: Trainer, report: Report) -> None:
    try:
        for survey in report.surveys:
            replay_first_epoch(survey)
        report.forecast = take_first_updates(trainer, is_stand_in=bool(report.device_problem))
    except Exception as error:
        report.exit_code, report.obstacle = exit_code_of(error), message_for(error)
        report.has_started = isinstance(error, TrainingFailed)
