"""From accumulated gradients to totals that every rank shares, with one read from the device."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Sequence

import paddle
import paddle.distributed as dist

from ..runtime.ranks import Ranks


@dataclass
class Totals:
    """Each field is a sum over the ranks."""

    samples: float = 0
    failed_batches: float = 0
    plans_changed: float = 0
    stop_requests: float = 0
    bad_losses: float = 0
    bad_gradients: float = 0


def any_non_finite(tensors: Sequence[paddle.Tensor], divisor: float = 1.0) -> paddle.Tensor:
    """1 or 0, on the device. The kernel that checks also divides the tensors by `divisor`, in place."""
    by_type: dict[object, list[paddle.Tensor]] = {}
    for tensor in tensors:
        by_type.setdefault(tensor.dtype, []).append(tensor)
    found, scale = paddle.zeros([1]), paddle.full([1], divisor, "float32")
    for group in by_type.values():
        found = found + paddle._C_ops.check_finite_and_unscale_(group, scale)[1].astype("float32")
    return found


@paddle.no_grad()
def reduce_gradients(
    parameters: Sequence[paddle.Tensor], watched: Sequence[paddle.Tensor], scale: float, local: Totals, ranks: Ranks
) -> Totals:
    """Unscales the gradients, checks them and `watched`, and averages them over the ranks by samples."""
    gradients = [parameter._grad_ivar() for parameter in parameters]
    present = [gradient for gradient in gradients if gradient is not None]
    flags = paddle.concat([any_non_finite(watched), any_non_finite(present, scale)])
    own = astuple(local)[:-2]
    if ranks.count == 1:
        return Totals(*own, *flags.numpy().tolist())

    notes = paddle.to_tensor([*(gradient is not None for gradient in gradients), *own], "float32")
    sizes = [int(parameter.size) for parameter in parameters]
    flat = [
        paddle.zeros([size]) if gradient is None else gradient.reshape([-1]).astype("float32") * local.samples
        for gradient, size in zip(gradients, sizes)
    ]
    message = paddle.concat([*flat, notes, flags])
    del flat
    dist.all_reduce(message)
    numbers = message[sum(sizes) :].numpy().tolist()
    totals = Totals(*numbers[len(parameters) :])
    start = 0
    for parameter, size, is_used in zip(parameters, sizes, numbers):
        if is_used:
            mean = message[start : start + size] / totals.samples
            _set_gradient(parameter, mean.reshape(parameter.shape).astype(parameter.dtype))
        start += size
    return totals


def _set_gradient(parameter: paddle.Tensor, gradient: paddle.Tensor) -> None:
    if parameter._grad_ivar() is None:
        # This rank had no batch, or did not use the parameter: only a backward pass makes the slot.
        with paddle.set_grad_enabled(True):
            parameter.sum().backward()
    paddle.assign(gradient, parameter._grad_ivar())
