"""MobileNetV1Enhance, the recognition backbone of PP-OCRv2 and v3."""

from __future__ import annotations

from paddle import nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, SqueezeExcite, batch_norm, conv2d

# Kernel, output channels, stride, squeeze-and-excite. The recipe sets the stride of one more block.
BLOCKS: list[tuple[int, int, Size, bool]] = [
    (3, 64, 1, False),
    (3, 128, 1, False),
    (3, 128, 1, False),
    (3, 256, (2, 1), False),
    (3, 256, 1, False),
    (3, 512, (2, 1), False),
    *[(5, 512, 1, False)] * 5,
    (5, 1024, (2, 1), True),
]


def conv_norm(in_channels: int, out_channels: int, kernel: int, stride: Size = 1, groups: int = 1) -> ConvNorm:
    conv = conv2d(in_channels, out_channels, kernel, stride, groups=groups, init=nn.initializer.KaimingNormal())
    norm = batch_norm(out_channels, decay=False, legacy=True)
    return ConvNorm(conv, norm, nn.Hardswish(), names=("_conv", "_batch_norm"))


class SeparableBlock(nn.Sequential):
    def __init__(self, in_channels: int, out_channels: int, kernel: int, stride: Size, se: bool) -> None:
        super().__init__()
        self.add_sublayer("_depthwise_conv", conv_norm(in_channels, in_channels, kernel, stride, in_channels))
        if se:
            self.add_sublayer("_se", SqueezeExcite(in_channels))
        self.add_sublayer("_pointwise_conv", conv_norm(in_channels, out_channels, 1))


class MobileNetV1Enhance(nn.Sequential):
    def __init__(
        self,
        in_channels: int = 3,
        scale: float = 0.5,
        last_conv_stride: Size = 1,
        last_pool_type: str = "max",
        last_pool_kernel_size: Size = (3, 2),
    ) -> None:
        channels = int(32 * scale)
        stem = conv_norm(in_channels, channels, 3, 2)
        blocks = []
        for kernel, width, stride, se in [*BLOCKS, (5, 1024, last_conv_stride, True)]:
            blocks.append(SeparableBlock(channels, int(width * scale), kernel, stride, se))
            channels = int(width * scale)
        pool = nn.AvgPool2D(last_pool_kernel_size) if last_pool_type == "avg" else nn.MaxPool2D(2, 2)
        super().__init__(("conv1", stem), ("block_list", nn.Sequential(*blocks)), ("pool", pool))
        self.out_channels = channels
