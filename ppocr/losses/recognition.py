"""Losses of the recognition heads. A batch is [images, label, length, ...]."""

from __future__ import annotations

from typing import Sequence

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.cpu import functional as cpu

LABEL_SMOOTHING = 0.1


def token_mean(losses: Tensor, counted: Tensor) -> Tensor:
    """The mean over the counted tokens, and 0 if there are none."""
    weights = counted.astype(losses.dtype)
    return (losses.reshape(weights.shape) * weights).sum() / weights.sum().clip(min=1)


def token_cross_entropy(logits: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    counted = target != ignore_index
    # Padding may lie outside the classes, and F.cross_entropy's own mean is 0 / 0 on a batch of nothing else.
    losses = F.cross_entropy(logits, target * counted.astype(target.dtype), reduction="none")
    return token_mean(losses, counted)


class CTCLoss(nn.Layer):
    """The mean over samples, not divided by label length."""

    def __init__(self, use_focal_loss: bool = False) -> None:
        super().__init__()
        self.use_focal_loss = use_focal_loss

    def forward(self, outputs: Tensor | Sequence[Tensor], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        logits = outputs[-1] if isinstance(outputs, (list, tuple)) else outputs
        losses = cpu.ctc_loss(logits, batch[1], batch[2])
        if self.use_focal_loss:
            losses = losses * (1 - paddle.exp(-losses)).square()
        return {"loss": losses.mean()}


class SARLoss(nn.Layer):
    """Step i predicts token i + 1. The mean is over tokens that are not padding."""

    def __init__(self, ignore_index: int = 92) -> None:
        super().__init__()
        self.ignore_index = ignore_index

    def forward(self, logits: Tensor, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        return {"loss": token_cross_entropy(logits[:, :-1], batch[1][:, 1:].astype("int64"), self.ignore_index)}


class NRTRLoss(nn.Layer):
    def __init__(self, smoothing: bool = True, ignore_index: int = 0) -> None:
        super().__init__()
        self.smoothing, self.ignore_index = smoothing, ignore_index

    def forward(self, logits: Tensor, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        _, steps, classes = logits.shape
        target = batch[1][:, 1 : steps + 1].astype("int64")
        if not self.smoothing:
            return {"loss": token_cross_entropy(logits, target, self.ignore_index)}
        # Written without a one-hot target, which would be as large as the logits.
        log_probabilities = F.log_softmax(logits)
        right = paddle.take_along_axis(log_probabilities, target.unsqueeze(2), axis=2).squeeze(2)
        wrong = (log_probabilities.sum(axis=2) - right) / (classes - 1)
        return {"loss": token_mean((LABEL_SMOOTHING - 1) * right - LABEL_SMOOTHING * wrong, target != 0)}


def head_batch(batch: Sequence[Tensor], head: str) -> list[Tensor]:
    """One head's view of a MultiHead batch, which is [images, CTC label, guide's label, length, ...]."""
    return [batch[0], batch[1 if head == "ctc" else 2], *batch[3:]]
