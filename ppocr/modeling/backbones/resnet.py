"""ResNet-D (He et al., 2019), the backbone of the detection teachers and of PP-OCR's first server models."""

from __future__ import annotations

from typing import Sequence

import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, batch_norm, conv2d
from ppocr.modeling.options import choose
from ppocr.registry import look_up

WIDTHS = (64, 128, 256, 512)
DEPTHS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
    200: (3, 12, 48, 3),
}


def conv_norm(in_channels: int, out_channels: int, kernel: int, stride: Size = 1, relu: bool = True) -> ConvNorm:
    conv, norm = conv2d(in_channels, out_channels, kernel, stride), batch_norm(out_channels, legacy=True)
    return ConvNorm(conv, norm, nn.ReLU() if relu else None, names=("_conv", "_batch_norm"))


class ResidualBlock(nn.Layer):
    def __init__(self, in_channels: int, width: int, stride: Size, bottleneck: bool, projected: bool) -> None:
        super().__init__()
        self.out_channels = 4 * width if bottleneck else width
        if bottleneck:
            self.conv0 = conv_norm(in_channels, width, 1)
            self.conv1 = conv_norm(width, width, 3, stride)
            self.conv2 = conv_norm(width, self.out_channels, 1, relu=False)
        else:
            self.conv0 = conv_norm(in_channels, width, 3, stride)
            self.conv1 = conv_norm(width, width, 3, relu=False)
            self.conv2 = nn.Identity()
        self.pool = nn.Identity() if stride == 1 else nn.AvgPool2D(stride, ceil_mode=True)
        self.short = conv_norm(in_channels, self.out_channels, 1, relu=False) if projected else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.conv2(self.conv1(self.conv0(x))) + self.short(self.pool(x)))


class ResNetD(nn.Layer):
    def __init__(self, in_channels: int, layers: int, stem_stride: int, stage_stride: Size) -> None:
        super().__init__()
        self.conv1_1 = conv_norm(in_channels, 32, 3, stem_stride)
        self.conv1_2 = conv_norm(32, 32, 3)
        self.conv1_3 = conv_norm(32, 64, 3)
        self.pool = nn.MaxPool2D(3, 2, 1)
        # Checkpoints name the blocks directly under the backbone, so stages are lists of names.
        self.stage_names: list[list[str]] = []
        self.widths = []
        channels = 64
        for stage, depth in enumerate(choose("Backbone.layers", layers, DEPTHS)):
            self.stage_names.append([f"bb_{stage}_{index}" for index in range(depth)])
            for index, name in enumerate(self.stage_names[-1]):
                stride = stage_stride if stage and not index else 1
                block = ResidualBlock(channels, WIDTHS[stage], stride, layers >= 50, projected=not index)
                channels = self.add_sublayer(name, block).out_channels
            self.widths.append(channels)

    def levels(self, x: Tensor) -> list[Tensor]:
        x = self.pool(self.conv1_3(self.conv1_2(self.conv1_1(x))))
        levels = []
        for names in self.stage_names:
            for name in names:
                x = getattr(self, name)(x)
            levels.append(x)
        return levels


class DetResNet(ResNetD):
    def __init__(self, in_channels: int = 3, layers: int = 50, dcn_stage: Sequence[bool] | None = None) -> None:
        if any(dcn_stage or ()):
            look_up("backbone", "ResNet_vd with dcn_stage", {"ResNet_vd": DetResNet})
        super().__init__(in_channels, layers, stem_stride=2, stage_stride=2)
        self.out_channels = self.widths

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.levels(x)


def caffe_name(path: str, layers: int) -> str:
    """What the original ResNet calls the convolution at `path`: bb_0_1.conv0 is res2b_branch2a."""
    if "." not in path:
        return path
    block, role = path.split(".")
    stage, index = map(int, block.split("_")[1:])
    letter = f"b{index}" if layers > 50 and stage == 2 and index else chr(ord("a") + index)
    branch = {"conv0": "2a", "conv1": "2b", "conv2": "2c", "short": "1"}[role]
    return f"res{stage + 2}{letter}_branch{branch}"


def name_parameters(layer: ConvNorm, name: str) -> None:
    """The recogniser's optimizer checkpoints use these names rather than Paddle's automatic ones."""
    layer._conv.weight.name = f"{name}_weights"
    layer._batch_norm.weight.name, layer._batch_norm.bias.name = f"bn{name[3:]}_scale", f"bn{name[3:]}_offset"


class RecResNet(ResNetD):
    def __init__(self, in_channels: int = 3, layers: int = 50) -> None:
        super().__init__(in_channels, layers, stem_stride=1, stage_stride=(2, 1))
        self.out_channels = self.widths[-1]
        for name, layer in self.named_sublayers():
            if isinstance(layer, ConvNorm):
                name_parameters(layer, caffe_name(name, layers))

    def forward(self, x: Tensor) -> Tensor:
        return F.max_pool2d(self.levels(x)[-1], 2)
