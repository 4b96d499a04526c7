"""Does what training does before its first step, with the same code, but leaves the run's folder alone."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import logging
from dataclasses import dataclass, field
from pathlib import Path

from .. import build
from ..checkpoint import resuming
from ..checkpoint.folder import RunFolder
from ..checkpoint.stored import Checkpoint
from ..commands import message_for
from ..compat import host
from ..compat.host import Config
from ..data.loading.batches import BatchSource
from ..errors import Refusal, exit_code_of
from ..options import Options
from ..reporting import summary
from ..reporting.profiling import Profiling
from ..runtime import device
from ..runtime.ranks import Ranks
from ..runtime.status import Launch
from ..step.schedule import Timetable
from .folders import require_writable
from .log_capture import logging_from


@dataclass
class Rehearsal:
    exit_code: int = 0
    obstacle: str | None = None  # the message that training would end with
    device_problem: str | None = None
    checkpoint: Checkpoint | None = None
    sources: dict[str, BatchSource | None] = field(default_factory=dict)  # empty if they could not be opened

    def stop(self, error: Exception) -> None:
        self.exit_code, self.obstacle = exit_code_of(error), message_for(error)


class _Onlooker(Ranks):
    """Only the first rank writes into the run's folder."""

    @property
    def is_first(self) -> bool:
        return False


def rehearse(config: Config, options: Options, closing: contextlib.ExitStack) -> Rehearsal:
    rehearsal = Rehearsal()
    try:
        device.select(options)
    except Refusal as refusal:
        rehearsal.device_problem = str(refusal)
    # The card may be full with a run, or on another machine; no check needs it.
    if rehearsal.device_problem or not device.is_cpu():
        options = dataclasses.replace(options, use_amp=False)
        device.select(Options())
    host.adopt_logger()
    config["Global"]["distributed"] = False
    try:
        _start(rehearsal, copy.deepcopy(config), options, closing)
    except Exception as error:
        rehearsal.stop(error)
    if not rehearsal.sources:
        closing.close()  # lets go of the datasets, which are then opened anew
    return rehearsal


def _start(rehearsal: Rehearsal, config: Config, options: Options, closing: contextlib.ExitStack) -> None:
    ranks, folder = _Onlooker(), RunFolder(Path(options.save_model_dir))
    build.refuse_what_cannot_be_honoured(config, options, ranks)
    if config.get("profiler_options"):
        Profiling(config["profiler_options"])
    require_writable(folder.path, "Global.save_model_dir")
    if not folder.path.is_dir():
        options = dataclasses.replace(options, auto_resume=False)
    origin = rehearsal.checkpoint = resuming.choose(config, options, folder, Launch())
    parts = build.build_parts(config, options, ranks, origin, closing)
    rehearsal.sources = {"Train": parts.train, "Eval": parts.evaluation}
    timetable = Timetable.of(parts, resuming.restore(parts, origin) if origin else resuming.after_epoch(parts, 0))
    with logging_from(logging.WARNING):
        summary.open_run(parts, timetable.last_step, timetable.evaluation_count)
