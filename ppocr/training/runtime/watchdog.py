"""Runs the trainer as a child, to explain and survive the crashes that no process can catch in itself.

It imports only the standard library, so it holds no GPU memory and cannot share the child's fault.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from . import signals
from .installation import ASK_THE_DOCTOR
from .status import BOARD_BYTES, ENVIRONMENT_KEY, Launch, Phase, read_notes

_POLL_SECONDS = 0.25
_MEMORY = "The usual cause is that the machine ran out of memory and the system ended the process."
_NATIVE = "This is a fault in native code: Paddle, the GPU driver or an image library."
_CRASHES = {
    "SIGKILL": _MEMORY,
    "SIGBUS": "The usual cause is a full /dev/shm or a drive that went away.",
    "SIGILL": "This build of Paddle uses instructions that the processor lacks.",
}
_WINDOWS_CRASHES = {
    0xC0000005: "an access violation",
    0xC0000017: "a lack of memory",
    0xC000001D: "an illegal instruction",
    0xC00000FD: "a stack overflow",
    0xC000012D: "a full page file",
    0xC0000374: "a corrupted heap",
    0xC0000409: "an abort",
}


def should_watch() -> bool:
    if os.environ.get(ENVIRONMENT_KEY) or os.environ.get("PPOCR_NO_WATCHDOG"):
        return False
    # A debugger or a notebook follows this process and would not see the child.
    return sys.gettrace() is None and not {"bdb", "debugpy", "pydevd", "ipykernel"}.intersection(sys.modules)


def own_command() -> list[str]:
    """The command that started this process, without its arguments."""
    main = sys.modules["__main__"]
    script = getattr(main, "__file__", "")
    if getattr(main, "__spec__", None) is None and os.path.isfile(script):
        return [sys.executable, script]
    return [sys.executable, "-m", "ppocr.training", "train"]


def how_to_resume() -> str:
    arguments = sys.argv[1:]
    flag = "Global.auto_resume=true"
    if os.environ.get("PADDLE_TRAINERS_NUM", "1") != "1":
        return f"To resume, run the same launch command with: -o {flag}"
    command = own_command() + arguments + (["-o", flag] if arguments[-1:] != [flag] else [])
    return f"To resume: {subprocess.list2cmdline(command) if sys.platform == 'win32' else shlex.join(command)}"


def describe_exit(code: int) -> tuple[str, str]:
    """What ended a process that did not say why, and what that usually means."""
    if code & 0xFFFFFFFF in _WINDOWS_CRASHES:
        return f"was ended by {_WINDOWS_CRASHES[code & 0xFFFFFFFF]} (0x{code & 0xFFFFFFFF:08X})", _NATIVE
    if code < 0:
        name = signals.name_of(-code)
        return f"was ended by {name}", _CRASHES.get(name, _NATIVE)
    return f"ended abruptly with exit code {code}", _NATIVE


class _NoTemporaryFile(Exception):
    pass


def _new_board() -> str:
    """Creates the file for the child's notes, at full size: a mapped file that finds no room later is a crash."""
    path = ""
    try:
        descriptor, path = tempfile.mkstemp(prefix="ppocr-status-")
        with os.fdopen(descriptor, "wb") as board:
            board.write(bytes(BOARD_BYTES))
    except OSError as error:
        with contextlib.suppress(OSError):
            os.unlink(path)
        raise _NoTemporaryFile(f"{tempfile.tempdir or 'none is usable'}: {error.strerror}") from error
    return path


class _Siblings:
    """The watchdogs of the other ranks. Ranks can only rejoin together, so one restart is everyone's."""

    def __init__(self) -> None:
        endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
        self.span_machines = len({endpoint.rpartition(":")[0] for endpoint in endpoints}) > 1
        job = f"ppocr-restart-{os.getppid()}-{endpoints[0].rpartition(':')[2]}"
        self._folder = Path(tempfile.gettempdir(), job) if len(endpoints) > 1 else None

    def ask_restart(self, number: int, in_step: bool) -> None:
        if self._folder:
            try:
                self._folder.mkdir(exist_ok=True)
                (self._folder / f"{number}{'-in-step' * in_step}").touch()
            except OSError as error:
                raise _NoTemporaryFile(f"{self._folder.parent}: {error.strerror}") from error

    def asked(self, number: int, in_step: bool = False) -> bool:
        suffixes = ["-in-step"] if in_step else ["-in-step", ""]
        return bool(self._folder and any((self._folder / f"{number}{suffix}").exists() for suffix in suffixes))

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)


