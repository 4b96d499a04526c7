"""ResNet, for DB++, and ResNet-D (He et al., 2019), for the detection teachers and PP-OCR's first server models."""

from __future__ import annotations

from typing import Sequence

import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, batch_norm, conv2d
from ppocr.modeling.blocks.deformable import DeformableConv
from ppocr.registry import choose, require_length

NAMES = ("_conv", "_batch_norm")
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
    return ConvNorm(conv, norm, nn.ReLU() if relu else None, names=NAMES)


def deformable_norm(channels: int, stride: Size, groups: int) -> nn.Sequential:
    """Not a ConvNorm, whose BatchNorm export would try to merge into a plain convolution."""
    layers = DeformableConv(channels, channels, stride, groups), batch_norm(channels, legacy=True), nn.ReLU()
    return nn.Sequential(*zip((*NAMES, "act"), layers))


class ResidualBlock(nn.Layer):
    """A `pooled` shortcut averages before it projects, as in ResNet-D. Only a bottleneck can be deformable."""

    def __init__(
        self, in_channels: int, width: int, stride: Size, bottleneck: bool, projected: bool, pooled: bool, dcn: int
    ) -> None:
        super().__init__()
        self.out_channels = 4 * width if bottleneck else width
        if bottleneck:
            self.conv0 = conv_norm(in_channels, width, 1)
            self.conv1 = deformable_norm(width, stride, groups=dcn) if dcn else conv_norm(width, width, 3, stride)
            self.conv2 = conv_norm(width, self.out_channels, 1, relu=False)
        else:
            self.conv0 = conv_norm(in_channels, width, 3, stride)
            self.conv1 = conv_norm(width, width, 3, relu=False)
            self.conv2 = nn.Identity()
        self.pool = nn.AvgPool2D(stride, ceil_mode=True) if pooled and stride != 1 else nn.Identity()
        step = 1 if pooled else stride
        self.short = conv_norm(in_channels, self.out_channels, 1, step, relu=False) if projected else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.conv2(self.conv1(self.conv0(x))) + self.short(self.pool(x)))


def caffe_block(stage: int, index: int, layers: int) -> str:
    """What the original ResNet calls a block: the second of the first stage is res2b."""
    letter = f"b{index}" if layers > 50 and stage == 2 and index else chr(ord("a") + index)
    return f"res{stage + 2}{letter}"


class ResNet(nn.Layer):
    """The four stages. A subclass makes its stem first, because optimizer checkpoints number the layers in order."""

    def add_stages(self, layers: int, stage_stride: Size, dcn_stage: Sequence[bool] | None, plain: bool) -> None:
        deformable = dcn_stage or (False,) * 4
        require_length("Backbone.dcn_stage", deformable, 4)
        self.pool = nn.MaxPool2D(3, 2, 1)
        # Checkpoints name the blocks directly under the backbone, so stages are lists of names.
        self.stage_names: list[list[str]] = []
        self.widths = []
        channels = 64
        for stage, depth in enumerate(choose("Backbone.layers", layers, DEPTHS)):
            names = [caffe_block(stage, index, layers) if plain else f"bb_{stage}_{index}" for index in range(depth)]
            dcn_groups = (1 if plain else 2) if deformable[stage] else 0
            for index, name in enumerate(names):
                stride = stage_stride if stage and not index else 1
                block = ResidualBlock(channels, WIDTHS[stage], stride, layers >= 50, not index, not plain, dcn_groups)
                channels = self.add_sublayer(name, block).out_channels
            self.stage_names.append(names)
            self.widths.append(channels)

    def levels(self, stem_output: Tensor) -> list[Tensor]:
        x = self.pool(stem_output)
        levels = []
        for names in self.stage_names:
            for name in names:
                x = getattr(self, name)(x)
            levels.append(x)
        return levels


class PlainResNet(ResNet):
    def __init__(self, in_channels: int = 3, layers: int = 50, dcn_stage: Sequence[bool] | None = None) -> None:
        super().__init__()
        self.conv = conv_norm(in_channels, 64, 7, 2)
        self.add_stages(layers, 2, dcn_stage, plain=True)
        self.out_channels = self.widths

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.levels(self.conv(x))


class ResNetD(ResNet):
    def __init__(self, in_channels: int, stem_stride: int) -> None:
        super().__init__()
        self.conv1_1 = conv_norm(in_channels, 32, 3, stem_stride)
        self.conv1_2 = conv_norm(32, 32, 3)
        self.conv1_3 = conv_norm(32, 64, 3)

    def stem(self, x: Tensor) -> Tensor:
        return self.conv1_3(self.conv1_2(self.conv1_1(x)))


class DetResNet(ResNetD):
    def __init__(self, in_channels: int = 3, layers: int = 50, dcn_stage: Sequence[bool] | None = None) -> None:
        super().__init__(in_channels, stem_stride=2)
        self.add_stages(layers, 2, dcn_stage, plain=False)
        self.out_channels = self.widths

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.levels(self.stem(x))


def caffe_name(path: str, layers: int) -> str:
    """What the original ResNet calls the convolution at `path`: bb_0_1.conv0 is res2b_branch2a."""
    if "." not in path:
        return path
    block, role = path.split(".")
    stage, index = map(int, block.split("_")[1:])
    branch = {"conv0": "2a", "conv1": "2b", "conv2": "2c", "short": "1"}[role]
    return f"{caffe_block(stage, index, layers)}_branch{branch}"


def name_parameters(layer: ConvNorm, name: str) -> None:
    """The recogniser's optimizer checkpoints use these names rather than Paddle's automatic ones."""
    layer._conv.weight.name = f"{name}_weights"
    layer._batch_norm.weight.name, layer._batch_norm.bias.name = f"bn{name[3:]}_scale", f"bn{name[3:]}_offset"


class RecResNet(ResNetD):
    def __init__(self, in_channels: int = 3, layers: int = 50) -> None:
        super().__init__(in_channels, stem_stride=1)
        self.add_stages(layers, (2, 1), None, plain=False)
        self.out_channels = self.widths[-1]
        for name, layer in self.named_sublayers():
            if isinstance(layer, ConvNorm):
                name_parameters(layer, caffe_name(name, layers))

    def forward(self, x: Tensor) -> Tensor:
        return F.max_pool2d(self.levels(self.stem(x))[-1], 2)
