"""Builds the model that a recipe's Architecture section describes."""

from __future__ import annotations

from typing import Any, Mapping

from paddle import nn

from ppocr.modeling.architectures.base import BaseModel
from ppocr.modeling.architectures.distillation import DistillationModel
from ppocr.modeling.architectures.static import apply_to_static
from ppocr.modeling.cpu import accelerate
from ppocr.registry import look_up

__all__ = ["BaseModel", "DistillationModel", "apply_to_static", "build_model"]


def build_model(config: Mapping[str, Any]) -> nn.Layer:
    architectures = {"BaseModel": BaseModel, "DistillationModel": DistillationModel}
    model = look_up("architecture", config.get("name", "BaseModel"), architectures)(config)
    accelerate(model)
    return model
