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
import timeit
from typing import Any, Callable

MATRIX_SIDE = 1024
operations = 0


def rnn_products(result: Any, x: Any, state: Any, weights: list[Any], *_: Any) -> tuple[int, int]:
    return x.shape[0] * x.shape[1] * sum(math.prod(weight.shape) for weight in weights), 2 * (not x.stop_gradient)


def products(each_value: Callable[..., int]) -> Callable[..., tuple[int, int]]:
    def count(result: Any, x: Any, y: Any, *rest: Any) -> tuple[int, int]:
        gradients = 0 if result.stop_gradient else (not x.stop_gradient) + (not y.stop_gradient)
        return math.prod(result.shape) * each_value(x, y, *rest), gradients

    return count


# Paddle's operators that are matrix products: their multiplications, and how many gradients cost as much again.
PRODUCTS = {
    "matmul": products(lambda x, y, transposes_x=False, *_: x.shape[-2 if transposes_x else -1]),
    **dict.fromkeys(("linear", "linear_v2"), products(lambda x, *_: x.shape[-1])),
    "conv2d": products(lambda x, weight, *_: math.prod(weight.shape[1:])),
    "conv2d_transpose": products(
        lambda x, weight, stride, *_: math.prod(weight.shape) // weight.shape[1] // math.prod(stride)
    ),
    "rnn": rnn_products,
}


def counted(operator: Callable[..., Any], count: Callable[..., tuple[int, int]]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        global operations
        result = operator(*arguments, **options)
        multiplications, gradients = count(result, *arguments)
        operations += 2 * multiplications * (1 + gradients)
        return result

    return call


def start_counting() -> None:
    import paddle

    for name in PRODUCTS.keys() & vars(paddle._C_ops).keys():
        setattr(paddle._C_ops, name, counted(getattr(paddle._C_ops, name), PRODUCTS[name]))
    # Paddle 3.3 binds this one past _C_ops.
    if not hasattr(paddle.matmul, "__code__"):
        paddle.matmul = lambda x, y, transpose_x=False, transpose_y=False: paddle._C_ops.matmul(
            x, y, transpose_x, transpose_y
        )


def report(**values: Any) -> None:
    clocks = {"processor": time.process_time(), "wall": time.perf_counter(), "operations": operations}
    print("\nreported", json.dumps({**clocks, **values}), flush=True)


def watch(*arguments: Any, **options: Any) -> logging.LogRecord:
    record = logging.LogRecord(*arguments, **options)
    message = record.getMessage()
    step = re.search(
        r"global_step: (\d+), .*avg_reader_cost: ([\d.]+) s.*avg_samples: ([\d.]+), ips: ([\d.]+)", message
    )
    if step:
        report(event="step", reader=float(step[2]), logged=float(step[3]) / float(step[4]))
        if step[1] == "1" and "SPEED_COUNT" in os.environ:
            start_counting()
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


def matrix_rate() -> float:
    """Operations for each second of processor time, in the best of several large products."""
    import paddle

    matrix = paddle.rand([MATRIX_SIDE] * 2)
    return 2 * MATRIX_SIDE**3 / min(timeit.repeat(lambda: matrix @ matrix, timer=time.process_time, number=1))


if __name__ == "__main__":
    sys.path[:1] = [os.getcwd(), os.path.abspath("tools")]
    logging.setLogRecordFactory(watch)
    try:
        runpy.run_path("tools/train.py", run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
    report(event="ended", megabytes=peak_megabytes(), rate=matrix_rate() if "SPEED_COUNT" in os.environ else None)
