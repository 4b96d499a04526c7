"""Keeps the CTC loss working where warp-ctc does not."""

from __future__ import annotations

import contextlib
import functools
import logging
import re
from typing import Any, Callable, Iterator

import paddle
from paddle.nn import functional

from ..errors import describe
from ..runtime import device

logger = logging.getLogger("ppocr")

_LOG_ZERO = -1e30  # finite, so that no gradient is NaN
# Not a bad argument, which Paddle's own checks report from a file of the same name.
_WARP_CTC_FAULT = re.compile(r"warp-ctc|libwarpctc|warpctc\.dll|get_workspace_size|compute_ctc_loss", re.IGNORECASE)
_reported: set[object] = set()  # the trial batch and training both meet a kernel's failure


def ctc_on_cpu(kernel: Callable[..., paddle.Tensor], logits: paddle.Tensor, *rest: Any) -> paddle.Tensor:
    """Each sample's loss from Paddle's CPU kernel, joined to the graph on the logits' own device."""
    arrays = [tensor.numpy() for tensor in (logits, *rest[:-1])]
    with device.on_cpu(), paddle.set_grad_enabled(True):
        leaf = paddle.to_tensor(arrays[0], stop_gradient=False)
        losses = kernel(leaf, *map(paddle.to_tensor, arrays[1:]), rest[-1], "none")
        gradient = paddle.grad(losses.sum(), leaf)[0].numpy()
    slope = ((logits - logits.detach()) * paddle.to_tensor(gradient)).sum(axis=[0, 2])
    return paddle.to_tensor(losses.numpy()) + slope


def ctc_from_basic_ops(
    logits: paddle.Tensor, labels: paddle.Tensor, steps: paddle.Tensor, lengths: paddle.Tensor, blank: int
) -> paddle.Tensor:
    """Each sample's loss by the forward algorithm. As in warp-ctc, it is 0 for a label that does not fit."""
    total_steps, size, _ = logits.shape
    labels, steps, lengths = (paddle.to_tensor(each.numpy(), "int64") for each in (labels, steps, lengths))
    blanks = paddle.full_like(labels, blank)
    path = paddle.concat([paddle.stack([blanks, labels], -1).reshape([size, -1]), blanks[:, :1]], 1)
    width = path.shape[1]
    scores = paddle.take_along_axis(functional.log_softmax(logits, -1), path.expand([total_steps, size, width]), 2)
    # A path may leap over a blank, but not between two equal characters.
    cannot_leap = paddle.concat([paddle.ones([size, 2], "bool"), path[:, 2:] == path[:, :-2]], 1)
    nothing = paddle.full([size, width], _LOG_ZERO)
    alpha = paddle.concat([scores[0, :, :2], nothing[:, 2:]], 1)
    for step in range(1, total_steps):
        padded = paddle.concat([nothing[:, :2], alpha], 1)
        ways = paddle.stack([alpha, padded[:, 1:-1], paddle.where(cannot_leap, nothing, padded[:, :-2])])
        is_running = (steps > step).unsqueeze(1).expand([size, width])
        alpha = paddle.where(is_running, paddle.logsumexp(ways, 0) + scores[step], alpha)
    places = paddle.arange(width).unsqueeze(0) - 2 * lengths.unsqueeze(1)
    losses = -paddle.logsumexp(paddle.where((places == 0) | (places == -1), alpha, nothing), 1)
    return paddle.where(losses > -_LOG_ZERO / 2, paddle.zeros_like(losses), losses)


@contextlib.contextmanager
def surviving_warp_ctc() -> Iterator[None]:
    """While open, Paddle's `ctc_loss` moves on to the next implementation when one fails."""
    kernel = functional.ctc_loss
    fallbacks: list[tuple[str, Callable[..., paddle.Tensor]]] = [("a slower CTC made of basic ops", ctc_from_basic_ops)]
    if not device.is_cpu():
        fallbacks.insert(0, ("Paddle's CPU kernel", functools.partial(ctc_on_cpu, kernel)))
    working: Callable[..., paddle.Tensor] | None = None

    def ctc_loss(*arguments: Any, **options: Any) -> paddle.Tensor:
        nonlocal working
        # nn.CTCLoss passes logits, labels, steps, lengths, blank and reduction by position.
        if arguments[5:6] != ("none",) or any(options.values()):
            return kernel(*arguments, **options)
        if working:
            return working(*arguments[:5])
        try:
            return kernel(*arguments, **options)
        except Exception as error:
            if device.is_out_of_memory(error) or not _WARP_CTC_FAULT.search(str(error)):
                raise
            reason = describe(error)
        for name, fallback in fallbacks:
            try:
                losses = fallback(*arguments[:5])
            except Exception as error:
                if device.is_out_of_memory(error) or fallback is fallbacks[-1][1]:
                    raise
                continue
            if kernel not in _reported:
                _reported.add(kernel)
                logger.warning(
                    "warp-ctc failed (%s). Training goes on with %s, which gives the same loss.", reason, name
                )
            working = fallback
            break
        return losses

    functional.ctc_loss = ctc_loss
    try:
        yield
    finally:
        functional.ctc_loss = kernel
