"""Builds the optimizer and the schedules that a recipe's Optimizer section describes."""

from __future__ import annotations

from typing import Any, Mapping

from paddle import nn
from paddle.optimizer import Optimizer

from ppocr.optimizer.learning_rate import LearningRate, build_learning_rate
from ppocr.optimizer.optimizers import OPTIMIZERS
from ppocr.optimizer.weight_decay import REGULARIZERS, CosineDecay, WeightDecaySchedule
from ppocr.registry import build_named

__all__ = ["build_optimizer"]


def build_optimizer(
    config: Mapping[str, Any], epochs: int, step_each_epoch: int, model: nn.Layer
) -> tuple[Optimizer, LearningRate, WeightDecaySchedule | None]:
    options = dict(config)
    learning_rate = build_learning_rate(options.pop("lr", None) or {}, epochs, step_each_epoch)
    regularizer = options.pop("regularizer", None)
    decay = build_named("regularizer", regularizer, REGULARIZERS) if regularizer else options.pop("weight_decay", None)
    if regularizer and "weight_decay" in options:
        raise ValueError("Optimizer has both regularizer and weight_decay. Keep one of them.")
    common = {
        "parameters": [parameter for parameter in model.parameters() if parameter.trainable],
        "learning_rate": learning_rate,
        "weight_decay": decay.factor if isinstance(decay, CosineDecay) else decay,
        "grad_clip": take_clipping(options),
    }
    optimizer = build_named("optimizer", options, OPTIMIZERS, common=common, model=model)
    if not isinstance(decay, CosineDecay):
        return optimizer, learning_rate, None
    return optimizer, learning_rate, WeightDecaySchedule(optimizer, decay, epochs, step_each_epoch)


def take_clipping(options: dict[str, Any]) -> Any:
    for key, clip in (("clip_norm", nn.ClipGradByNorm), ("clip_norm_global", nn.ClipGradByGlobalNorm)):
        limit = options.pop(key, None)
        if limit is not None:
            return clip(float(limit))
    return None
