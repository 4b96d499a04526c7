"""Faster forms of operations that are not layers. Each runs Paddle's own wherever its kernel does not apply."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Sequence

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

from ..blocks.folding import Kernel, cached, can_merge
from . import layers, pointwise
from .bridge import is_plain, run, to_tensor, view
from .ctc import ctc


@paddle.jit.not_to_static
def ctc_loss(logits: paddle.Tensor, labels: paddle.Tensor, lengths: paddle.Tensor) -> paddle.Tensor:
    """Each sample's CTC loss, from [sample, step, class] logits and padded labels. Class 0 is the blank."""
    if is_plain(logits):
        return run(partial(ctc, labels.numpy(), lengths.numpy().reshape(-1)), logits)
    batch, steps, _ = logits.shape
    all_steps = paddle.to_tensor([steps] * batch, "int64", paddle.CPUPlace())  # warp-ctc reads lengths on the host
    by_step = logits.transpose([1, 0, 2])
    return F.ctc_loss(by_step, labels.astype("int32"), all_steps, lengths.astype("int64"), 0, "none")


@paddle.jit.not_to_static
def is_inference(layer: nn.Layer, x: paddle.Tensor) -> bool:
    """Whether a layer is evaluated on the CPU with no gradient, so that it may merge its branches for the call."""
    return is_plain(x) and not paddle.is_grad_enabled() and not any(part.training for part in layer.sublayers(True))


def convolve_like(conv: nn.Conv2D, x: paddle.Tensor, weight: Any, bias: Any) -> paddle.Tensor:
    """What the zero-padded `conv` would give with other values, which are tensors or arrays."""
    values = [to_tensor(each) if isinstance(each, np.ndarray) else each for each in (weight, bias)]
    output = layers.convolve(conv, x, *values) if is_plain(x) else None
    return F.conv2d(x, *values, conv._stride, conv._padding, conv._dilation, conv._groups) if output is None else output


@paddle.jit.not_to_static
def merged(
    block: nn.Layer, x: paddle.Tensor, build: Callable[[Any], Kernel], conv: nn.Conv2D, norms: Sequence[nn.Layer]
) -> paddle.Tensor | None:
    """A block as one convolution like `conv`, on any device. None while one of its BatchNorm layers is live."""
    return convolve_like(conv, x, *cached(block, partial(build, block))) if can_merge(x, *norms) else None


@paddle.jit.not_to_static
def softmax_(logits: paddle.Tensor) -> paddle.Tensor:
    """Along the last axis. Where no gradient is wanted, it may overwrite the logits."""
    if not (is_plain(logits) and logits.stop_gradient and logits.is_contiguous()):
        return F.softmax(logits)
    pointwise.softmax_into(view(logits), view(logits))
    return logits


@paddle.jit.not_to_static
def global_average(x: paddle.Tensor) -> paddle.Tensor:
    """Each channel's mean, as [image, channel, 1, 1]."""
    return run(pointwise.global_average, x) if is_plain(x) else F.adaptive_avg_pool2d(x, 1)


@paddle.jit.not_to_static
def gate_channels(x: paddle.Tensor, gates: paddle.Tensor) -> paddle.Tensor:
    """Multiply by gates of shape [image, channel, 1, 1]."""
    return run(pointwise.scale_channels, x, gates) if is_plain(x) else x * gates


@paddle.jit.not_to_static
def scale_and_shift(x: paddle.Tensor, scale: paddle.Tensor, bias: paddle.Tensor) -> paddle.Tensor:
    """With a scale and a bias of shape [1]."""
    return run(pointwise.scale_and_shift, x, scale, bias) if is_plain(x) else x * scale + bias


@paddle.jit.not_to_static
def upsample(x: paddle.Tensor, factor: int) -> paddle.Tensor:
    """Nearest-neighbour upsampling of [image, channel, row, column] by a whole factor."""
    if is_plain(x):
        return run(partial(pointwise.repeat_pixels, factor), x)
    if getattr(paddle.framework, "in_pir_mode", bool)():
        # Paddle 3.3 saves `interpolate` with a list of doubles, which its own oneDNN kernels refuse.
        height, width = paddle.shape(x)[2], paddle.shape(x)[3]
        rows = paddle.stack([x] * factor, axis=4).reshape([0, 0, 0, width * factor])
        return paddle.concat([rows] * factor, axis=3).reshape([0, 0, height * factor, width * factor])
    return F.interpolate(x, scale_factor=factor, mode="nearest")
