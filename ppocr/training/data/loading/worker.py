"""One loader process, and the thread in the main process that feeds it."""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import multiprocessing.util
import os
import queue
import signal
import socket
import sys
import threading
from concurrent.futures import Future
from typing import Any, Callable, Iterator

import cv2

from ...errors import Explained, Refusal, TrainingFailed, describe
from ...runtime import liveness, process_settings
from . import transport

# The main process decides when to stop, and needs its workers to finish the current update.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class WorkerLost(Exception):
    pass


def start_method() -> str:
    method = os.environ.get("PPOCR_START_METHOD") or ("fork" if sys.platform == "linux" else "spawn")
    available = [name for name in multiprocessing.get_all_start_methods() if name != "forkserver"]
    if method not in available:
        raise Refusal(f"PPOCR_START_METHOD is {method!r}. It can be {' or '.join(available)} here.")
    return method


class Worker:
    def __init__(self, work: Callable[[Any], Any]) -> None:
        context: Any = multiprocessing.get_context(start_method())
        connection, far_end = socket.socketpair()
        connection.settimeout(None)
        self.process = context.Process(target=_serve, args=(work, far_end, os.getpid()), daemon=True)
        with far_end, _stop_signals_held():
            self.process.start()
        self._jobs: queue.SimpleQueue[tuple[Any, Future[Any]] | None] = queue.SimpleQueue()
        feeder = threading.Thread(target=_feed, args=(connection, self._jobs), daemon=True)
        feeder.start()
        # At exit multiprocessing sends SIGTERM and waits, which a worker would ignore. This runs before that.
        self.stop = multiprocessing.util.Finalize(self, _stop, (self.process, self._jobs), exitpriority=10)

    def submit(self, task: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((task, future))
        return future

    def fate(self) -> str:
        self.process.join(2)
        code = self.process.exitcode
        if code is None or code >= 0:
            return "stopped answering" if code is None else f"exited with code {code}"
        hint = ", as when the machine runs out of memory" if -code == getattr(signal, "SIGKILL", None) else ""
        return f"was ended by signal {-code} ({signal.strsignal(-code)}){hint}"


def _stop(process: Any, jobs: queue.SimpleQueue[Any]) -> None:
    process.kill()
    process.join(5)
    jobs.put(None)


def _feed(connection: socket.socket, jobs: queue.SimpleQueue[Any]) -> None:
    with connection:
        for task, future in iter(jobs.get, None):
            if not future.set_running_or_notify_cancel():
                continue
            try:
                transport.send(connection, task)
                future.set_result(transport.receive(connection))
            except (OSError, EOFError):
                future.set_exception(WorkerLost())
            except Exception as error:
                future.set_exception(TrainingFailed(f"A batch could not be taken from its worker. {describe(error)}"))
            del future  # an idle thread must not keep the last batch alive


@contextlib.contextmanager
def _stop_signals_held() -> Iterator[None]:
    """A child inherits the block, so a Ctrl-C cannot reach it before it has set its own handlers."""
    if sys.platform == "win32":
        yield
        return
    if start_method() == "spawn":
        from multiprocessing import resource_tracker

        resource_tracker.ensure_running()  # starting it lifts the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(work: Callable[[Any], Any], connection: socket.socket, parent_id: int) -> None:
    _reset_signals()
    gc.freeze()  # collecting inherited objects would copy their pages, and could free the parent's GPU memory
    cv2.setNumThreads(0)
    process_settings.keep_freed_memory()
    connection.settimeout(None)
    liveness.end_with(parent_id)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            transport.send(connection, _outcome(work, transport.receive(connection)))


def _outcome(work: Callable[[Any], Any], task: Any) -> Any:
    try:
        return work(task)
    except Explained as error:
        return TrainingFailed(str(error))
    except Exception as error:
        return TrainingFailed(f"A loader worker failed. {describe(error)}")


def _reset_signals() -> None:
    signal.set_wakeup_fd(-1)
    # Paddle's native handlers for crashes do not show in getsignal.
    crashes = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
    for number in signal.valid_signals():
        if number in crashes or callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    for number in (*STOP_SIGNALS, getattr(signal, "SIGBREAK", signal.SIGINT)):
        signal.signal(number, signal.SIG_IGN)
