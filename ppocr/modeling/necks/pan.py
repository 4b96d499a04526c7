"""The large-kernel necks of the server detectors, which add a bottom-up pass."""

from __future__ import annotations

from typing import Callable, Sequence

from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import batch_norm
from ppocr.modeling.blocks.folding import conv_like, fold
from ppocr.modeling.necks.pyramid import DilatedBlock, Pyramid, neck_conv
from ppocr.registry import look_up

LARGE_KERNEL = 9


class SeparableDilatedConv(nn.Sequential):
    def __init__(self, in_channels: int, out_channels: int, kernel: int) -> None:
        super().__init__(
            ("dw", DilatedBlock(in_channels, kernel)),
            ("pw", neck_conv(in_channels, out_channels)),
            ("bn", batch_norm(out_channels)),
        )

    def rep(self) -> None:
        self.add_sublayer("pw", conv_like(self.pw, fold(self.pw, self.bn)))
        self.add_sublayer("bn", nn.Identity())


class PathAggregation(Pyramid):
    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: int,
        large_conv: Callable[[int, int, int], nn.Layer],
        intracl: bool,
        auxiliary: bool,
    ) -> None:
        super().__init__(out_channels, auxiliary)
        quarter = out_channels // 4
        self.ins_conv, self.inp_conv, self.pan_head_conv, self.pan_lat_conv = (nn.LayerList() for _ in range(4))
        for level, channels in enumerate(in_channels):
            self.ins_conv.append(neck_conv(channels, out_channels))
            self.inp_conv.append(large_conv(out_channels, quarter, LARGE_KERNEL))
            if level:
                self.pan_head_conv.append(neck_conv(quarter, quarter, 3, stride=2))
            self.pan_lat_conv.append(large_conv(quarter, quarter, LARGE_KERNEL))
        if intracl:
            self.add_intra_class_blocks()

    def refine(self, levels: list[Tensor]) -> list[Tensor]:
        rising = [self.inp_conv[0](levels[0])]
        for level in (1, 2, 3):
            rising.append(self.inp_conv[level](levels[level]) + self.pan_head_conv[level - 1](rising[-1]))
        return [self.pan_lat_conv[level](x) for level, x in enumerate(rising)]


class LKPAN(PathAggregation):
    def __init__(
        self, in_channels: Sequence[int], out_channels: int, mode: str = "large", intracl: bool = False
    ) -> None:
        large_conv = look_up("LKPAN mode", mode.lower(), {"large": neck_conv})
        super().__init__(in_channels, out_channels, large_conv, intracl, auxiliary=False)


class RepLKPAN(PathAggregation):
    def __init__(self, in_channels: Sequence[int], out_channels: int, intracl: bool = False) -> None:
        super().__init__(in_channels, out_channels, SeparableDilatedConv, intracl, auxiliary=True)
