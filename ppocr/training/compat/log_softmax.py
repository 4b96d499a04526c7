"""Stands in for Paddle's `log_softmax` on the CPU, whose time grows with the square of the number of classes."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import paddle
from paddle.nn import functional

from ..runtime import device

MANY_CLASSES = 256


@contextlib.contextmanager
def quick_log_softmax() -> Iterator[None]:
    kernel = functional.log_softmax

    def log_softmax(x: paddle.Tensor, axis: int = -1, *rest: Any, **options: Any) -> paddle.Tensor:
        if rest or options or not (paddle.in_dynamic_mode() and x.ndim and x.shape[axis] >= MANY_CLASSES):
            return kernel(x, axis, *rest, **options)
        shifted = x - x.detach().max(axis=axis, keepdim=True)
        return shifted - shifted.exp().sum(axis=axis, keepdim=True).log()

    functional.log_softmax = log_softmax if device.is_cpu() else kernel
    try:
        yield
    finally:
        functional.log_softmax = kernel
