"""Builds the trainer as `trainer.train` does, and leaves the run's folder alone."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Collection

from .. import build
from ..checkpoint.resuming import choose_checkpoint
from ..checkpoint.stored import Checkpoint
from ..compat import patches
from ..config import Config
from ..diagnosis.explaining import explaining
from ..errors import Refusal, exit_code_of, message_for
from ..options import Options
from ..resolve import resolve
from ..runtime import device
from ..runtime.device_check import require_working_device
from ..runtime.ranks import Ranks
from ..runtime.signals import StopRequest
from ..runtime.status import Status
from ..trainer import Trainer
from .folders import require_writable
from .log_capture import logging_from


@dataclass
class DryRun:
    """Each of the last three is None if training would not get that far."""

    exit_code: int = 0
    obstacle: str | None = None  # the message that training would end with
    device_problem: str | None = None
    checkpoint: Checkpoint | None = None
    config: Config | None = None  # resolved
    trainer: Trainer | None = None


def start_dry_run(draft: Config, overridden: Collection[str], closing: contextlib.ExitStack) -> DryRun:
    dry_run = DryRun()
    try:
        device.select(Options.read(draft["Global"]))
    except Refusal as refusal:
        dry_run.device_problem = str(refusal)
        # The data may be checked on one machine, and trained on with another.
        draft["Global"]["use_amp"] = False
        device.select(Options())
    patches.adopt_hosts_logger()
    try:
        _build_trainer(dry_run, draft, overridden, closing)
    except Exception as error:
        dry_run.exit_code, dry_run.obstacle = exit_code_of(error), message_for(error)
    if not dry_run.trainer:
        closing.close()  # lets go of the datasets, which are then opened anew
    return dry_run


def _build_trainer(dry_run: DryRun, draft: Config, overridden: Collection[str], closing: contextlib.ExitStack) -> None:
    given, ranks, status, stop = Options.read(draft["Global"]), Ranks(), Status(), StopRequest(is_watched=False)
    require_working_device()
    build.require_supported(draft, given, ranks)
    require_writable(Path(given.save_model_dir), "Global.save_model_dir")
    checkpoint = dry_run.checkpoint = choose_checkpoint(draft, given, status.launch)
    dry_run.config, options = resolve(draft, overridden, checkpoint)
    with explaining(dry_run.config):
        dry_run.trainer = Trainer.from_config(dry_run.config, options, ranks, status, stop, checkpoint, None, closing)
        dry_run.trainer.resume(checkpoint)
        dry_run.trainer.try_a_batch()
    with logging_from(logging.WARNING):
        dry_run.trainer.log_plan()
