"""The DB detector's loss. A batch is [images, threshold map, its mask, shrunk text map, its mask]."""

from __future__ import annotations

from typing import Mapping, Sequence

import paddle
from paddle import Tensor, nn

from ppocr.losses.masked import BalanceLoss, DiceFocalLoss, DiceLoss, MaskL1Loss
from ppocr.registry import look_up


class DBLoss(nn.Layer):
    def __init__(
        self,
        main_loss_type: str = "DiceLoss",
        alpha: float = 5,
        beta: float = 10,
        balance_loss: bool = True,
        ohem_ratio: float = 3,
        dice_weight: float = 1.0,
        focal_weight: float = 1.0,
        focal_alpha: float = 0.25,
        focal_gamma: float = 2.0,
        aux_weight_p2: float = 0.0,
        aux_weight_p3: float = 0.0,
        aux_weight_p4: float = 0.0,
        eps: float = 1e-6,
    ) -> None:
        super().__init__()
        self.alpha, self.beta = alpha, beta
        self.aux_weights = {"aux_maps_p4": aux_weight_p4, "aux_maps_p3": aux_weight_p3, "aux_maps_p2": aux_weight_p2}
        self.threshold_loss = MaskL1Loss(eps)
        if look_up("main_loss_type", main_loss_type, {"BCELoss": False, "DiceLoss": False, "DiceFocalLoss": True}):
            self.text_loss = DiceFocalLoss(dice_weight, focal_weight, focal_alpha, focal_gamma, eps)
            self.binary_loss = self.text_loss
        else:
            self.text_loss = BalanceLoss(balance_loss, main_loss_type, ohem_ratio)
            self.binary_loss = DiceLoss(eps)

    def forward(self, outputs: Mapping[str, Tensor], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        terms = self._map_terms(outputs["maps"], batch)
        if "cbn_maps" in outputs:
            terms["loss_cbn"] = self.text_loss(outputs["cbn_maps"][:, 0], batch[3], batch[4])
        else:
            terms["loss_cbn"] = paddle.zeros([], outputs["maps"].dtype)
        total = sum(terms.values())
        for key, weight in self.aux_weights.items():
            if weight > 0 and key in outputs:
                terms[f"loss_{key}"] = sum(self._map_terms(outputs[key], batch).values())
                total = total + weight * terms[f"loss_{key}"]
        return {"loss": total, **terms}

    def _map_terms(self, maps: Tensor, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        text, threshold, binary = maps.unbind(axis=1)
        return {
            "loss_shrink_maps": self.alpha * self.text_loss(text, batch[3], batch[4]),
            "loss_threshold_maps": self.beta * self.threshold_loss(threshold, batch[1], batch[2]),
            "loss_binary_maps": self.binary_loss(binary, batch[3], batch[4]),
        }
