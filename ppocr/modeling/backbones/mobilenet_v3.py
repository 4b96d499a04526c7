"""MobileNetV3 (Howard et al., 2019), for detection and for text lines."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, SqueezeExcite, batch_norm, conv2d, round_channels
from ppocr.registry import choose, require_length

GATE_SLOPE = 0.2


def conv_norm(
    in_channels: int, out_channels: int, kernel: int, stride: Size = 1, groups: int = 1, act: nn.Layer | None = None
) -> ConvNorm:
    conv = conv2d(in_channels, out_channels, kernel, stride, groups=groups)
    return ConvNorm(conv, batch_norm(out_channels, legacy=True), act)


class Row(NamedTuple):
    kernel: int
    hidden: int
    out: int
    se: bool
    act: Callable[[], nn.Layer]


class InvertedResidual(nn.Layer):
    def __init__(self, in_channels: int, row: Row, stride: Size) -> None:
        super().__init__()
        self.expand_conv = conv_norm(in_channels, row.hidden, 1, act=row.act())
        self.bottleneck_conv = conv_norm(row.hidden, row.hidden, row.kernel, stride, row.hidden, row.act())
        self.mid_se = SqueezeExcite(row.hidden, GATE_SLOPE) if row.se else nn.Identity()
        self.linear_conv = conv_norm(row.hidden, row.out, 1)
        self.residual = stride == 1 and in_channels == row.out

    def forward(self, x: Tensor) -> Tensor:
        y = self.linear_conv(self.mid_se(self.bottleneck_conv(self.expand_conv(x))))
        return x + y if self.residual else y


RE, HS = nn.ReLU, nn.Hardswish
# A stage's first block carries its stride.
STAGES = {
    "large": [
        [Row(3, 16, 16, False, RE)],
        [Row(3, 64, 24, False, RE), Row(3, 72, 24, False, RE)],
        [Row(5, hidden, 40, True, RE) for hidden in (72, 120, 120)],
        [Row(3, hidden, 80, False, HS) for hidden in (240, 200, 184, 184)]
        + [Row(3, hidden, 112, True, HS) for hidden in (480, 672)],
        [Row(5, hidden, 160, True, HS) for hidden in (672, 960, 960)],
    ],
    "small": [
        [Row(3, 16, 16, True, RE)],
        [Row(3, 72, 24, False, RE), Row(3, 88, 24, False, RE)],
        [Row(5, hidden, 40, True, HS) for hidden in (96, 240, 240)]
        + [Row(5, hidden, 48, True, HS) for hidden in (120, 144)],
        [Row(5, hidden, 96, True, HS) for hidden in (288, 576, 576)],
    ],
}


def build_parts(
    in_channels: int, model_name: str, scale: float, disable_se: bool, strides: Sequence[Size]
) -> tuple[ConvNorm, list[list[nn.Layer]], ConvNorm, list[int]]:
    """The stem, each stage's blocks, the last convolution, and the channels after each stage and after that."""

    def scaled(channels: int) -> int:
        return round_channels(channels * scale, 8)

    table = STAGES[model_name]
    channels = scaled(16)
    stem = conv_norm(in_channels, channels, 3, 2, act=HS())
    stages, widths = [], []
    for rows, stride in zip(table, strides):
        blocks = []
        for index, row in enumerate(rows):
            row = row._replace(hidden=scaled(row.hidden), out=scaled(row.out), se=row.se and not disable_se)
            blocks.append(InvertedResidual(channels, row, 1 if index else stride))
            channels = row.out
        stages.append(blocks)
        widths.append(channels)
    last_width = scaled(table[-1][-1].hidden)
    return stem, stages, conv_norm(channels, last_width, 1, act=HS()), [*widths, last_width]


class DetMobileNetV3(nn.Layer):
    def __init__(
        self, in_channels: int = 3, model_name: str = "large", scale: float = 0.5, disable_se: bool = False
    ) -> None:
        super().__init__()
        strides = choose("Backbone.model_name", model_name, {"large": [1, 2, 2, 2, 2], "small": [2, 2, 2, 2]})
        self.conv, stages, last, widths = build_parts(in_channels, model_name, scale, disable_se, strides)
        first = [block for stage in stages[:-3] for block in stage]
        self.stage0 = nn.Sequential(*first)
        self.stage1 = nn.Sequential(*stages[-3])
        self.stage2 = nn.Sequential(*stages[-2])
        self.stage3 = nn.Sequential(*stages[-1], last)
        self.out_channels = [*widths[-5:-2], widths[-1]]

    def forward(self, x: Tensor) -> list[Tensor]:
        levels = [self.stage0(self.conv(x))]
        for stage in (self.stage1, self.stage2, self.stage3):
            levels.append(stage(levels[-1]))
        return levels


class RecMobileNetV3(nn.Sequential):
    """The stages stride over the height only, to keep time steps."""

    def __init__(
        self,
        in_channels: int = 3,
        model_name: str = "small",
        scale: float = 0.5,
        large_stride: Sequence[int] | None = None,
        small_stride: Sequence[int] | None = None,
        disable_se: bool = False,
    ) -> None:
        by_size = {"large": large_stride or [1, 2, 2, 2], "small": small_stride or [2, 2, 2, 2]}
        steps = choose("Backbone.model_name", model_name, by_size)
        require_length(f"Backbone.{model_name}_stride", steps, 4)
        strides: list[Size] = [(step, 1) for step in steps]
        if model_name == "large":
            strides = [steps[0], strides[1], strides[2], 1, strides[3]]
        stem, stages, last, widths = build_parts(in_channels, model_name, scale, disable_se, strides)
        blocks = nn.Sequential(*(block for stage in stages for block in stage))
        super().__init__(("conv1", stem), ("blocks", blocks), ("conv2", last), ("pool", nn.MaxPool2D(2, 2)))
        self.out_channels = widths[-1]
