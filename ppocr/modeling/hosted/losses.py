"""DB's Dice losses without the waits for the device that PaddleOCR's have, and without their sort of every pixel."""

from __future__ import annotations

from typing import Any

from paddle import Tensor


def dice(loss: Any, predicted: Tensor, gt: Tensor, mask: Tensor, weights: Tensor | None = None) -> Tensor | None:
    if weights is not None or not predicted.shape == gt.shape == mask.shape:
        return None
    counted = predicted * mask
    return 1 - 2 * (counted * gt).sum() / (counted.sum() + (gt * mask).sum() + loss.eps)


def balanced(loss: Any, predicted: Tensor, gt: Tensor, mask: Tensor | None = None) -> Tensor | None:
    """Dice gives all pixels one value, so mining the hardest changes it only where there is no text to mine for."""
    if loss.main_loss_type != "DiceLoss" or loss.return_origin or mask is None:
        return None
    value = loss.loss(predicted, gt, mask)
    return value * ((gt * mask).sum() >= 1).astype(value.dtype) if loss.balance_loss else value
