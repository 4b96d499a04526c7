"""Runs the tools/train.py of the current folder, and prints the clocks at each step and evaluation. For speed.py."""

from __future__ import annotations

import json
import logging
import math
import os
import re
import runpy
import sys
import time
from typing import Any


def report(**values: Any) -> None:
    clocks = {"processor": time.process_time(), "wall": time.perf_counter()}
    print("\nreported", json.dumps({**clocks, **values}), flush=True)


def watch(*arguments: Any, **options: Any) -> logging.LogRecord:
    record = logging.LogRecord(*arguments, **options)
    message = record.getMessage()
    step = re.search(
        r"global_step: (\d+), .*avg_reader_cost: ([\d.]+) s.*avg_samples: ([\d.]+), ips: ([\d.]+)", message
    )
    if step:
        report(event="step", reader=float(step[2]), logged=float(step[3]) / float(step[4]))
    elif "cur metric" in message:
        report(event="evaluated")
    return record


def peak_megabytes() -> float:
    import paddle

    if paddle.get_device() != "cpu":
        return paddle.device.cuda.max_memory_reserved() / 2**20
    if sys.platform == "win32":
        return math.nan
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


if __name__ == "__main__":
    sys.path[:1] = [os.getcwd(), os.path.abspath("tools")]
    logging.setLogRecordFactory(watch)
    try:
        runpy.run_path("tools/train.py", run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
    report(event="ended", megabytes=peak_megabytes())
