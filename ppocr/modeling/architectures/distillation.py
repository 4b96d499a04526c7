"""Several networks that see the same batch and learn from each other. The trainer loads each one's `pretrained`."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from paddle import Tensor, nn

from ppocr.modeling.architectures.base import BaseModel


class DistillationModel(nn.Layer):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        if not config.get("Models"):
            raise ValueError("A DistillationModel needs Architecture.Models, with one section for each network.")
        self.model_name_list = list(config["Models"])
        self.model_list = []
        for name, member in config["Models"].items():
            model = BaseModel(member)
            if member.get("freeze_params"):
                # With nothing to train, Paddle records no graph through this member.
                for parameter in model.parameters():
                    parameter.trainable = False
            self.model_list.append(self.add_sublayer(name, model))

    def forward(self, x: Tensor, data: Sequence[Tensor] | None = None) -> dict[str, Any]:
        return {name: getattr(self, name)(x, data) for name in self.model_name_list}
