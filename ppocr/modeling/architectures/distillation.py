"""Several networks that see the same batch and learn from each other."""

from __future__ import annotations

import logging
import os
from typing import Any, Mapping, Sequence

import paddle
from paddle import Tensor, nn
from paddle.utils.download import get_weights_path_from_url

from ppocr.modeling.architectures.base import BaseModel


def download(url: str, place: str) -> str:
    try:
        return get_weights_path_from_url(url)
    except (OSError, RuntimeError) as error:
        raise ValueError(f"{place} names {url}, which could not be downloaded. Fetch it and give its path.") from error


def load_member(model: nn.Layer, source: str, place: str) -> None:
    """Loads the tensors of `source` that fit the model, and reports the others."""
    path = download(source, place) if source.startswith(("http://", "https://")) else source
    path = path if path.endswith(".pdparams") else path + ".pdparams"
    if not os.path.isfile(path):
        raise ValueError(f"{place} names {path}, which does not exist. Download it, or set that key to null.")
    own, stored = model.state_dict(), paddle.load(path)
    fitting = [key for key in own if key in stored and list(stored[key].shape) == list(own[key].shape)]
    if not fitting:
        raise ValueError(f"{place} names {path}, and none of its tensors fits that model. Use that model's weights.")
    for key in fitting:
        own[key].set_value(stored[key].astype(own[key].dtype))
    level = logging.INFO if len(fitting) == len(own) else logging.WARNING
    logging.getLogger("ppocr").log(level, "%s: loaded %d of %d tensors from %s", place, len(fitting), len(own), path)


class DistillationModel(nn.Layer):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        if not config.get("Models"):
            raise ValueError("A DistillationModel needs Architecture.Models, with one section for each network.")
        self.model_name_list = list(config["Models"])
        self.model_list = []
        for name, member in config["Models"].items():
            model = BaseModel(member)
            if member.get("pretrained"):
                load_member(model, str(member["pretrained"]), f"Architecture.Models.{name}.pretrained")
            if member.get("freeze_params"):
                # With nothing to train, Paddle records no graph through this member.
                for parameter in model.parameters():
                    parameter.trainable = False
            self.model_list.append(self.add_sublayer(name, model))

    def forward(self, x: Tensor, data: Sequence[Tensor] | None = None) -> dict[str, Any]:
        return {name: getattr(self, name)(x, data) for name in self.model_name_list}
