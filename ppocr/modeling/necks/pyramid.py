"""What the detection necks share. Lists of levels run from the finest (stride 4) to the coarsest (stride 32)."""

from __future__ import annotations

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import batch_norm, conv2d
from ppocr.modeling.blocks.folding import conv_like, dilated_branches, dilated_kernel
from ppocr.modeling.cpu import functional as cpu
from ppocr.registry import choose

# Kernel size of a DilatedBlock: the (kernel, dilation) of the branches beside it.
DILATED_BRANCHES = {
    5: [(3, 1), (3, 2)],
    7: [(5, 1), (3, 2), (3, 3)],
    9: [(5, 1), (5, 2), (3, 3), (3, 4)],
    11: [(5, 1), (5, 2), (3, 3), (3, 4), (3, 5)],
    13: [(5, 1), (7, 2), (3, 3), (3, 4), (3, 5)],
}


def neck_conv(in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1) -> nn.Conv2D:
    return conv2d(in_channels, out_channels, kernel, stride, init=nn.initializer.KaimingUniform())


def enlarge(x: Tensor, factor: int) -> Tensor:
    return x if factor == 1 else cpu.upsample(x, factor)


class DilatedBlock(nn.Layer):
    """A large depthwise kernel trained beside small dilated ones (UniRepLKNet, Ding et al., 2023)."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        self.branches = [("lk_origin", "origin_bn", kernel, 1)] + [
            (f"dil_conv_k{size}_{rate}", f"dil_bn_k{size}_{rate}", size, rate)
            for size, rate in choose("Neck.dilated_kernel_size", kernel, DILATED_BRANCHES)
        ]
        for conv, norm, size, rate in self.branches:
            self.add_sublayer(conv, conv2d(channels, channels, size, groups=channels, dilation=rate))
            self.add_sublayer(norm, batch_norm(channels))
        self.is_repped = False

    def forward(self, x: Tensor) -> Tensor:
        if self.is_repped:
            return self.merged(x)
        merged = cpu.merged(self, x, dilated_kernel, self.lk_origin, dilated_branches(self)[1])
        if merged is not None:
            return merged
        total = self.origin_bn(self.lk_origin(x))
        for conv, norm, _, _ in self.branches[1:]:
            total = total + getattr(self, norm)(getattr(self, conv)(x))
        return total

    def rep(self) -> None:
        self.merged = conv_like(self.lk_origin, dilated_kernel(self))
        for conv, norm, _, _ in self.branches:
            delattr(self, conv)
            delattr(self, norm)


class IntraClassBlock(nn.Layer):
    """Relates the parts of a text line through square, tall and wide kernels of falling size."""

    SIZES = (7, 5, 3)
    SHAPES = ("v_layer_{0}x1", "q_layer_1x{0}", "c_layer_{0}x{0}")

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.conv1x1_reduce_channel = conv2d(channels, half, bias=True)
        self.conv1x1_return_channel = conv2d(half, channels, bias=True)
        for name, (tall, wide) in zip(self.SHAPES, [(True, False), (False, True), (True, True)]):
            for size in self.SIZES:
                kernel = (size if tall else 1, size if wide else 1)
                self.add_sublayer(name.format(size), conv2d(half, half, kernel, bias=True))
        self.bn = batch_norm(channels)
        self.rounds = [[name.format(size) for name in self.SHAPES] for size in self.SIZES]

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv1x1_reduce_channel(x)
        for tall, wide, square in self.rounds:
            y = getattr(self, square)(y) + getattr(self, tall)(y) + getattr(self, wide)(y)
        return x + F.relu(self.bn(self.conv1x1_return_channel(y)))


class Pyramid(nn.Layer):
    """Adds coarse levels into finer ones, refines each to a quarter of the channels, and joins them at stride 4."""

    def __init__(self, out_channels: int, auxiliary: bool = False) -> None:
        super().__init__()
        self.out_channels = out_channels
        self.auxiliary = auxiliary
        self.intracl = False

    def add_intra_class_blocks(self) -> None:
        self.intracl = True
        for level in range(4):
            self.add_sublayer(f"incl{level + 1}", IntraClassBlock(self.out_channels // 4))

    def project(self, level: int, x: Tensor) -> Tensor:
        return self.ins_conv[level](x)

    def refine(self, levels: list[Tensor]) -> list[Tensor]:
        return [self.inp_conv[level](x) for level, x in enumerate(levels)]

    def forward(self, features: list[Tensor]) -> Tensor | dict[str, Tensor]:
        merged = [self.project(3, features[3])]
        for level in (2, 1, 0):
            merged = [self.project(level, features[level]) + enlarge(merged[0], 2)] + merged
        refined = self.refine(merged)
        if self.intracl:
            refined = [getattr(self, f"incl{level + 1}")(x) for level, x in enumerate(refined)]
        fused = paddle.concat([enlarge(refined[level], 2**level) for level in (3, 2, 1, 0)], axis=1)
        if self.auxiliary and self.training:
            return {"fuse": fused, "aux_p4": merged[2], "aux_p3": merged[1], "aux_p2": merged[0]}
        return fused
