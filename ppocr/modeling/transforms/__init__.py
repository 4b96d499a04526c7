"""Networks that reshape the image before the backbone sees it, by name."""

from __future__ import annotations

from typing import Any, Mapping

from paddle import nn

from ppocr.modeling.options import build_named
from ppocr.modeling.transforms.rectifier import Rectifier


def build_transform(config: Mapping[str, Any], in_channels: int = 3) -> nn.Layer:
    return build_named("Architecture.Transform", config, {"STN_ON": Rectifier}, in_channels=in_channels)
