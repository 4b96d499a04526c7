"""One live run to a folder. The lock is a plain file, since mounted drives have no other kind."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading
import time
from pathlib import Path
from typing import Any, Iterator

from ..errors import Refusal
from ..runtime import liveness

LOCK_FILE = ".claim"
HEARTBEAT_SECONDS = 10
LAPSE_SECONDS = 60  # of a claim whose process we cannot look at


def _machine() -> str:
    # Containers can share a name and still number their processes apart.
    with contextlib.suppress(OSError):
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def _live_holder(path: Path) -> str | None:
    try:
        age = time.time() - path.stat().st_mtime
        holder: dict[str, Any] = json.loads(path.read_bytes())
        machine = holder["machine"]
        pid = holder["pid"]
        started = holder["started"]
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        return None  # its process died before it had written the claim
    if machine == _machine() and liveness.start_of(pid) != started:
        return None
    if machine == _machine() and not _is_same(holder.get("folder", path.parent), path.parent):
        return None  # the claim came along when the folder was copied or moved
    if machine == _machine() and started != liveness.UNKNOWN_START:
        return f"process {pid}"
    if age < LAPSE_SECONDS:
        return f"process {pid} on {machine.split()[0]}; if that has ended, its claim lapses within {LAPSE_SECONDS} s"
    return None


def _is_same(claimed: str | Path, folder: Path) -> bool:
    return os.path.exists(claimed) and os.path.samefile(claimed, folder)


def _take(path: Path, mine: bytes, setting: str) -> None:
    for _ in range(5):
        try:
            with open(path, "xb") as file:
                file.write(mine)
            return
        except FileExistsError:
            seen = _content(path)
        time.sleep(0.05)  # a rival that has just made the file needs a moment to fill it
        holder = _live_holder(path)
        if holder:
            raise Refusal(f"Another run is using {path.parent} ({holder}). Stop it, or choose another {setting}.")
        if _content(path) == seen:
            path.unlink(missing_ok=True)
    raise Refusal(f"Other runs keep claiming {path.parent}. Choose another {setting}.")


def _content(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return None


@contextlib.contextmanager
def locked(folder: Path, setting: str = "Global.save_model_dir") -> Iterator[None]:
    path = folder / LOCK_FILE
    pid = os.getpid()
    claim = {"machine": _machine(), "pid": pid, "started": liveness.start_of(pid), "folder": os.path.abspath(folder)}
    mine = json.dumps(claim).encode()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _take(path, mine, setting)
    except OSError as error:
        raise Refusal(f"{setting}: cannot write to {folder} ({error.strerror}). Choose another.") from error
    released = threading.Event()

    def beat() -> None:
        while not released.wait(HEARTBEAT_SECONDS):
            with contextlib.suppress(OSError), open(path, "xb") as file:  # the folder was made again
                file.write(mine)
            with contextlib.suppress(OSError):
                os.utime(path)

    threading.Thread(target=beat, name="claim", daemon=True).start()
    try:
        yield
    finally:
        released.set()
        if _content(path) == mine:
            with contextlib.suppress(OSError):  # a claim that stays behind lapses with this process
                path.unlink()
