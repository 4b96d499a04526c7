"""PP-LCNetV4, the backbone of PP-OCRv6."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, SqueezeExcite, batch_norm, conv2d, pool_to_line
from ppocr.modeling.blocks.folding import conv_like, lcnet_v4_kernel
from ppocr.modeling.blocks.stem import BranchedStem
from ppocr.modeling.cpu import functional as cpu
from ppocr.registry import choose, require_length


class Stage(NamedTuple):
    name: str
    stride: Size  # of its first block
    channels: int
    blocks: str  # one character each: S has squeeze-and-excite, a dash has none


def detection_stages(*widths: int) -> list[Stage]:
    layouts = [(1, "S-"), (2, "-S-"), (2, "-S-S-"), (2, "-S-")]
    return [Stage(f"blocks_s{i + 1}", stride, widths[i], blocks) for i, (stride, blocks) in enumerate(layouts)]


def recognition_stages(*stages: tuple[int, str]) -> list[Stage]:
    strides: list[Size] = [1, 1, (2, 1), (2, 1)]
    return [Stage(f"blocks{i + 2}", strides[i], *stage) for i, stage in enumerate(stages)]


DETECTION = {
    "tiny": detection_stages(32, 48, 64, 160),
    "small": detection_stages(48, 96, 192, 384),
    "medium": detection_stages(128, 256, 512, 896),
}
RECOGNITION = {
    "tiny": recognition_stages((48, "S"), (48, "-"), (96, "-S-"), (160, "-S--")),
    "small": recognition_stages((96, "S"), (96, "--"), (192, "-S-S-S-"), (384, "-S-")),
    "medium": recognition_stages((128, "S"), (256, "--S"), (512, "-S-S-S-"), (768, "-S-")),
}


def conv_norm(in_channels: int, out_channels: int, kernel: int = 1, stride: Size = 1, groups: int = 1) -> ConvNorm:
    return ConvNorm(conv2d(in_channels, out_channels, kernel, stride, groups=groups), batch_norm(out_channels))


class BranchedDepthwise(nn.Layer):
    """A 3 × 3 kernel, a 1 × 1 kernel and the input itself, which `rep` merges into one convolution."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = conv_norm(channels, channels, 3, groups=channels)
        self.conv1 = conv2d(channels, channels, groups=channels)
        self.bn = batch_norm(channels)
        self.is_repped = False

    def forward(self, x: Tensor) -> Tensor:
        if self.is_repped:
            return self.reparam_conv(x)
        merged = cpu.merged(self, x, lcnet_v4_kernel, self.conv.conv, [self.conv.bn, self.bn])
        return self.bn(self.conv(x) + self.conv1(x) + x) if merged is None else merged

    def rep(self) -> None:
        self.reparam_conv = conv_like(self.conv.conv, lcnet_v4_kernel(self))
        del self.conv, self.conv1, self.bn


class LCNetV4Block(nn.Layer):
    def __init__(self, in_channels: int, out_channels: int, stride: Size, se: bool, se_lr_mult: float) -> None:
        super().__init__()
        self.residual = in_channels == out_channels and stride == 1
        self.token_mixer = nn.Sequential(
            ("rep_dw", BranchedDepthwise(in_channels))
            if self.residual
            else ("dw_conv", conv_norm(in_channels, in_channels, 3, stride, in_channels))
        )
        if se:
            self.token_mixer.add_sublayer("se", SqueezeExcite(in_channels, lr_mult=se_lr_mult))
        expand, compress = conv_norm(in_channels, 2 * in_channels), conv_norm(2 * in_channels, out_channels)
        self.channel_mixer = nn.Sequential(("expand", expand), ("act", nn.GELU()), ("compress", compress))
        if self.residual:  # the branch starts switched off
            nn.initializer.Constant(0.0)(compress.bn.weight)

    def forward(self, x: Tensor) -> Tensor:
        x = self.token_mixer(x)
        return x + self.channel_mixer(x) if self.residual else self.channel_mixer(x)


class PPLCNetV4(nn.Layer):
    """`lr_mult_list` reaches only a recogniser's two-branch stem and its squeeze-and-excite layers."""

    def __init__(
        self,
        in_channels: int = 3,
        det: bool = False,
        model_size: str = "small",
        lr_mult_list: Sequence[float] = (1.0,) * 6,
    ) -> None:
        super().__init__()
        require_length("Backbone.lr_mult_list", lr_mult_list, 6)
        stages = choose("Backbone.model_size", model_size, DETECTION if det else RECOGNITION)
        channels = stages[0].channels
        half = channels // 2
        if det:
            self.stem = BranchedStem(in_channels, half, channels)
        elif model_size == "tiny":
            self.conv1 = nn.Sequential(conv_norm(in_channels, half, 3, 2), nn.GELU(), conv_norm(half, channels, 3, 2))
        else:
            self.conv1 = BranchedStem(in_channels, half, channels, lr_mult=lr_mult_list[0])
        for stage, lr_mult in zip(stages, lr_mult_list[1:]):
            blocks = []
            for index, kind in enumerate(stage.blocks):
                stride = 1 if index else stage.stride
                blocks.append(LCNetV4Block(channels, stage.channels, stride, kind == "S", 1.0 if det else lr_mult))
                channels = stage.channels
            self.add_sublayer(stage.name, nn.Sequential(*blocks))
        self.det = det
        self.stage_names = [stage.name for stage in stages]
        self.out_channels = [stage.channels for stage in stages] if det else channels

    def forward(self, x: Tensor) -> Tensor | list[Tensor]:
        levels = [self.stem(x) if self.det else self.conv1(x)]
        for name in self.stage_names:
            levels.append(getattr(self, name)(levels[-1]))
        return levels[1:] if self.det else pool_to_line(levels[-1], self.training)
