"""MultiHead's loss: CTC plus its guide's."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

from paddle import Tensor, nn

from ppocr.losses.recognition import CTCLoss, NRTRLoss, SARLoss, head_batch
from ppocr.registry import construct, look_up, named_entries

TERMS: dict[str, Callable[..., nn.Layer]] = {"CTCLoss": CTCLoss, "SARLoss": SARLoss, "NRTRLoss": NRTRLoss}
HEAD_OF = {"CTCLoss": "ctc", "SARLoss": "sar", "NRTRLoss": "gtc"}


class MultiLoss(nn.Layer):
    """`weight_1` weighs CTC and `weight_2` the guide. The last three options are defaults for every term."""

    def __init__(
        self,
        loss_config_list: list[dict[str, Any]],
        weight_1: float = 1.0,
        weight_2: float = 1.0,
        use_focal_loss: bool | None = None,
        smoothing: bool | None = None,
        ignore_index: int | None = None,
    ) -> None:
        super().__init__()
        self.weight_1, self.weight_2 = weight_1, weight_2
        given = {"use_focal_loss": use_focal_loss, "smoothing": smoothing, "ignore_index": ignore_index}
        shared = {key: value for key, value in given.items() if value is not None}
        self.loss_funcs = {
            name: construct(look_up("MultiLoss term", name, TERMS), {**shared, **options}, inert=shared)
            for name, options in named_entries("Loss.loss_config_list", loss_config_list)
        }

    def forward(self, outputs: Mapping[str, Tensor], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        terms = {}
        for name, loss in self.loss_funcs.items():
            head = HEAD_OF[name]
            weight = self.weight_1 if head == "ctc" else self.weight_2
            terms[name] = weight * loss(outputs[head], head_batch(batch, head))["loss"]
        return {**terms, "loss": sum(terms.values())}
