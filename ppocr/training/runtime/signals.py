"""Turns Ctrl-C and SIGTERM into a request that the loop honours between updates."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from typing import Any, Callable, Iterator

from ..errors import Stopped

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


def handle_stops(handler: Callable[[int, Any], None]) -> dict[int, Any]:
    """Installs `handler`, and returns those that it replaced."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    # nohup asks that a closed terminal be ignored.
    wanted = [each for each in STOP_SIGNALS if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]
    return {number: signal.signal(number, handler) for number in wanted}


def restore(handlers: dict[int, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, signal.SIG_DFL if handler is None else handler)


def name_of(number: int) -> str:
    if number == signal.SIGINT:
        return "Ctrl-C"
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


class StopRequest:
    """Raises `Stopped` at once until `defer` is called, since there is nothing to save before that."""

    def __init__(self, is_watched: bool) -> None:
        self.signal_number = 0
        self._is_deferred = False
        # A watched process gets one Ctrl-C twice, from the terminal and from the watchdog, so the watchdog counts.
        self._counts_interrupts = not is_watched
        self._pid = os.getpid()

    def defer(self) -> None:
        self._is_deferred = True

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        previous = handle_stops(self._on_signal)
        try:
            yield
        finally:
            restore(previous)

    def listen(self) -> None:
        """For the life of the process. Call it again after importing Paddle, which takes SIGTERM for itself."""
        handle_stops(self._on_signal)

    def _on_signal(self, number: int, frame: Any) -> None:
        if os.getpid() != self._pid:
            return  # a worker that has only just been forked
        if self.signal_number:
            if number == signal.SIGINT and self._counts_interrupts:
                os._exit(128 + number)
            return
        self.signal_number = number
        if not self._is_deferred:
            raise Stopped(number)
        # Not the logger: the signal may have arrived in the middle of its write.
        with contextlib.suppress(OSError):
            os.write(2, b"\nStopping after this update, to save it. Press Ctrl-C again to stop at once.\n")
