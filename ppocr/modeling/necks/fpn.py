"""The top-down necks of DB, DB++ and the mobile detectors."""

from __future__ import annotations

from typing import Sequence

import paddle
from paddle import Tensor, nn

from ppocr.modeling.backbones.mobilenet_v3 import GATE_SLOPE
from ppocr.modeling.blocks.conv import SqueezeExcite, conv2d
from ppocr.modeling.necks.pyramid import DilatedBlock, Pyramid, neck_conv


class ScaleFusion(nn.Layer):
    """DB++'s adaptive scale fusion (Liao et al., 2022): weighs the four joined levels against each other per pixel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = conv2d(channels, channels // 4, 3, bias=True)
        self.spatial_scale = nn.Sequential(neck_conv(1, 1, 3), nn.ReLU(), neck_conv(1, 1), nn.Sigmoid())
        self.channel_scale = nn.Sequential(neck_conv(channels // 4, 4), nn.Sigmoid())

    def forward(self, joined: Tensor) -> Tensor:
        summary = self.conv(joined)
        weights = self.channel_scale(summary + self.spatial_scale(summary.mean(axis=1, keepdim=True)))
        return paddle.concat(
            [level * weight for level, weight in zip(joined.split(4, axis=1), weights.split(4, axis=1))], 1
        )


class DBFPN(Pyramid):
    def __init__(self, in_channels: Sequence[int], out_channels: int, use_asf: bool = False) -> None:
        super().__init__(out_channels)
        for level, channels in enumerate(in_channels):
            self.add_sublayer(f"in{level + 2}_conv", neck_conv(channels, out_channels))
        for level in (3, 2, 1, 0):
            self.add_sublayer(f"p{level + 2}_conv", neck_conv(out_channels, out_channels // 4, 3))
        self.asf = ScaleFusion(out_channels) if use_asf else nn.Identity()

    def forward(self, features: list[Tensor]) -> Tensor:
        return self.asf(Pyramid.forward(self, features))  # Paddle 2 cannot export super()

    def project(self, level: int, x: Tensor) -> Tensor:
        return getattr(self, f"in{level + 2}_conv")(x)

    def refine(self, levels: list[Tensor]) -> list[Tensor]:
        return [getattr(self, f"p{level + 2}_conv")(x) for level, x in enumerate(levels)]


def gated(x: Tensor, gate: nn.Layer, shortcut: bool) -> Tensor:
    return x + gate(x) if shortcut else gate(x)


class GatedConv(nn.Layer):
    def __init__(self, in_channels: int, out_channels: int, kernel: int, shortcut: bool) -> None:
        super().__init__()
        self.in_conv = neck_conv(in_channels, out_channels, kernel)
        self.se_block = SqueezeExcite(out_channels, GATE_SLOPE)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return gated(self.in_conv(x), self.se_block, self.shortcut)


class RSEFPN(Pyramid):
    def __init__(
        self, in_channels: Sequence[int], out_channels: int, shortcut: bool = True, intracl: bool = False
    ) -> None:
        super().__init__(out_channels)
        self.ins_conv, self.inp_conv = nn.LayerList(), nn.LayerList()
        if intracl:
            self.add_intra_class_blocks()
        for channels in in_channels:
            self.ins_conv.append(GatedConv(channels, out_channels, 1, shortcut))
            self.inp_conv.append(GatedConv(out_channels, out_channels // 4, 3, shortcut))


class RepLKFPN(Pyramid):
    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: int,
        shortcut: bool = True,
        dilated_kernel_size: int = 7,
        intracl: bool = False,
    ) -> None:
        super().__init__(out_channels, auxiliary=True)
        self.ins_conv, self.inp_conv_dw, self.inp_conv_pw, self.inp_conv_se = (nn.LayerList() for _ in range(4))
        self.shortcut = shortcut
        if intracl:
            self.add_intra_class_blocks()
        for channels in in_channels:
            self.ins_conv.append(GatedConv(channels, out_channels, 1, shortcut))
            self.inp_conv_dw.append(DilatedBlock(out_channels, dilated_kernel_size))
            self.inp_conv_pw.append(neck_conv(out_channels, out_channels // 4))
            self.inp_conv_se.append(SqueezeExcite(out_channels // 4, GATE_SLOPE))

    def refine(self, levels: list[Tensor]) -> list[Tensor]:
        return [
            gated(self.inp_conv_pw[level](self.inp_conv_dw[level](x)), self.inp_conv_se[level], self.shortcut)
            for level, x in enumerate(levels)
        ]
