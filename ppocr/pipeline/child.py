"""Calls a function in a process of its own, under the trainer's watchdog.

The caller then holds no GPU memory while a model trains, and a crash in native code reaches it as an error.
"""

from __future__ import annotations

import logging
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, Callable, TypeVar

from ppocr.training import cli
from ppocr.training.errors import Explained, Refusal, Stopped, TrainingFailed, exit_code_of, message_for
from ppocr.training.runtime import logs
from ppocr.training.runtime.signals import StopRequest
from ppocr.training.runtime.status import Phase, Status
from ppocr.training.runtime.watchdog import Watchdog

from . import progress

logger = logging.getLogger("ppocr")

Result = TypeVar("Result")

_ROOT = Path(__file__).resolve().parents[2]
_START = f"import sys; sys.path[0] = sys.argv[1]; from {__name__} import serve; serve(*sys.argv[2:])"
_FIRST_SIGNAL_CODE = 128


class _Watchdog(Watchdog):
    """Keeps its last words for the caller, who raises them."""

    last_words = ""
    relay: threading.Thread | None = None

    def run(self) -> int:
        """A stop that came as the child was ending still stops the caller."""
        return super().run() or (self._stop_signal and _FIRST_SIGNAL_CODE + self._stop_signal)

    def start(self, environment: dict[str, str]) -> subprocess.Popen[bytes]:
        if self.last_words:
            logger.warning("%s", self.last_words)
        display = progress.Display.current
        if sys.stdout is sys.__stdout__ and not display:
            return super().start(environment)
        # A notebook shows only what goes through this process's sys.stdout.
        environment["PYTHONIOENCODING"] = "utf-8"
        child = subprocess.Popen(self.command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.relay = threading.Thread(
            target=_copy_lines, args=(child.stdout, display.take if display else sys.stdout.write), daemon=True
        )
        self.relay.start()
        return child

    def say(self, message: str) -> None:
        self.last_words = message.strip()

    def what_is_left(self) -> str:
        return "The last checkpoint is intact." * bool(self.notes.get("can_resume"))


def _copy_lines(pipe: Any, write: Callable[[str], object]) -> None:
    with pipe:
        for line in pipe:
            write(line.decode("utf-8", "replace"))


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """Returns what the function returns. What ends it early is raised as `Refusal`, `Explained` or `Stopped`."""
    return _call((function, arguments), Explained)


def train(arguments: list[str], rewrite: Callable[[str], str] = str) -> None:
    """`arguments` are those of tools/train.py. `rewrite` is applied to every message."""
    _call((None, (arguments, rewrite)), TrainingFailed)


def _call(request: tuple[Any, ...], failure: type[Explained]) -> Any:
    folder = Path(tempfile.mkdtemp(prefix="ppocr-"))
    try:
        (folder / "request").write_bytes(pickle.dumps((*request, bool(progress.Display.current))))
        watchdog = _Watchdog([sys.executable, "-c", _START, str(_ROOT), "call" if request[0] else "train", str(folder)])
        code = watchdog.run()
        if watchdog.relay:
            watchdog.relay.join(5)  # a loader worker that lingers would hold the pipe open
        has_replied = "exit_code" in watchdog.notes
        reply = pickle.loads((folder / "reply").read_bytes()) if has_replied else watchdog.last_words
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if code > _FIRST_SIGNAL_CODE:
        stopped = Stopped(code - _FIRST_SIGNAL_CODE)
        stopped.message = reply if isinstance(reply, str) else "Stopped by a signal."
        raise stopped
    if code:
        raise Refusal(reply) if code == Refusal.exit_code else failure(reply)
    return reply


def serve(kind: str, folder: str) -> None:
    """The child's side."""
    status = Status()
    stop = StopRequest(status.is_watched)
    rewrite = str
    code = 0
    reply = None
    logs.start()
    try:
        stop.listen()
        if kind == "call":  # before Paddle is imported
            os.environ.setdefault("GLOG_minloglevel", "2")  # Paddle 3.3 warns of its own code in every export
        cli.prepare_for_paddle()
        function, arguments, progress.is_relayed = pickle.loads(Path(folder, "request").read_bytes())
        if function:
            stop.listen()
            status.note(phase=Phase.EVALUATION)
            reply = function(*arguments)
        else:
            sys.argv[1:], rewrite = arguments
            logger.addFilter(_Rewriter(rewrite))
            cli.run_training(status, stop)
    except (Exception, Stopped) as error:
        code = exit_code_of(error)
        reply = rewrite(message_for(error))
        logger.debug("%s", reply)  # to train.log alone, since the caller shows it
    Path(folder, "reply").write_bytes(pickle.dumps(reply))
    cli.leave(status, code)


class _Rewriter(logging.Filter):
    def __init__(self, rewrite: Callable[[str], str]) -> None:
        super().__init__()
        self._rewrite = rewrite

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg = self._rewrite(record.getMessage())
        record.args = ()
        return True
