"""Training as a static graph (`Global.to_static`)."""

from __future__ import annotations

import logging
from typing import Any, Mapping

import paddle
from paddle import nn
from paddle.static import InputSpec


def apply_to_static(model: nn.Layer, config: Mapping[str, Any], logger: logging.Logger) -> nn.Layer:
    options = config["Global"]
    if options.get("to_static") is not True:
        return model
    if not options.get("d2s_train_image_shape"):
        raise ValueError("Global.to_static needs Global.d2s_train_image_shape, such as [3, 48, 320].")
    specs: list[Any] = [InputSpec([None, *options["d2s_train_image_shape"]], "float32")]
    if any(hasattr(layer, "ctc_encoder") for layer in model.sublayers()):
        labels = [InputSpec([None, options["max_text_length"]], "int64") for _ in range(2)]
        specs.append([*labels, InputSpec([None], "int64"), InputSpec([None], "float64")])
    logger.info("Training as a static graph, with inputs %s", specs)
    return paddle.jit.to_static(model, input_spec=specs)
