"""The CTC head: logits in training, probabilities otherwise."""

from __future__ import annotations

from typing import Sequence

from paddle import Tensor, nn

from ppocr.modeling.blocks.linear import decayed_linear
from ppocr.modeling.cpu import functional as cpu


def separable_conv1d(channels: int) -> nn.Sequential:
    layers = []
    for kernel, groups in ((5, channels), (1, 1)):
        conv = nn.Conv1D(channels, channels, kernel, padding=kernel // 2, groups=groups, bias_attr=False)
        layers += [conv, nn.BatchNorm1D(channels), nn.Hardswish()]
    return nn.Sequential(*layers)


class CTCHead(nn.Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        fc_decay: float = 0.0004,
        mid_channels: int | None = None,
        return_feats: bool = False,
        use_guide: bool = False,
    ) -> None:
        super().__init__()
        if use_guide:
            self.guide_layer = separable_conv1d(in_channels)
        if mid_channels is None:
            self.fc = decayed_linear(in_channels, out_channels, fc_decay)
        else:
            self.fc1 = decayed_linear(in_channels, mid_channels, fc_decay)
            self.fc2 = decayed_linear(mid_channels, out_channels, fc_decay)
        self.out_channels, self.mid_channels = out_channels, mid_channels
        self.return_feats, self.use_guide = return_feats, use_guide

    def forward(self, x: Tensor, targets: Sequence[Tensor] | None = None) -> Tensor | tuple[Tensor, Tensor]:
        if self.use_guide:
            x = self.guide_layer(x.transpose([0, 2, 1])).transpose([0, 2, 1])
        features = x if self.mid_channels is None else self.fc1(x)
        logits = self.fc(features) if self.mid_channels is None else self.fc2(features)
        if not self.training:
            return cpu.softmax_(logits)
        return (features, logits) if self.return_feats else logits
