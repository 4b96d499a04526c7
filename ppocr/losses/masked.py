"""Losses between two maps under a mask. Each sums over the whole batch and is finite when the mask is empty."""

from __future__ import annotations

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.registry import look_up


class MaskedLoss(nn.Layer):
    def __init__(self, eps: float = 1e-6) -> None:
        super().__init__()
        self.eps = float(eps)

    def masked_mean(self, losses: Tensor, mask: Tensor) -> Tensor:
        return (losses * mask).sum() / (mask.sum() + self.eps)


class DiceLoss(MaskedLoss):
    def forward(self, predicted: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        predicted = predicted * mask
        return 1 - 2 * (predicted * target).sum() / (predicted.sum() + (target * mask).sum() + self.eps)


class MaskL1Loss(MaskedLoss):
    def forward(self, predicted: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        return self.masked_mean((predicted - target).abs(), mask)


class MaskedFocalLoss(MaskedLoss):
    def __init__(self, alpha: float = 0.25, gamma: float = 2.0, eps: float = 1e-6) -> None:
        super().__init__(eps)
        self.alpha, self.gamma = alpha, gamma

    def forward(self, predicted: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        text = predicted.clip(self.eps, 1 - self.eps)
        on_text = self.alpha * target * self._raised(1 - text) * text.log()
        on_background = (1 - self.alpha) * (1 - target) * self._raised(text) * (1 - text).log()
        return self.masked_mean(-(on_text + on_background), mask)

    def _raised(self, errors: Tensor) -> Tensor:
        return errors.square() if self.gamma == 2 else errors**self.gamma  # a power is far slower on a CPU


class DiceFocalLoss(nn.Layer):
    def __init__(self, dice_weight: float, focal_weight: float, alpha: float, gamma: float, eps: float) -> None:
        super().__init__()
        self.dice_loss, self.dice_weight = DiceLoss(eps), dice_weight
        self.focal_loss, self.focal_weight = MaskedFocalLoss(alpha, gamma, eps), focal_weight

    def forward(self, predicted: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        dice, focal = self.dice_loss(predicted, target, mask), self.focal_loss(predicted, target, mask)
        return self.dice_weight * dice + self.focal_weight * focal


class BalanceLoss(MaskedLoss):
    """Counts every text pixel, and the hardest `negative_ratio` background pixels for each."""

    def __init__(self, balance_loss: bool = True, main_loss_type: str = "DiceLoss", negative_ratio: float = 3) -> None:
        super().__init__()
        self.per_pixel = look_up("main_loss_type", main_loss_type, {"BCELoss": True, "DiceLoss": False})
        self.balance_loss, self.main_loss_type, self.negative_ratio = balance_loss, main_loss_type, negative_ratio
        self.dice = DiceLoss()

    def forward(self, predicted: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        if self.per_pixel:
            losses = F.binary_cross_entropy(predicted, target, reduction="none")
            return self._mine(losses, target, mask) if self.balance_loss else self.masked_mean(losses, mask)
        dice = self.dice(predicted, target, mask)
        # Dice gives all pixels one value, so mining changes it only where there is no text to mine for.
        return dice * ((target * mask).sum() >= 1).astype(dice.dtype) if self.balance_loss else dice

    def _mine(self, losses: Tensor, target: Tensor, mask: Tensor) -> Tensor:
        text, background = target * mask, (1 - target) * mask
        positives = text.sum().floor()
        negatives = paddle.minimum(background.sum(), positives * self.negative_ratio).floor()
        ranked = (losses * background).flatten().sort(descending=True)
        is_hard = (paddle.arange(ranked.shape[0]) < negatives.astype("int64")).astype(ranked.dtype)
        return ((losses * text).sum() + (ranked * is_hard).sum()) / (positives + negatives + self.eps)
