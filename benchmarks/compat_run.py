"""Runs one config under a time limit and judges what came of it."""

from __future__ import annotations

import contextlib
import importlib
import math
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import compat_child
from compat_config import needed_download, read_config, write_tiny_config

PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
SLOW_IMPORTS = ("paddle", "paddle.distributed.fleet", "paddle.vision", "albumentations", "imgaug", "skimage.morphology")
LOSS = re.compile(r"global_step: (\d+),.*? loss: ([^,\s]+),")
EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
# After its loader's thread has died, upstream waits for ever.
DEAD_LOADER = re.compile(r"^Exception in thread.*^\w*(?:Error|Exception)\b", re.MULTILINE | re.DOTALL)
SAMPLE_ERROR = "When parsing line"
MAX_SAMPLE_ERRORS = 20


def preload() -> None:
    """Pays once for imports that every forked run would repeat."""
    for module in SLOW_IMPORTS:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)


def read_log(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def supervise(host: Path, config_path: Path, log_path: Path, first_loss: bool, time_limit: float) -> str | None:
    """Returns what went wrong with the process, if anything."""
    process = PROCESSES.Process(target=compat_child.train, args=(host, config_path, log_path, first_loss))
    process.start()
    deadline = time.monotonic() + time_limit
    try:
        while time.monotonic() < deadline:
            process.join(0.3)
            log = read_log(log_path)
            if first_loss and LOSS.search(log):
                return None
            if process.exitcode is not None:
                return f"exit code {process.exitcode}" if process.exitcode else None
            if DEAD_LOADER.search(log):
                return "the loader died"
            if log.count(SAMPLE_ERROR) > MAX_SAMPLE_ERRORS:
                return "samples keep failing"
        return f"no end within {time_limit:g} s"
    finally:
        if process.is_alive() and process.pid and hasattr(os, "killpg"):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()


def missing_work(log: str, output: Path, first_loss: bool) -> str | None:
    """Exit code 0 proves nothing: upstream gives it for an empty dataset and for NaN weights."""
    losses = {int(step): float(loss) for step, loss in LOSS.findall(log)}
    if not all(map(math.isfinite, losses.values())):
        return "the loss is not finite"
    if sorted(losses) != ([1] if first_loss else [1, 2]):
        return f"logged {len(losses)} updates"
    if first_loss:
        return None
    if "cur metric" not in log:
        return "no evaluation"
    if not any(path.stat().st_size for path in output.rglob("latest.pdparams")):
        return "no checkpoint"
    return None


def last_error(log: str) -> str:
    if compat_child.REFUSAL in log:
        return compat_child.REFUSAL
    if "in _jit_compile" in log:
        return "a custom C++/CUDA operator did not compile"
    lines = EXCEPTION.findall(log) or log.strip().splitlines() or ["no output"]
    return textwrap.shorten(lines[-1].split(" (at /")[0], 200, placeholder=" ...")


def child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run_config(host: Path, name: str, log_path: Path, accumulate: int, first_loss: bool, time_limit: float) -> dict:
    config = read_config(host / "configs" / name)
    download = needed_download(config)
    if download:
        return {"ran": False, "reason": download}
    log_path.parent.mkdir(parents=True, exist_ok=True)
    log_path.write_bytes(b"")
    started = child_cpu_seconds()
    with tempfile.TemporaryDirectory(dir=host.parent) as scratch:
        try:
            config_path = write_tiny_config(config, host, Path(scratch), accumulate, first_loss)
        except (ImportError, KeyError) as error:
            return {"ran": False, "reason": f"the sweep could not prepare it: {error!r}"}
        failure = supervise(host, config_path, log_path, first_loss, time_limit)
        log = read_log(log_path)
        if failure:
            reason = f"{failure}: {last_error(log)}".replace(scratch, "DATA").replace(str(host), "HOST")
        else:
            reason = missing_work(log, Path(scratch) / "output", first_loss)
    result = {"ran": reason is None, "cpu_seconds": round(child_cpu_seconds() - started, 1)}
    return {**result, "reason": reason} if reason else {**result, "loss": float(LOSS.findall(log)[0][1])}
