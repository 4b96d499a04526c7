"""Faster forms of operations that are not layers. Each runs Paddle's own wherever its kernel does not apply."""

from __future__ import annotations

from functools import partial

import paddle
import paddle.nn.functional as F

from . import pointwise
from .bridge import is_plain, run
from .ctc import ctc


@paddle.jit.not_to_static
def ctc_loss(logits: paddle.Tensor, labels: paddle.Tensor, lengths: paddle.Tensor) -> paddle.Tensor:
    """Each sample's CTC loss, from [sample, step, class] logits and padded labels. Class 0 is the blank."""
    if is_plain(logits):
        return run(partial(ctc, labels.numpy(), lengths.numpy().reshape(-1)), logits)
    batch, steps, _ = logits.shape
    all_steps = paddle.full([batch], steps, "int64")
    by_step = logits.transpose([1, 0, 2])
    return F.ctc_loss(by_step, labels.astype("int32"), all_steps, lengths.astype("int64"), reduction="none")


@paddle.jit.not_to_static
def upsample(x: paddle.Tensor, factor: int) -> paddle.Tensor:
    """Nearest-neighbour upsampling of [image, channel, row, column] by a whole factor."""
    if is_plain(x):
        return run(partial(pointwise.repeat_pixels, factor), x)
    return F.interpolate(x, scale_factor=factor, mode="nearest")
