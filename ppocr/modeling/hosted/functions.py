"""Faster CPU forms of the functions that PaddleOCR's layers and losses call. Each leaves other cases to Paddle's."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

import paddle
import paddle.nn.functional as F

from ..cpu import functional as cpu
from ..cpu import layers, pointwise
from ..cpu.bridge import empty, is_plain, run, view


def _is_tracked(x: paddle.Tensor) -> bool:
    return paddle.is_grad_enabled() and not x.stop_gradient


def _hardswish(x: paddle.Tensor, *rest: Any, **options: Any) -> paddle.Tensor | None:
    # Only the gradient is faster. The kernel's own forward pass comes back here, untracked.
    suits = not (rest or options) and _is_tracked(x) and x.size >= layers.MIN_VALUES
    return run(pointwise.hardswish, x) if suits else None


def _softmax(x: paddle.Tensor, axis: int = -1, *rest: Any, **options: Any) -> paddle.Tensor | None:
    if rest or options or _is_tracked(x) or axis not in (-1, x.ndim - 1) or x.size < layers.MIN_VALUES:
        return None
    output, outputs = empty(x.shape)
    pointwise.softmax_into(outputs, view(x))
    return output


def _upsample(x: paddle.Tensor, *rest: Any, scale_factor: Any = None, **options: Any) -> paddle.Tensor | None:
    options.pop("align_mode", None)  # of no effect on the nearest neighbour
    # Paddle finds a pixel's source with a float32 reciprocal, which is exact for these.
    suits = x.ndim == 4 and not rest and options == {"mode": "nearest"} and type(scale_factor) is int
    return cpu.upsample(x, scale_factor) if suits and scale_factor in (2, 4, 8) else None


def _ctc_loss(logits: paddle.Tensor, *rest: Any, **options: Any) -> paddle.Tensor | None:
    """As nn.CTCLoss calls it."""
    if rest[3:] != (0, "none") or any(options.values()):
        return None
    labels, steps, lengths = rest[:3]
    return cpu.ctc_loss(logits.transpose([1, 0, 2]), labels, lengths) if (steps == len(logits)).all() else None


_FASTER: dict[str, Callable[..., paddle.Tensor | None]] = {
    "hardswish": _hardswish,
    "softmax": _softmax,
    "upsample": _upsample,
    "interpolate": _upsample,
    "ctc_loss": _ctc_loss,
}


def _tried_before(stock: Callable[..., Any], faster: Callable[..., Any]) -> Callable[..., Any]:
    @paddle.jit.not_to_static
    @functools.wraps(stock)
    def function(*arguments: Any, **options: Any) -> Any:
        output = faster(*arguments, **options) if arguments and is_plain(arguments[0]) else None
        return stock(*arguments, **options) if output is None else output

    return function


@contextlib.contextmanager
def faster_functions() -> Iterator[None]:
    """While open, they stand in `paddle.nn.functional`."""
    with contextlib.ExitStack() as stack:
        for name, faster in _FASTER.items() if paddle.get_device() == "cpu" else ():
            stack.callback(setattr, F, name, getattr(F, name))
            setattr(F, name, _tried_before(getattr(F, name), faster))
        yield
