"""RepViT (Wang et al., 2024), the backbone of RepSVTR. Its depthwise branches merge into one kernel for inference."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, batch_norm, conv2d, round_channels
from ppocr.modeling.blocks.folding import conv_like, identity_kernel, kernel_of, normalised, summed
from ppocr.modeling.cpu import functional as cpu


class Stage(NamedTuple):
    width: int
    stride: Size | None  # of a block that opens the stage; the first stage has none
    gates: Sequence[int]  # for each other block, whether it has a channel gate


RECOGNITION = (Stage(96, None, (1, 0, 0)), Stage(192, (2, 1), (1, 0, 1, 0, 1, 0)), Stage(384, (2, 1), (1, 0)))
DETECTION = (Stage(48, None, (1, 0)), Stage(96, 2, (1, 0)), Stage(192, 2, (1, 0, 1, 0)), Stage(384, 2, (1, 0)))


def conv_norm(in_channels: int, out_channels: int, kernel: int = 1, stride: Size = 1, groups: int = 1) -> ConvNorm:
    conv = conv2d(in_channels, out_channels, kernel, stride, groups=groups)
    return ConvNorm(conv, batch_norm(out_channels), names=("c", "bn"))


class ChannelGate(nn.Layer):
    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = round_channels(channels / 4, 8)
        self.fc1 = conv2d(channels, narrow, bias=True)
        self.fc2 = conv2d(narrow, channels, bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return cpu.gate_channels(x, F.sigmoid(self.fc2(F.relu(self.fc1(cpu.global_average(x))))))


class BranchedDepthwise(nn.Layer):
    """A 3×3 kernel, a 1×1 kernel and the input itself, summed under one BatchNorm."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = conv_norm(channels, channels, 3, groups=channels)
        self.conv1 = conv2d(channels, channels, groups=channels, bias=True)
        self.bn = batch_norm(channels)
        self.channels = channels
        self.is_repped = False

    def forward(self, x: Tensor) -> Tensor:
        return self.merged(x) if self.is_repped else self.bn(self.conv(x) + self.conv1(x) + x)

    def rep(self) -> None:
        branches = [self.conv.folded(), kernel_of(self.conv1), identity_kernel(self.channels, self.channels)]
        self.merged = conv_like(self.conv.c, normalised(summed(branches), self.bn))
        del self.conv, self.conv1, self.bn


class Block(nn.Layer):
    """Mixes across the image, then across channels on a residual branch that starts at zero."""

    def __init__(self, spatial: Sequence[nn.Layer], channels: int) -> None:
        super().__init__()
        self.token_mixer = nn.Sequential(*spatial)
        widen, narrow = conv_norm(channels, 2 * channels), conv_norm(2 * channels, channels)
        nn.initializer.Constant(0.0)(narrow.bn.weight)
        self.channel_mixer = nn.Sequential(("m", nn.Sequential(widen, nn.GELU(), narrow)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.token_mixer(x)
        return x + self.channel_mixer(x)


class RepViT(nn.Layer):
    def __init__(self, in_channels: int, stages: Sequence[Stage]) -> None:
        super().__init__()
        channels = stages[0].width
        stem = conv_norm(in_channels, channels // 2, 3, 2), nn.GELU(), conv_norm(channels // 2, channels, 3, 2)
        self.features = nn.LayerList([nn.Sequential(*stem)])
        self.stage_ends = []
        for width, stride, gates in stages:
            if stride:
                shrink = conv_norm(channels, channels, 3, stride, groups=channels)
                self.features.append(Block([shrink, nn.Identity(), conv_norm(channels, width)], width))
            for gated in gates:
                depthwise = BranchedDepthwise(width)
                self.features.append(Block([depthwise, ChannelGate(width)] if gated else [depthwise], width))
            self.stage_ends.append(len(self.features) - 1)
            channels = width

    def levels(self, x: Tensor) -> list[Tensor]:
        levels = []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in self.stage_ends:
                levels.append(x)
        return levels


class RecRepViT(RepViT):
    def __init__(self, in_channels: int = 3) -> None:
        super().__init__(in_channels, RECOGNITION)
        self.out_channels = RECOGNITION[-1].width

    def forward(self, x: Tensor) -> Tensor:
        x = self.levels(x)[-1]
        return F.avg_pool2d(x, [x.shape[2], 2])


class DetRepViT(RepViT):
    def __init__(self, in_channels: int = 3) -> None:
        super().__init__(in_channels, DETECTION)
        self.out_channels = [stage.width for stage in DETECTION]

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.levels(x)
