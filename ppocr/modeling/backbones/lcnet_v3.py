"""PP-LCNetV3, the mobile backbone of PP-OCRv4 and v5."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from paddle import ParamAttr, Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, SqueezeExcite, batch_norm, conv2d, pool_to_line, round_channels
from ppocr.modeling.blocks.folding import conv_like, lcnet_v3_branches, lcnet_v3_kernel, scaled_lcnet_v3_kernel
from ppocr.modeling.cpu import functional as cpu
from ppocr.registry import require_length


class Row(NamedTuple):
    kernel: int
    det_stride: Size = 1
    rec_stride: Size = 1
    se: bool = False


# Name: output channels and blocks.
STAGES = {
    "blocks2": (32, [Row(3)]),
    "blocks3": (64, [Row(3, 2), Row(3)]),
    "blocks4": (128, [Row(3, 2, (2, 1)), Row(3)]),
    "blocks5": (256, [Row(3, 2, (1, 2)), *[Row(5)] * 4]),
    "blocks6": (512, [Row(5, 2, (2, 1), se=True), Row(5, se=True), Row(5, 1, (2, 1)), Row(5)]),
}
DETECTION_CHANNELS = (16, 24, 56, 480)


class Branching(NamedTuple):
    copies: int
    lr_mult: float
    affine_lr: float


def conv_norm(in_channels: int, out_channels: int, kernel: int, stride: Size, groups: int, lr_mult: float) -> ConvNorm:
    init = nn.initializer.KaimingNormal()
    conv = conv2d(in_channels, out_channels, kernel, stride, groups=groups, init=init, lr_mult=lr_mult)
    return ConvNorm(conv, batch_norm(out_channels, decay=False, lr_mult=lr_mult))


class ScalarAffine(nn.Layer):
    def __init__(self, lr_mult: float) -> None:
        super().__init__(name_scope="learnable_affine_block")  # its name in optimizer checkpoints
        self.scale, self.bias = (
            self.create_parameter([1], ParamAttr(initializer=nn.initializer.Constant(start), learning_rate=lr_mult))
            for start in (1.0, 0.0)
        )

    def forward(self, x: Tensor) -> Tensor:
        return cpu.scale_and_shift(x, self.scale, self.bias)


class BranchedConv(nn.Layer):
    """Parallel copies of a convolution, which `rep` merges into one."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel: int, stride: Size, groups: int, branching: Branching
    ) -> None:
        super().__init__()
        copies, lr_mult, affine_lr = branching
        keeps_shape = in_channels == out_channels and stride == 1
        self.identity = batch_norm(in_channels, lr_mult=lr_mult) if keeps_shape else None
        self.conv_kxk = nn.LayerList(
            [conv_norm(in_channels, out_channels, kernel, stride, groups, lr_mult) for _ in range(copies)]
        )
        self.conv_1x1 = conv_norm(in_channels, out_channels, 1, stride, groups, lr_mult) if kernel > 1 else None
        self.lab = ScalarAffine(lr_mult * affine_lr)
        self.act = nn.Sequential(("act", nn.Hardswish()), ("lab", ScalarAffine(lr_mult * affine_lr)))
        # A layer that halves both sides has no activation, though checkpoints hold its two numbers.
        self.activated = stride != 2
        for parameter in self.act.parameters():
            parameter.trainable = self.activated
        self.is_repped = False

    def forward(self, x: Tensor) -> Tensor:
        y = self.lab(self.reparam_conv(x)) if self.is_repped else self._sum_of_branches(x)
        return self.act(y) if self.activated else y

    def _sum_of_branches(self, x: Tensor) -> Tensor:
        convs, norms = lcnet_v3_branches(self)
        merged = cpu.merged(self, x, scaled_lcnet_v3_kernel, convs[0], norms)
        if merged is not None:
            return merged
        branches = [branch for branch in (self.identity, self.conv_1x1, *self.conv_kxk) if branch is not None]
        total = branches[0](x)
        for branch in branches[1:]:
            total = total + branch(x)
        return self.lab(total)

    def rep(self) -> None:
        self.reparam_conv = conv_like(self.conv_kxk[0].conv, lcnet_v3_kernel(self))
        del self.identity, self.conv_kxk, self.conv_1x1


class LCNetV3Block(nn.Sequential):
    def __init__(self, in_channels: int, out_channels: int, row: Row, stride: Size, branching: Branching) -> None:
        super().__init__()
        self.dw_conv = BranchedConv(in_channels, in_channels, row.kernel, stride, in_channels, branching)
        if row.se:
            self.se = SqueezeExcite(in_channels, lr_mult=branching.lr_mult)
        self.pw_conv = BranchedConv(in_channels, out_channels, 1, 1, 1, branching)


class PPLCNetV3(nn.Layer):
    def __init__(
        self,
        in_channels: int = 3,
        scale: float = 1.0,
        det: bool = False,
        conv_kxk_num: int = 4,
        lr_mult_list: Sequence[float] = (1.0,) * 6,
        lab_lr: float = 0.1,
    ) -> None:
        super().__init__()
        require_length("Backbone.lr_mult_list", lr_mult_list, 6)
        self.det = det
        channels = round_channels(16 * scale, 16)
        self.conv1 = conv_norm(in_channels, channels, 3, 2, 1, lr_mult_list[0])
        widths = []
        for (name, (width, rows)), lr_mult in zip(STAGES.items(), lr_mult_list[1:]):
            widths.append(round_channels(width * scale, 16))
            branching, blocks = Branching(conv_kxk_num, lr_mult, lab_lr), []
            for row in rows:
                stride = row.det_stride if det else row.rec_stride
                blocks.append(LCNetV3Block(channels, widths[-1], row, stride, branching))
                channels = widths[-1]
            self.add_sublayer(name, nn.Sequential(*blocks))
        narrowed = [int(width * scale) for width in DETECTION_CHANNELS]
        if det:
            self.layer_list = nn.LayerList([conv2d(a, b, bias=True) for a, b in zip(widths[1:], narrowed)])
        self.out_channels = narrowed if det else channels

    def forward(self, x: Tensor) -> Tensor | list[Tensor]:
        levels = [self.blocks3(self.blocks2(self.conv1(x)))]
        for stage in (self.blocks4, self.blocks5, self.blocks6):
            levels.append(stage(levels[-1]))
        if self.det:
            return [self.layer_list[index](level) for index, level in enumerate(levels)]
        return pool_to_line(levels[-1], self.training)
