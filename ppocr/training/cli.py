"""The train and check-data commands. Imports are late, so that the watching process stays small."""

from __future__ import annotations

import faulthandler
import os
import sys
from typing import NoReturn

from .errors import RestartNeeded
from .runtime import watchdog
from .runtime.signals import StopRequest
from .runtime.status import Status


def train() -> NoReturn:
    if watchdog.should_watch():
        sys.exit(watchdog.Watchdog(watchdog.own_command() + sys.argv[1:]).run())
    from .commands import explained

    status = Status()
    stop = StopRequest(status.is_watched)
    try:
        code = explained(lambda: _train(status, stop))
    except SystemExit as exit_request:  # from argparse, or from a host's code
        status.note(exit_code=exit_request.code if isinstance(exit_request.code, int) else int(bool(exit_request.code)))
        raise
    status.note(exit_code=code)
    wandb_run = sys.modules.get(f"{__package__}.reporting.wandb_run")
    if wandb_run and wandb_run.is_still_waiting():
        os._exit(code)
    sys.exit(code)


def _train(status: Status, stop: StopRequest) -> None:
    stop.listen()
    from .config import ArgsParser
    from .config.validation import read_command_line
    from .runtime import tuning

    _, config, options = read_command_line(ArgsParser(description="Train an OCR model."))
    status.note(max_restarts=options.max_restarts)

    with tuning.importing():
        from . import build
        from .compat import host
        from .runtime import device
        from .trainer import Run

    stop.listen()
    if sys.__stderr__:
        faulthandler.enable(sys.__stderr__, all_threads=False)
    device.select(options)
    tuning.keep_freed_memory()
    host.adopt_logger()
    config["Global"]["distributed"] = os.environ.get("PADDLE_TRAINERS_NUM", "1") != "1"
    try:
        Run(config, options, status, stop).conduct(lambda *needs: build.build_parts(config, options, *needs))
    except Exception as error:
        if status.is_watched and (isinstance(error, RestartNeeded) or device.is_lost(error)):
            status.note(failure=str(error)[-1000:])
            os._exit(1)  # a lost device can hang Paddle's own shutdown
        raise


def check_data() -> NoReturn:
    from .commands import explained

    def check() -> int:
        from .check_data.command import check_data

        return check_data()

    sys.exit(explained(check))
