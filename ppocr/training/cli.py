"""The train and check-data commands. Imports are late, so that the watching process stays small."""

from __future__ import annotations

import faulthandler
import os
import sys
from typing import Callable, NoReturn

from .errors import RestartNeeded, Stopped, exit_code_of, message_for
from .runtime import installation, process_settings, watchdog
from .runtime.signals import StopRequest
from .runtime.status import Status


def train() -> NoReturn:
    if watchdog.should_watch():
        sys.exit(watchdog.Watchdog(watchdog.own_command() + sys.argv[1:]).run())

    status = Status()
    stop = StopRequest(status.is_watched)
    try:
        code = explained(lambda: run_training(status, stop))
    except SystemExit as exit_request:  # from argparse, or from a host's code
        status.note(exit_code=exit_request.code if isinstance(exit_request.code, int) else int(bool(exit_request.code)))
        raise
    leave(status, code)


def leave(status: Status, code: int) -> NoReturn:
    status.note(exit_code=code)
    wandb_run = sys.modules.get(f"{__package__}.reporting.wandb_run")
    if wandb_run and wandb_run.is_still_waiting():
        os._exit(code)
    sys.exit(code)


def run_training(status: Status, stop: StopRequest) -> None:
    stop.listen()
    from .config.reader import ArgsParser
    from .config.validation import read_command_line

    args, draft, options = read_command_line(ArgsParser(description="Train an OCR model."))
    status.note(max_restarts=options.runtime.max_restarts)
    with process_settings.importing():
        from .compat import patches
        from .run import open_run
        from .runtime import device
        from .runtime.device_check import require_working_device

    stop.listen()
    if sys.__stderr__:
        faulthandler.enable(sys.__stderr__, all_threads=False)
    device.select(options.device)
    require_working_device()
    process_settings.keep_freed_memory()
    patches.adopt_hosts_logger()
    try:
        with open_run(draft, args.opt, status, stop) as run:
            run.train()
    except Exception as error:
        if status.is_watched and (isinstance(error, RestartNeeded) or device.is_lost(error)):
            status.note(failure=str(error)[-1000:])
            os._exit(1)  # a lost device can hang Paddle's own shutdown
        raise


def command(work: Callable[[], int | None]) -> Callable[[], NoReturn]:
    """Makes a function a console script, which ends as `explained` says."""
    return lambda: sys.exit(explained(work))


@command
def check_data() -> int:
    from .check_data.command import check_data

    process_settings.keep_freed_memory()  # as in training, whose speed it measures
    return check_data()


def explained(work: Callable[[], int | None]) -> int:
    """Runs a command and returns its exit code. Whatever ended it is the last thing printed."""
    from .runtime import logs

    logger = logs.start()
    try:
        prepare_for_paddle()
        return work() or 0
    except KeyboardInterrupt:
        logger.error("Stopped by Ctrl-C.")
        return 130
    except (Exception, Stopped) as error:
        logger.error("%s", message_for(error))
        return exit_code_of(error)


def prepare_for_paddle() -> None:
    from .compat import patches

    installation.require_packages()
    patches.before_importing_paddle()
    patches.hide_paddles_notices()
