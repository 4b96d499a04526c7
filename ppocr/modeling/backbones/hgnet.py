"""PP-HGNet and PP-HGNetV2, the server backbones of PP-OCRv4 and v5."""

from __future__ import annotations

from functools import partial
from typing import Callable, NamedTuple, Sequence

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import Size, conv2d, pool_to_line
from ppocr.modeling.blocks.stem import BranchedStem, conv_relu
from ppocr.registry import require_length

CHAIN_LENGTH = 6
KAIMING = nn.initializer.KaimingNormal()
unit = partial(conv_relu, init=KAIMING)


class Stage(NamedTuple):
    hidden: int
    out: int
    blocks: int
    separable: bool = False


SMALL = [Stage(128, 256, 1), Stage(160, 512, 1), Stage(192, 768, 2), Stage(224, 1024, 1)]
V2_B4 = [Stage(48, 128, 1), Stage(96, 512, 1), Stage(192, 1024, 3, True), Stage(384, 2048, 1, True)]
DETECTION_STRIDES: list[Size | None] = [None, 2, 2, 2]
RECOGNITION_STRIDES: list[Size | None] = [(2, 1), (1, 2), (2, 1), (2, 1)]


class ChannelGate(nn.Layer):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = conv2d(channels, channels, bias=True, init=KAIMING)

    def forward(self, x: Tensor) -> Tensor:
        return x * F.sigmoid(self.conv(F.adaptive_avg_pool2d(x, 1)))


def chain_link(in_channels: int, stage: Stage, lr_mult: float) -> nn.Layer:
    if not stage.separable:
        return unit(in_channels, stage.hidden, 3, lr_mult=lr_mult)
    return nn.Sequential(
        ("conv1", unit(in_channels, stage.hidden, 1, relu=False, lr_mult=lr_mult)),
        ("conv2", unit(stage.hidden, stage.hidden, 5, groups=stage.hidden, lr_mult=lr_mult)),
    )


def gated_tail(joined: int, out: int, lr_mult: float) -> dict[str, nn.Layer]:
    return {"aggregation_conv": unit(joined, out, 1, lr_mult=lr_mult), "att": ChannelGate(out)}


def squeezed_tail(joined: int, out: int, lr_mult: float) -> dict[str, nn.Layer]:
    return {
        "aggregation_squeeze_conv": unit(joined, out // 2, 1, lr_mult=lr_mult),
        "aggregation_excitation_conv": unit(out // 2, out, 1, lr_mult=lr_mult),
    }


Tail = Callable[[int, int, float], "dict[str, nn.Layer]"]


class ChainBlock(nn.Layer):
    """Runs a chain of convolutions, joins the input with all their outputs, and narrows that with a tail."""

    def __init__(self, in_channels: int, stage: Stage, tail: Tail, residual: bool, lr_mult: float) -> None:
        super().__init__()
        widths = [in_channels] + [stage.hidden] * CHAIN_LENGTH
        self.layers = nn.LayerList([chain_link(width, stage, lr_mult) for width in widths[:-1]])
        self.tail_names = []
        for name, layer in tail(sum(widths), stage.out, lr_mult).items():
            self.add_sublayer(name, layer)
            self.tail_names.append(name)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        chain = [x]
        for layer in self.layers:
            chain.append(layer(chain[-1]))
        y = paddle.concat(chain, axis=1)
        for name in self.tail_names:
            y = getattr(self, name)(y)
        return x + y if self.residual else y


class HGNet(nn.Layer):
    def add_stages(self, channels: int, table: list[Stage], tail: Tail, det: bool, lr_mults: Sequence[float]) -> None:
        self.stages = nn.LayerList()
        for stage, stride, lr_mult in zip(table, DETECTION_STRIDES if det else RECOGNITION_STRIDES, lr_mults):
            layers = nn.Sequential()
            if stride is not None:
                layers.downsample = unit(channels, channels, 3, stride, groups=channels, relu=False, lr_mult=lr_mult)
            inputs = [channels] + [stage.out] * (stage.blocks - 1)
            layers.blocks = nn.Sequential(*(ChainBlock(c, stage, tail, i > 0, lr_mult) for i, c in enumerate(inputs)))
            self.stages.append(layers)
            channels = stage.out
        self.det = det
        self.out_channels = [stage.out for stage in table] if det else channels

    def forward(self, x: Tensor) -> Tensor | list[Tensor]:
        levels = [self.stem(x)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels[1:] if self.det else pool_to_line(levels[-1], self.training)


class PPHGNetSmall(HGNet):
    def __init__(self, in_channels: int = 3, det: bool = False) -> None:
        super().__init__()
        pool = [nn.MaxPool2D(3, 2, 1)] if det else []
        self.stem = nn.Sequential(unit(in_channels, 64, 3, 2), unit(64, 64, 3), unit(64, 128, 3), *pool)
        self.add_stages(128, SMALL, gated_tail, det, [1.0] * 4)


class PPHGNetV2B4(HGNet):
    def __init__(
        self,
        in_channels: int = 3,
        det: bool = False,
        text_rec: bool = False,
        lr_mult_list: Sequence[float] = (1.0,) * 5,
    ) -> None:
        super().__init__()
        if bool(det) == bool(text_rec):
            raise ValueError("The backbone PPHGNetV2_B4 needs either `det: true` or `text_rec: true`.")
        require_length("Backbone.lr_mult_list", lr_mult_list, 5)
        self.stem = BranchedStem(in_channels, 32, 48, 2 if det else 1, KAIMING, lr_mult_list[0])
        self.add_stages(48, V2_B4, squeezed_tail, det, lr_mult_list[1:])
        # Checkpoints keep the layers of its ImageNet classifier, which never run.
        unused = {"last_conv": conv2d(2048, 2048, init=KAIMING)}
        if text_rec:
            unused["fc"] = nn.Linear(2048, 1000)
        for name, layer in unused.items():
            for parameter in self.add_sublayer(name, layer).parameters():
                parameter.trainable = False
