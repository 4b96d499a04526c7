"""Trains the outputs of a recogniser's new characters alone, under a loss that has no replay."""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle

from ..text.dictionary import Dictionary
from .layers import output_layer

NEW_CHARACTER_RATE = 1e-2  # they start from nothing


def restrict_output_layer(model: Any, dictionary: Dictionary, rate: float | None) -> None:
    """Adam would lower every character that the labels lack by a full step at each update, and the model forget it."""
    layer = output_layer(model)
    if not layer or not dictionary.path:
        return
    new = dictionary.new
    is_new = paddle.to_tensor(np.array([entry in new for entry in dictionary.classes], "float32"))
    for tensor in layer.parameters():
        if not new:
            tensor.stop_gradient = True
        elif not tensor.stop_gradient:
            tensor.register_hook(lambda gradient: gradient * is_new.astype(gradient.dtype))
            tensor.is_never_mixed = True
            tensor.regularizer = paddle.regularizer.L2Decay(0.0)
            tensor.optimize_attr["learning_rate"] = NEW_CHARACTER_RATE / rate if rate else 1.0
