"""Stock layers that take a faster way where one applies. They add no state, and keep the stock names."""

from __future__ import annotations

from functools import partial

import paddle
import paddle.nn.functional as F
from paddle import nn

from . import dense, pointwise
from .bridge import is_plain, run
from .depthwise import depthwise
from .winograd import winograd

# Below these sizes a call from Python costs more than it saves.
MIN_PIXELS = 1024
MIN_VALUES = 1 << 15
MIN_CHANNELS = 16  # with fewer outputs, Winograd's mixing costs more than the products that it saves


def _keeps_size(conv: nn.Conv2D, kernel: list[int]) -> bool:
    """Whether a convolution has no dilation, and half its kernel as padding on every side."""
    is_explicit = conv._padding_algorithm == "EXPLICIT" and list(conv._dilation) == [1, 1]
    return is_explicit and kernel == [2 * side + 1 for side in conv._updated_padding]


def _add_bias(x: paddle.Tensor, bias: paddle.Tensor | None) -> paddle.Tensor:
    return x if bias is None else run(dense.channel_bias, x, bias)


def convolve(
    conv: nn.Conv2D, x: paddle.Tensor, weight: paddle.Tensor, bias: paddle.Tensor | None
) -> paddle.Tensor | None:
    """A convolution with the geometry of `conv`, or None where the stock kernel is needed or as good."""
    if (x.ndim, conv._data_format, conv._padding_mode) != (4, "NCHW", "zeros"):
        return None
    out_channels, group_channels, *kernel = weight.shape
    if _keeps_size(conv, kernel) and x.shape[1] == group_channels * conv._groups:
        if conv._groups == out_channels and group_channels == 1 and max(conv._stride) <= 2:
            if max(*kernel, *conv._stride) == 1:
                return _add_bias(run(pointwise.scale_channels, x, weight), bias)
            return run(partial(depthwise, conv._stride), x, weight, *([] if bias is None else [bias]))
        if conv._groups == max(conv._stride) == 1 and max(kernel) > 1 and x.shape[2] * x.shape[3] >= MIN_PIXELS:
            if kernel == [3, 3] and MIN_CHANNELS <= out_channels <= group_channels:
                return _add_bias(run(winograd, x, weight), bias)
            if 2 * out_channels <= group_channels:
                return _add_bias(run(dense.narrowing_convolution, x, weight), bias)
    if bias is not None and x.size >= MIN_VALUES:  # Paddle adds a bias more slowly than it convolves
        return _add_bias(F.conv2d(x, weight, None, conv._stride, conv._padding, conv._dilation, conv._groups), bias)
    return None


class Shortcut:
    """Tries `shortcut` before the stock `forward`."""

    def shortcut(self, x: paddle.Tensor) -> paddle.Tensor | None:
        """The layer's output, or None where the stock kernel is needed or as good."""
        raise NotImplementedError

    @paddle.jit.not_to_static
    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        output = self.shortcut(x) if is_plain(x) else None
        return super().forward(x) if output is None else output  # type: ignore[misc]


class Conv2D(Shortcut, nn.Conv2D):
    def shortcut(self, x: paddle.Tensor) -> paddle.Tensor | None:
        return convolve(self, x, self.weight, self.bias)


class Linear(Shortcut, nn.Linear):
    def shortcut(self, x: paddle.Tensor) -> paddle.Tensor | None:
        if self.bias is None or x.ndim < 2 or x.size // x.shape[-1] * self.bias.size < MIN_VALUES:
            return None
        return run(dense.linear, x, self.weight, self.bias)


class Hardswish(Shortcut, nn.Hardswish):
    def shortcut(self, x: paddle.Tensor) -> paddle.Tensor | None:
        return run(pointwise.hardswish, x) if x.size >= MIN_VALUES else None


class GELU(Shortcut, nn.GELU):
    def shortcut(self, x: paddle.Tensor) -> paddle.Tensor | None:
        return run(pointwise.gelu, x) if self._approximate in (False, "none") and x.size >= MIN_VALUES else None


FASTER = {layer.__bases__[1]: layer for layer in Shortcut.__subclasses__()}


def accelerate(model: nn.Layer) -> None:
    """Give a model's layers their faster CPU forms, in place. Subclasses with code of their own are left alone."""
    if paddle.get_device() != "cpu":
        return
    for layer in model.sublayers(include_self=True):
        if type(layer) in FASTER:
            layer.__class__ = FASTER[type(layer)]
