"""The two-branch stem that PP-HGNetV2 and PP-LCNetV4 share."""

from __future__ import annotations

from typing import Any

import paddle
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, batch_norm, conv2d


def conv_relu(
    in_channels: int,
    out_channels: int,
    kernel: int,
    stride: Size = 1,
    *,
    groups: int = 1,
    relu: bool = True,
    init: Any = None,
    lr_mult: float = 1.0,
) -> ConvNorm:
    padding = None if kernel % 2 else "SAME"
    conv = conv2d(in_channels, out_channels, kernel, stride, groups=groups, padding=padding, init=init, lr_mult=lr_mult)
    return ConvNorm(conv, batch_norm(out_channels, decay=False, lr_mult=lr_mult), nn.ReLU() if relu else None)


class BranchedStem(nn.Layer):
    """Halves the image, and then divides it by `stride`."""

    def __init__(
        self, in_channels: int, width: int, out_channels: int, stride: int = 2, init: Any = None, lr_mult: float = 1.0
    ) -> None:
        super().__init__()
        layers = {
            "stem1": (in_channels, width, 3, 2),
            "stem2a": (width, width // 2, 2, 1),
            "stem2b": (width // 2, width, 2, 1),
            "stem3": (2 * width, width, 3, stride),
            "stem4": (width, out_channels, 1, 1),
        }
        for name, sizes in layers.items():
            self.add_sublayer(name, conv_relu(*sizes, init=init, lr_mult=lr_mult))
        self.pool = nn.MaxPool2D(2, 1, padding="SAME")

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem1(x)
        return self.stem4(self.stem3(paddle.concat([self.pool(x), self.stem2b(self.stem2a(x))], axis=1)))
