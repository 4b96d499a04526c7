"""Run NumPy and OpenCV on the memory of Paddle tensors, inside Paddle's autograd.

A *kernel* takes tensors and returns its output with a *pullback*. The pullback takes the output's gradient and which
inputs want one, and returns a gradient for each input. It must not refer to the output, or the graph is never freed.

Matrix products stay with Paddle: NumPy's BLAS has a rival thread pool, and ends the process when memory runs out.
"""

from __future__ import annotations

import sys
from typing import Any, Callable, Optional, Sequence, Tuple

import numpy as np
import paddle
from paddle.autograd import PyLayer
from paddle.base import core, framework

Gradients = Sequence[Optional[paddle.Tensor]]
Pullback = Callable[[paddle.Tensor, Sequence[bool]], Gradients]
Result = Tuple[paddle.Tensor, Pullback]

# What the kernels compute in. They work in float64 too, where a comparison with PaddleOCR can be exact.
DTYPE = "float32"
ENABLED = True  # Global.fast_paths


@paddle.jit.not_to_static
def _is_traced() -> bool:
    """Whether `to_static` is following the bytecode, during which Paddle still reports dynamic mode."""
    tracer = sys.modules.get("paddle.jit.sot.utils.utils")
    return tracer is not None and tracer.StepInfoManager().current_code is not None


@paddle.jit.not_to_static
def is_eager() -> bool:
    """Whether any fast path applies: in dynamic mode, with no tracer and no mixed precision."""
    return (
        ENABLED
        and paddle.in_dynamic_mode()
        and not _is_traced()
        and framework._dygraph_tracer()._amp_level == core.AmpLevel.O0
    )


@paddle.jit.not_to_static
def is_plain(x: paddle.Tensor) -> bool:
    """Whether kernels apply: to float32 data in main memory, where `is_eager` holds."""
    return (
        is_eager()
        and x.place.is_cpu_place()
        and x.dtype == getattr(paddle, DTYPE)
        and 0 not in x.shape
        and isinstance(framework._current_expected_place(), core.CPUPlace)
    )


class _Memory:
    """Shows a tensor's memory to NumPy, and keeps it alive for as long as an array uses it."""

    def __init__(self, tensor: paddle.Tensor) -> None:
        self.tensor = tensor if tensor.is_contiguous() else tensor.detach().contiguous()
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(tensor.shape),
            "typestr": np.dtype(DTYPE).str,
            "data": (self.tensor.data_ptr(), False),
        }


def view(tensor: paddle.Tensor) -> np.ndarray:
    """A float32 CPU tensor as a contiguous array, without a copy unless the tensor is strided."""
    if tensor.dtype != getattr(paddle, DTYPE) or not tensor.place.is_cpu_place():
        raise TypeError(f"Expected {DTYPE} on the CPU, got {tensor.dtype} on {tensor.place}.")
    return np.asarray(_Memory(tensor))


def empty(shape: Sequence[int]) -> tuple[paddle.Tensor, np.ndarray]:
    """A new tensor, and the array through which to fill it."""
    tensor = paddle.empty(list(shape), DTYPE)
    return tensor, view(tensor)


def to_tensor(values: np.ndarray) -> paddle.Tensor:
    tensor, array = empty(values.shape)
    array[...] = values
    return tensor


def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Dot products along the last axis, broadcast over the others, with no temporary."""
    return np.matmul(left[..., None, :], right[..., :, None])[..., 0, 0]


def row_sums(values: np.ndarray) -> np.ndarray:
    """Sums along the last axis, at three times the speed of `sum`."""
    return dots(values, np.ones(values.shape[-1], values.dtype))


class _Node(PyLayer):
    @staticmethod
    def forward(ctx: Any, kernel: Callable[..., Result], *tensors: paddle.Tensor) -> paddle.Tensor:
        ctx.wanted = [not tensor.stop_gradient for tensor in tensors]
        output, ctx.pullback = kernel(*tensors)
        return output

    @staticmethod
    def backward(ctx: Any, grad: paddle.Tensor) -> tuple[paddle.Tensor | None, ...]:
        # Paddle keeps a context for as long as the loss lives, so free the activations here.
        pullback, ctx.pullback = ctx.pullback, None
        if pullback is None:
            raise RuntimeError("The fast CPU layers allow one backward pass for each forward pass (no retain_graph).")
        with paddle.no_grad(), np.errstate(all="ignore"):
            grads = pullback(grad, ctx.wanted)
        return tuple(grad if wanted else None for grad, wanted in zip(grads, ctx.wanted))


def run(kernel: Callable[..., Result], *tensors: paddle.Tensor) -> paddle.Tensor:
    """Apply a kernel as one differentiable operation. Like Paddle's own, it passes on NaN and overflow in silence."""
    with np.errstate(all="ignore"):
        if paddle.is_grad_enabled() and not all(tensor.stop_gradient for tensor in tensors):
            return _Node.apply(kernel, *tensors)
        return kernel(*tensors)[0]
