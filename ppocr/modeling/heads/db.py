"""Differentiable binarization heads (Liao et al., 2020).

In training, `maps` stacks the text probability, the threshold and their soft comparison; otherwise, only the first.
"""

from __future__ import annotations

from typing import Sequence

import paddle
import paddle.nn.functional as F
from paddle import ParamAttr, Tensor, nn

from ppocr.modeling.backbones.mobilenet_v3 import conv_norm
from ppocr.modeling.blocks.conv import conv2d
from ppocr.modeling.blocks.folding import conv_like, fold
from ppocr.modeling.blocks.linear import fan_in_uniform
from ppocr.modeling.cpu import functional as cpu
from ppocr.registry import choose, require_length

# The pyramid levels that PP-OCRv6 also supervises, with the factor that brings each to stride 4.
AUXILIARY_LEVELS = {"p4": 4, "p3": 2, "p2": 1}


def doubling_conv(in_channels: int, out_channels: int, kernel: int) -> nn.Conv2DTranspose:
    weight = ParamAttr(initializer=nn.initializer.KaimingUniform())
    bias = ParamAttr(initializer=fan_in_uniform(in_channels))
    return nn.Conv2DTranspose(in_channels, out_channels, kernel, stride=2, weight_attr=weight, bias_attr=bias)


def head_norm(channels: int) -> nn.BatchNorm:
    return nn.BatchNorm(channels, bias_attr=ParamAttr(initializer=nn.initializer.Constant(1e-4)))


class MapBranch(nn.Layer):
    """Predicts one map in (0, 1) at four times the size of its input."""

    def __init__(self, in_channels: int, kernels: Sequence[int], fix_nan: bool) -> None:
        super().__init__()
        require_length("Head.kernel_list", kernels, 3)
        width = in_channels // 4
        self.conv1 = conv2d(in_channels, width, kernels[0])
        self.conv_bn1 = head_norm(width)
        self.conv2 = doubling_conv(width, width, kernels[1])
        self.conv_bn2 = head_norm(width)
        self.conv3 = doubling_conv(width, 1, kernels[2])
        self.fix_nan = fix_nan
        self.with_features = False

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        x = self._activate(self.conv_bn1(self.conv1(x)))
        features = self._activate(self.conv_bn2(self.conv2(x)))
        probability = F.sigmoid(self.conv3(features))
        return (probability, features) if self.with_features else probability

    def _activate(self, x: Tensor) -> Tensor:
        x = F.relu(x)
        return paddle.where(paddle.isnan(x), paddle.zeros_like(x), x) if self.fix_nan and self.training else x

    def rep(self) -> None:
        self.conv1 = conv_like(self.conv1, fold(self.conv1, self.conv_bn1))
        self.conv2 = conv_like(self.conv2, fold(self.conv2, self.conv_bn2))
        self.conv_bn1, self.conv_bn2 = nn.Identity(), nn.Identity()


class DBHead(nn.Layer):
    def __init__(
        self,
        in_channels: int,
        k: float = 50,
        kernel_list: Sequence[int] = (3, 2, 2),
        fix_nan: bool = False,
        aux_in_channels: int = 0,
    ) -> None:
        super().__init__()
        self.k = k
        self.binarize = MapBranch(in_channels, kernel_list, fix_nan)
        self.thresh = MapBranch(in_channels, kernel_list, fix_nan)
        self.auxiliary_levels = list(AUXILIARY_LEVELS) if aux_in_channels > 0 else []
        for level in self.auxiliary_levels:
            for role in ("binarize", "thresh"):
                self.add_sublayer(f"aux_{role}_{level}", MapBranch(aux_in_channels, kernel_list, fix_nan))

    def forward(self, x: Tensor | dict[str, Tensor], targets: Sequence[Tensor] | None = None) -> dict[str, Tensor]:
        fused = x["fuse"] if isinstance(x, dict) else x
        if not self.training:
            return {"maps": self.binarize(fused)}
        outputs = {"maps": self._maps(fused, self.binarize, self.thresh)}
        if isinstance(x, dict):
            for level in self.auxiliary_levels:
                outputs[f"aux_maps_{level}"] = self._auxiliary_maps(level, x[f"aux_{level}"])
        return outputs

    def _maps(self, x: Tensor, binarize: nn.Layer, thresh: nn.Layer) -> Tensor:
        text, threshold = binarize(x), thresh(x)
        return paddle.concat([text, threshold, F.sigmoid(self.k * (text - threshold))], axis=1)

    def _auxiliary_maps(self, level: str, x: Tensor) -> Tensor:
        if AUXILIARY_LEVELS[level] > 1:
            x = F.interpolate(x, scale_factor=AUXILIARY_LEVELS[level], mode="bilinear")
        return self._maps(x, getattr(self, f"aux_binarize_{level}"), getattr(self, f"aux_thresh_{level}"))


class PFHeadLocal(DBHead):
    """Refines the text probability a second time at full size, and averages the two at inference."""

    def __init__(
        self,
        in_channels: int,
        k: float = 50,
        mode: str = "small",
        kernel_list: Sequence[int] = (3, 2, 2),
        fix_nan: bool = False,
    ) -> None:
        super().__init__(in_channels, k, kernel_list, fix_nan)
        self.binarize.with_features = True
        width = in_channels // choose("Head.mode", mode, {"large": 4, "small": 8})
        self.cbn_layer = nn.Sequential(
            ("last_3", conv_norm(in_channels // 4 + 1, width, 3, act=nn.ReLU())),
            ("last_1", conv2d(width, 1, bias=True)),
        )

    def forward(self, x: Tensor, targets: Sequence[Tensor] | None = None) -> dict[str, Tensor]:
        text, features = self.binarize(x)
        features = cpu.upsample(features, 2)
        refined = F.sigmoid(self.cbn_layer(paddle.concat([text, features], axis=1)))
        if not self.training:
            return {"maps": 0.5 * (text + refined)}
        threshold = self.thresh(x)
        binary = F.sigmoid(self.k * (text - threshold))
        maps = paddle.concat([refined, threshold, binary], axis=1)
        return {"maps": maps, "distance_maps": refined, "cbn_maps": binary}
