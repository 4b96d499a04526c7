"""From accumulated gradients to totals that every rank shares, with one read from the device."""

from __future__ import annotations

import functools
from dataclasses import astuple, dataclass
from typing import Callable, Sequence

import paddle
import paddle.distributed as dist

from ..runtime.ranks import Ranks
from ..runtime.tensors import flatten_in_place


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
    """One flag, on the device. The kernel that checks also divides the tensors by `divisor`, in place."""
    by_type: dict[object, list[paddle.Tensor]] = {}
    for tensor in tensors:
        by_type.setdefault(tensor.dtype, []).append(tensor)
    scale = paddle.full([1], divisor, "float32")
    found = [paddle._C_ops.check_finite_and_unscale_(group, scale)[1] for group in by_type.values()]
    return functools.reduce(paddle.logical_or, found) if found else paddle.zeros([1], "bool")


@paddle.no_grad()
def reduce_gradients(
    parameters: Sequence[paddle.Tensor],
    watched: Sequence[paddle.Tensor],
    scale: float,
    local: Totals,
    ranks: Ranks,
    as_one_buffer: bool,
) -> Callable[[], Totals]:
    """Unscales the gradients, checks them and `watched`, and averages them over the ranks by samples.

    Calling the result waits for the device, so queue other work first.
    """
    gradients = [parameter._grad_ivar() for parameter in parameters]
    present = [gradient for gradient in gradients if gradient is not None]
    for gradient in present:
        if not gradient.is_contiguous():  # a transposed weight's, of which Paddle would unscale only a copy
            gradient.get_tensor()._share_data_with(gradient.detach().contiguous().get_tensor())
    flags = paddle.concat([any_non_finite(watched), any_non_finite(present, scale)]).astype("float32")
    own = astuple(local)[:-2]
    if ranks.count == 1:
        return lambda: Totals(*own, *flags.numpy().tolist())

    notes = paddle.concat([paddle.to_tensor([*(each is not None for each in gradients), *own], "float32"), flags])
    dist.all_reduce(notes)
    numbers = notes.numpy().tolist()
    totals = Totals(*numbers[len(parameters) :])
    used = [_gradient_of(parameter) for parameter, users in zip(parameters, numbers) if users]
    if used:
        _sum_over_ranks(used, local.samples / totals.samples, as_one_buffer)
    return lambda: totals


def _gradient_of(parameter: paddle.Tensor) -> paddle.Tensor:
    if parameter._grad_ivar() is None:
        # This rank had no batch, or did not use the parameter: only a backward pass makes the slot.
        with paddle.set_grad_enabled(True):
            (parameter * 0).sum().backward()
    return parameter._grad_ivar()


def _sum_over_ranks(gradients: Sequence[paddle.Tensor], weight: float, as_one_buffer: bool) -> None:
    summands = [each if each.dtype == paddle.float32 else each.astype("float32") for each in gradients]
    for buffer in [flatten_in_place(summands)] if as_one_buffer else summands:
        dist.all_reduce(buffer.scale_(weight))
    for gradient, total in zip(gradients, summands):
        if total is not gradient:
            paddle.assign(total.astype(gradient.dtype), gradient)