class Watchdog:
    def __init__(self, command: list[str]) -> None:
        self.command = command
        self._launch = Launch(watchdog=os.getpid())
        self._siblings = _Siblings()
        self._child: subprocess.Popen[bytes] | None = None
        self.notes: dict[str, Any] = {}
        self._stop_signal = 0

    def run(self) -> int:
        previous = signals.handle_stops(self._on_signal)
        try:
            while True:  # bounded by max_restarts
                code = self._run_child()
                outcome = self._judge(code)
                if outcome is not None:
                    return outcome
        except _NoTemporaryFile as error:
            self.say(
                f"Cannot write to the temporary folder ({error}). Free some space there, or point "
                f"{'TEMP' if sys.platform == 'win32' else 'TMPDIR'} at another folder. {self.what_is_left()}"
            )
            return 1
        finally:
            self._siblings.close()
            signals.restore(previous)

    def _on_signal(self, number: int, frame: Any) -> None:
        is_second_interrupt = self._stop_signal and number == signal.SIGINT
        self._stop_signal = self._stop_signal or number
        if self._child is not None and is_second_interrupt:
            self._child.kill()
        elif self._child is not None and sys.platform != "win32":  # there the console tells the child itself
            self._child.send_signal(number)

    def _run_child(self) -> int:
        self._launch.board = _new_board()
        try:
            with open(self._launch.board, "rb", buffering=0) as board:
                self._child = self.start({**os.environ, ENVIRONMENT_KEY: self._launch.encode()})
                if self._stop_signal:
                    self._child.terminate()
                code = self._wait(self._child)
                self.notes = read_notes(board.read())
                return code
        finally:
            self._child = None
            with contextlib.suppress(OSError):
                os.unlink(self._launch.board)

    def start(self, environment: dict[str, str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(self.command, env=environment)

    def _wait(self, child: subprocess.Popen[bytes]) -> int:
        while True:
            try:
                return child.wait(_POLL_SECONDS)
            except subprocess.TimeoutExpired:
                if self._siblings.asked(self._launch.restarts + 1):
                    child.kill()

    def _judge(self, code: int) -> int | None:
        """Explains how the child ended. Returns the command's exit code, or None to start the child again."""
        notes = self.notes
        number = self._launch.restarts + 1
        if "exit_code" in notes:  # even if the interpreter then crashed while shutting down
            return int(notes["exit_code"])
        stop_signal = self._stop_signal or (-code if -code in signals.STOP_SIGNALS else 0)
        if stop_signal:
            self.say(f"Stopped at once by {signals.name_of(stop_signal)}. {self.what_is_left()}")
            return 128 + stop_signal

        if notes.get("phase") == Phase.DEVICE_CHECK.name:  # a missing library ends every new process alike
            self.say(f"The process {describe_exit(code)[0]} during {Phase.DEVICE_CHECK.value}. {notes['advice']}")
            return 2
        if not self._siblings.asked(number):
            what, meaning = ("could not go on", notes["failure"]) if "failure" in notes else describe_exit(code)
            step = f" at step {notes['step']}" if "step" in notes else ""
            phase = Phase[notes.get("phase", Phase.START.name)]
            crash = f"The training process {what}{step}, during {phase.value}. {meaning}"
            allowed = 0 if self._siblings.span_machines else notes.get("max_restarts", 0)
            if number > allowed:
                tried = f"It was restarted {allowed} time(s), the limit in Global.max_restarts. " if allowed else ""
                remedy = "Try a smaller Global.micro_batch_size, fewer num_workers, or another version of Paddle."
                self.say(f"{crash} {remedy} {ASK_THE_DOCTOR} {tried}{self.what_is_left()}")
                return 1
            in_step = phase in (Phase.PASSES, Phase.OPTIMIZER)
            self._siblings.ask_restart(number, in_step)
            self._launch.crashes_in_step += in_step
            origin = "the last checkpoint" if notes.get("can_resume") else "the beginning"
            self.say(f"{crash} Restart {number} of {allowed}, from {origin}{', with less memory' * in_step}.")
        else:
            self._launch.crashes_in_step += self._siblings.asked(number, in_step=True)
        self._launch.restarts = number
        return None

    def what_is_left(self) -> str:
        if not self.notes.get("can_resume"):
            return "No checkpoint had been written yet."
        return f"The last checkpoint is intact. {how_to_resume()}"

    def say(self, message: str) -> None:
        line = f"[{time.strftime('%Y/%m/%d %H:%M:%S')}] ppocr ERROR: {message}\n"
        with contextlib.suppress(OSError):
            sys.stderr.write(line)
            sys.stderr.flush()
        if "log" in self.notes:
            with contextlib.suppress(OSError), open(self.notes["log"], "a", encoding="utf-8", errors="replace") as log:
                log.write(line)
