"""The text-direction classifier's loss."""

from __future__ import annotations

from typing import Sequence

import paddle.nn.functional as F
from paddle import Tensor, nn


class ClsLoss(nn.Layer):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, logits: Tensor, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        return {"loss": F.cross_entropy(logits, batch[1].astype("int64"))}
