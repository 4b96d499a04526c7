"""Backbones by name. Detection gets four levels of features; recognition and classification get one."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from paddle import nn

from ppocr.modeling.backbones.mobilenet_v1 import MobileNetV1Enhance
from ppocr.modeling.backbones.mobilenet_v3 import DetMobileNetV3, RecMobileNetV3
from ppocr.modeling.options import build_named
from ppocr.registry import look_up

DETECTION: dict[str, Callable[..., nn.Layer]] = {"MobileNetV3": DetMobileNetV3}
TEXT_LINE: dict[str, Callable[..., nn.Layer]] = {
    "MobileNetV1Enhance": MobileNetV1Enhance,
    "MobileNetV3": RecMobileNetV3,
}


def build_backbone(config: Mapping[str, Any], model_type: str, in_channels: int = 3) -> nn.Layer:
    table = look_up("model type", model_type, {"det": DETECTION, "rec": TEXT_LINE, "cls": TEXT_LINE})
    return build_named(f"{model_type} backbone", config, table, in_channels=in_channels)
