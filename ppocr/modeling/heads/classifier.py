"""The text-direction classifier's head."""

from __future__ import annotations

from typing import Sequence

import paddle.nn.functional as F
from paddle import ParamAttr, Tensor, nn

from ppocr.modeling.blocks.linear import fan_in_uniform


class ClsHead(nn.Layer):
    def __init__(self, in_channels: int, class_dim: int) -> None:
        super().__init__()
        self.fc = nn.Linear(in_channels, class_dim, ParamAttr(initializer=fan_in_uniform(in_channels)))
        # Optimizer checkpoints use these names. ParamAttr(name=) would refuse a second classifier in one process.
        self.fc.weight.name, self.fc.bias.name = "fc_0.w_0", "fc_0.b_0"

    def forward(self, x: Tensor, targets: Sequence[Tensor] | None = None) -> Tensor:
        logits = self.fc(F.adaptive_avg_pool2d(x, 1).flatten(1))
        return logits if self.training else F.softmax(logits)
