"""Backbones by name. Detection gets four levels of features; recognition and classification get one."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Dict, Mapping

from paddle import nn

from ppocr.modeling.backbones.hgnet import PPHGNetSmall, PPHGNetV2B4
from ppocr.modeling.backbones.lcnet_v3 import PPLCNetV3
from ppocr.modeling.backbones.lcnet_v4 import PPLCNetV4
from ppocr.modeling.backbones.mobilenet_v1 import MobileNetV1Enhance
from ppocr.modeling.backbones.mobilenet_v3 import DetMobileNetV3, RecMobileNetV3
from ppocr.modeling.backbones.repvit import DetRepViT, RecRepViT
from ppocr.modeling.backbones.resnet import DetResNet, PlainResNet, RecResNet
from ppocr.modeling.backbones.svtr import SVTRNet
from ppocr.modeling.backbones.svtr_v2 import SVTRv2
from ppocr.registry import build_named, look_up

Table = Dict[str, Callable[..., nn.Layer]]

SHARED: Table = {
    "PPHGNet_small": PPHGNetSmall,
    "PPHGNetV2_B4": PPHGNetV2B4,
    "PPLCNetV3": PPLCNetV3,
    "PPLCNetV4": PPLCNetV4,
}
DETECTION: Table = {
    **SHARED,
    "MobileNetV3": DetMobileNetV3,
    "PPLCNetNew": partial(PPLCNetV3, det=True),  # its name in PaddleOCR 2.7's ch_PP-OCRv4_det_cml.yml
    "RepSVTR_det": DetRepViT,
    "ResNet": PlainResNet,
    "ResNet_vd": DetResNet,
}
TEXT_LINE: Table = {
    **SHARED,
    "MobileNetV1Enhance": MobileNetV1Enhance,
    "MobileNetV3": RecMobileNetV3,
    "RepSVTR": RecRepViT,
    "ResNet": RecResNet,
    "SVTRNet": SVTRNet,
    "SVTRv2": SVTRv2,
}


def build_backbone(config: Mapping[str, Any], model_type: str, in_channels: int = 3) -> nn.Layer:
    table = look_up("model type", model_type, {"det": DETECTION, "rec": TEXT_LINE, "cls": TEXT_LINE})
    return build_named(f"{model_type} backbone", config, table, in_channels=in_channels)
