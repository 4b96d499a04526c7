"""The order of the checks: training's own, and then those that it has no time for."""

from __future__ import annotations

import contextlib
import logging
from typing import Collection

from ..compat import patches
from ..config import Config
from ..errors import Refusal, TrainingFailed
from ..runtime import device
from ..runtime.options import DeviceOptions
from .dry_run import DryRun
from .duplicates import find_duplicates
from .first_updates import take_first_updates
from .report import Report

logger = logging.getLogger("ppocr")


def run_checks(draft: Config, overridden: Collection[str], closing: contextlib.ExitStack) -> Report:
    logger.info("Starting a dry run, which writes no checkpoint.")
    report = Report(device_problem=_select_device(draft))
    dry_run = DryRun(draft, overridden)
    patches.adopt_hosts_logger()
    try:
        dry_run.start(closing)
    except Exception as error:
        report.end_with(error)
    report.inspections = dry_run.inspections()
    for inspection in report.inspections:
        inspection.take()
    find_duplicates(report.inspections)
    if dry_run.trainer and not report.obstacle:
        try:
            for inspection in report.inspections:
                inspection.replay_first_epoch()
            report.forecast = take_first_updates(dry_run.trainer, is_stand_in=bool(report.device_problem))
        except Exception as error:
            report.end_with(error)
            report.has_started = isinstance(error, TrainingFailed)
    return report


def _select_device(draft: Config) -> str | None:
    """Returns why the recipe's is not at hand. The data may be checked on one machine, and trained on with another."""
    try:
        device.select(DeviceOptions.read(draft["Global"]))
    except Refusal as refusal:
        draft["Global"]["use_amp"] = False
        device.select(DeviceOptions())
        return str(refusal)
    return None
