"""The convolution blocks that backbones, necks and heads share."""

from __future__ import annotations

from typing import Any, Sequence, Union

import paddle
import paddle.nn.functional as F
from paddle import ParamAttr, Tensor, nn
from paddle.regularizer import L2Decay

from ppocr.modeling.blocks.folding import Kernel, cached, can_merge, conv_like, fold
from ppocr.modeling.cpu import functional as cpu
from ppocr.modeling.cpu.bridge import is_plain

Size = Union[int, Sequence[int]]


class Swish(nn.Layer):
    def forward(self, x: Tensor) -> Tensor:
        # Paddle Lite wants a `beta` on an exported swish, which Paddle does not write.
        return F.swish(x) if paddle.in_dynamic_mode() else x * F.sigmoid(x)


def round_channels(channels: float, multiple: int) -> int:
    """The nearest multiple that loses at most a tenth of the channels."""
    rounded = max(1, int(channels / multiple + 0.5)) * multiple
    return rounded if rounded >= 0.9 * channels else rounded + multiple


def conv2d(
    in_channels: int,
    out_channels: int,
    kernel: Size = 1,
    stride: Size = 1,
    *,
    groups: int = 1,
    dilation: int = 1,
    padding: Size | str | None = None,
    bias: bool = False,
    init: Any = None,
    lr_mult: float = 1.0,
) -> nn.Conv2D:
    """A convolution that by default has no bias and keeps the size of its input."""
    sides = [kernel, kernel] if isinstance(kernel, int) else list(kernel)
    return nn.Conv2D(
        in_channels,
        out_channels,
        sides,
        stride,
        padding=[dilation * (side - 1) // 2 for side in sides] if padding is None else padding,
        dilation=dilation,
        groups=groups,
        weight_attr=ParamAttr(initializer=init, learning_rate=lr_mult),
        bias_attr=ParamAttr(learning_rate=lr_mult) if bias else False,
    )


def batch_norm(channels: int, *, decay: bool = True, lr_mult: float = 1.0, legacy: bool = False) -> nn.Layer:
    """`legacy` picks nn.BatchNorm: optimizer checkpoints name its parameters differently, and use_sync_bn skips it."""
    weight, bias = (ParamAttr(learning_rate=lr_mult, regularizer=None if decay else L2Decay(0.0)) for _ in range(2))
    if legacy:
        return nn.BatchNorm(channels, param_attr=weight, bias_attr=bias)
    return nn.BatchNorm2D(channels, weight_attr=weight, bias_attr=bias)


class ConvNorm(nn.Sequential):
    """Convolution, BatchNorm and an optional activation. `names` are the first two's names in checkpoints."""

    def __init__(
        self, conv: nn.Conv2D, norm: nn.Layer, act: nn.Layer | None = None, names: tuple[str, str] = ("conv", "bn")
    ) -> None:
        super().__init__((names[0], conv), (names[1], norm))
        if act is not None:
            self.add_sublayer("act", act)
        self.names = names
        self.is_repped = False

    def forward(self, x: Tensor) -> Tensor:
        conv, norm, *others = self._sub_layers.values()
        # On a GPU, the calls that build the kernel would cost more than BatchNorm's one.
        if is_plain(x) and isinstance(conv, nn.Conv2D) and not self.is_repped and can_merge(x, norm):
            x = cpu.convolve_like(conv, x, *cached(self, self.folded))
        else:
            x = norm(conv(x))
        for layer in others:
            x = layer(x)
        return x

    def folded(self) -> Kernel:
        return fold(self[self.names[0]], self[self.names[1]])

    def rep(self) -> None:
        conv_name, norm_name = self.names
        self.add_sublayer(conv_name, conv_like(self[conv_name], self.folded()))
        self.add_sublayer(norm_name, nn.Identity())


class SqueezeExcite(nn.Layer):
    """Scales each channel by a gate computed from all channels' means."""

    def __init__(self, channels: int, slope: float = 0.1666667, lr_mult: float = 1.0) -> None:
        super().__init__()
        self.conv1 = conv2d(channels, channels // 4, bias=True, lr_mult=lr_mult)
        self.conv2 = conv2d(channels // 4, channels, bias=True, lr_mult=lr_mult)
        self.slope = slope

    def forward(self, x: Tensor) -> Tensor:
        gate = self.conv2(F.relu(self.conv1(cpu.global_average(x))))
        return cpu.gate_channels(x, F.hardsigmoid(gate, slope=self.slope, offset=0.5))


def pool_to_line(x: Tensor, training: bool) -> Tensor:
    """Pools three rows of features to one. Training always gets 40 time steps, whatever the image's size."""
    return F.adaptive_avg_pool2d(x, [1, 40]) if training else F.avg_pool2d(x, [3, 2])
