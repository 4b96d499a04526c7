"""A weighted sum of losses, as the distillation recipes use."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from paddle import Tensor, nn

from ppocr.losses import members, pairs
from ppocr.losses.center import CenterLoss
from ppocr.losses.recognition import CTCLoss, SARLoss
from ppocr.registry import construct, look_up, named_entries

TERMS: dict[str, Callable[..., nn.Layer]] = {
    loss.__name__: loss
    for loss in (
        CenterLoss,
        CTCLoss,
        SARLoss,
        members.DistillationCTCLoss,
        members.DistillationDBLoss,
        members.DistillationNRTRLoss,
        members.DistillationSARLoss,
        pairs.DistillationDilaDBLoss,
        pairs.DistillationDistanceLoss,
        pairs.DistillationDKDLoss,
        pairs.DistillationDMLLoss,
        pairs.DistillationKLDivLoss,
        pairs.DistillCTCLogits,
    )
}


class CombinedLoss(nn.Layer):
    """With DML on detection maps the total has one value per sample, and `backward()` sums them."""

    def __init__(self, loss_config_list: list[dict[str, Any]]) -> None:
        super().__init__()
        self.loss_func = []
        self.loss_weight = []
        for name, options in named_entries("Loss.loss_config_list", loss_config_list):
            term = look_up("CombinedLoss term", name, TERMS)
            if "weight" not in options:
                raise ValueError(f"{name} in Loss.loss_config_list has no weight. Add `weight: 1.0` under it.")
            self.loss_weight.append(options.pop("weight"))
            self.loss_func.append(construct(term, options))

    def forward(self, outputs: Any, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        merged = {}
        totals = []
        for loss, weight in zip(self.loss_func, self.loss_weight):
            terms = {key: value * weight for key, value in loss(outputs, batch).items()}
            totals.append(terms["loss"] if "loss" in terms else sum(terms.values()))
            merged.update(terms)
        return {**merged, "loss": sum(totals)}
