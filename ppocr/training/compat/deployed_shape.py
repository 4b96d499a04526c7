"""Makes a recogniser train as it is deployed: without its guide head, and with a time step for each 8 pixels.

PaddleOCR's layers choose both by their own `training` flag, so that flag is cleared on them and left on their children.
"""

from __future__ import annotations

from typing import Any

from ..config import Config
from . import host

# A MultiHead must be built with a guide. This one costs nothing to build.
_SMALLEST_GUIDE = {"NRTRHead": {"nrtr_dim": 32, "max_text_length": 25}}


def has_unused_guide(config: Config) -> bool:
    head = config["Architecture"].get("Head") or {}
    return head.get("name") == "MultiHead" and (config.get("Loss") or {}).get("name") == "CTCLoss"


def build_without_guide(architecture: Config) -> Any:
    if (architecture.get("Head") or {}).get("name") != "MultiHead":
        return host.build_model({"Architecture": architecture})
    branches = [branch for branch in architecture["Head"]["head_list"] if "CTCHead" in branch]
    head = {**architecture["Head"], "head_list": [*branches, _SMALLEST_GUIDE]}
    model = host.build_model({"Architecture": {**architecture, "Head": head}})
    del model.head.gtc_head, model.head.before_gtc
    model.head.register_forward_pre_hook(as_in_evaluation)
    return model


def pool_as_deployed(model: Any) -> None:
    """In training, the backbones of PP-OCRv4 to v6 pool to 40 time steps whatever the image's width."""
    model.backbone.register_forward_pre_hook(as_in_evaluation)


def as_in_evaluation(layer: Any, inputs: Any) -> None:
    layer.training = False
