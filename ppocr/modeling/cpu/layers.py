"""Stock layers that take a faster way where one applies. They add no state, and keep the stock names."""

from __future__ import annotations

from functools import partial
from typing import Sequence

import paddle
from paddle import nn

from . import dense, pointwise
from .bridge import is_plain, run
from .depthwise import depthwise

# Below these sizes a call from Python costs more than it saves.
MIN_PIXELS = 1024
MIN_VALUES = 1 << 15


def _is_image(x: paddle.Tensor, data_format: str) -> bool:
    return x.ndim == 4 and data_format == "NCHW"


def _is_simple(conv: nn.Conv2D | nn.Conv2DTranspose, x: paddle.Tensor) -> bool:
    """Whether a convolution has even zero padding, no dilation, and an input that suits it."""
    return (
        _is_image(x, conv._data_format)
        and x.shape[1] == conv.weight.shape[0 if isinstance(conv, nn.Conv2DTranspose) else 1] * conv._groups
        and (conv._padding_mode, conv._padding_algorithm) == ("zeros", "EXPLICIT")
        and len(conv._updated_padding) == 2
        and list(conv._dilation) == [1, 1]
    )


def _add_bias(x: paddle.Tensor, bias: paddle.Tensor | None) -> paddle.Tensor:
    return x if bias is None else run(dense.channel_bias, x, bias)


def _convolve(conv: nn.Conv2D, x: paddle.Tensor) -> paddle.Tensor | None:
    """The convolution without its bias, or None where the stock kernel is as good."""
    out_channels, group_channels, *kernel = conv.weight.shape
    if not _is_simple(conv, x) or kernel != [2 * side + 1 for side in conv._updated_padding]:
        return None
    if conv._groups == out_channels and group_channels == 1 and max(conv._stride) <= 2:
        return run(partial(depthwise, conv._stride), x, conv.weight)
    narrows = conv._groups == 1 and out_channels <= group_channels
    if narrows and max(kernel) > 1 and max(conv._stride) == 1 and x.shape[2] * x.shape[3] >= MIN_PIXELS:
        mirrored = conv.weight.flip([2, 3]).transpose([1, 0, 2, 3])
        return run(partial(dense.transposed_convolution, conv._stride, conv._updated_padding), x, mirrored)
    return None


class Conv2D(nn.Conv2D):
    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        if is_plain(x, self.weight):
            output = _convolve(self, x)
            if output is not None:
                return _add_bias(output, self.bias)
        return nn.Conv2D.forward(self, x)


class Conv2DTranspose(nn.Conv2DTranspose):
    def forward(self, x: paddle.Tensor, output_size: Sequence[int] | None = None) -> paddle.Tensor:
        natural_size = output_size is None and self.output_padding == 0
        if is_plain(x, self.weight) and natural_size and self._groups == 1 and _is_simple(self, x):
            kernel = partial(dense.transposed_convolution, self._stride, self._updated_padding)
            return _add_bias(run(kernel, x, self.weight), self.bias)
        return nn.Conv2DTranspose.forward(self, x, output_size)


class Linear(nn.Linear):
    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        if self.bias is not None and is_plain(x, self.weight) and x.ndim > 1:
            rows = x.size // x.shape[-1]
            if rows * self.bias.size >= MIN_VALUES:
                return run(dense.linear, x, self.weight, self.bias)
        return nn.Linear.forward(self, x)


class Hardswish(nn.Hardswish):
    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        if is_plain(x) and x.size >= MIN_VALUES:
            return run(pointwise.hardswish, x)
        return nn.Hardswish.forward(self, x)


class AdaptiveAvgPool2D(nn.AdaptiveAvgPool2D):
    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        if is_plain(x) and self._output_size in (1, (1, 1), [1, 1]) and _is_image(x, self._data_format):
            return run(pointwise.global_average, x)
        return nn.AdaptiveAvgPool2D.forward(self, x)


FASTER = {layer.__base__: layer for layer in (Conv2D, Conv2DTranspose, Linear, Hardswish, AdaptiveAvgPool2D)}


def accelerate(model: nn.Layer) -> None:
    """Give a model's layers their faster CPU forms, in place. Subclasses with code of their own are left alone."""
    for layer in model.sublayers(include_self=True):
        if type(layer) in FASTER:
            layer.__class__ = FASTER[type(layer)]
