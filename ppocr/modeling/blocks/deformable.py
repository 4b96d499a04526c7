"""Modulated deformable convolution (Zhu et al., 2019)."""

from __future__ import annotations

import paddle.nn.functional as F
from paddle import Tensor, nn
from paddle.vision.ops import DeformConv2D

from ppocr.modeling.blocks.conv import Size, conv2d


class DeformableConv(nn.Layer):
    """A 3×3 convolution that learns, at each pixel, where each of its nine taps looks and how much it counts."""

    def __init__(self, in_channels: int, out_channels: int, stride: Size, groups: int) -> None:
        super().__init__()
        self.taps = 9 * groups
        self.conv_dcn = DeformConv2D(in_channels, out_channels, 3, stride, 1, deformable_groups=groups, bias_attr=False)
        self.conv_offset = conv2d(in_channels, 3 * self.taps, 3, stride, bias=True, init=nn.initializer.Constant(0.0))

    def forward(self, x: Tensor) -> Tensor:
        offsets, weights = self.conv_offset(x).split([2 * self.taps, self.taps], axis=1)
        return self.conv_dcn(x, offsets, F.sigmoid(weights))
