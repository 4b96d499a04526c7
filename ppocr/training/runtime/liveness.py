"""Tells whether a process is alive, without signalling it on Windows, where any signal kills."""

from __future__ import annotations

import ctypes
import os
import signal
import sys
import threading
import time
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_QUERY_LIMITED_INFORMATION = 0x1000
_STILL_ACTIVE = 259
_ACCESS_DENIED = 5

UNKNOWN_START = "unknown"


def start_of(pid: int) -> str | None:
    """When the process started, which tells it from a later one with its number. None if it is gone."""
    if sys.platform == "win32":
        return _start_on_windows(pid)
    try:
        state, *rest = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return None if state == b"Z" else rest[18].decode()
    except (OSError, ValueError):
        pass
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return None
    except PermissionError:
        pass
    return UNKNOWN_START


if sys.platform == "win32":

    def _start_on_windows(pid: int) -> str | None:
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.OpenProcess.restype = ctypes.c_void_p
        handle = ctypes.c_void_p(kernel.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid))
        if not handle:
            return UNKNOWN_START if ctypes.get_last_error() == _ACCESS_DENIED else None
        code = ctypes.c_ulong()
        times = [ctypes.c_ulonglong() for _ in range(4)]
        kernel.GetExitCodeProcess(handle, ctypes.byref(code))
        kernel.GetProcessTimes(handle, *map(ctypes.byref, times))
        kernel.CloseHandle(handle)
        return str(times[0].value) if code.value == _STILL_ACTIVE else None


def end_with(parent: int) -> None:
    """Ends this process when `parent` ends, however that happens. On Linux, the thread that started it must last."""
    if sys.platform == "linux":
        # The kernel acts even while native code holds the interpreter.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    started = start_of(parent)

    def follow() -> None:
        while started is not None and start_of(parent) == started:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=follow, name="follow-parent", daemon=True).start()
