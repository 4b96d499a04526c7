"""`freeze_bn`, `freeze_layers` and `backbone_lr_scale`."""

from __future__ import annotations

import difflib
import logging
from typing import Any

from ..compat import norms
from ..compat.frozen_rnn import let_gradients_through
from ..config.reader import did_you_mean
from ..errors import Refusal
from .options import PretrainedOptions

logger = logging.getLogger("ppocr")


def freeze(model: Any, options: PretrainedOptions) -> None:
    parameters = dict(model.named_parameters())
    for prefix in options.freeze_layers:
        if not any(name.startswith(prefix) for name in parameters):
            stems = sorted({".".join(name.split(".")[:depth]) for name in parameters for depth in (1, 2, 3)})
            close = [stem for stem in stems if stem.endswith(f".{prefix}")] or difflib.get_close_matches(prefix, stems)
            tops = ", ".join(stem for stem in stems if "." not in stem)
            raise Refusal(
                f"Global.freeze_layers: no parameter's name starts with {prefix}. They start with: {tops}."
                + did_you_mean(close)
            )
    frozen = {id(tensor): tensor for name, tensor in parameters.items() if name.startswith(options.freeze_layers)}
    for tensor in frozen.values():
        tensor.stop_gradient = True
    let_gradients_through(model)
    for norm in norms.norms_in(model):
        if options.freeze_bn or id(norm._mean) in frozen:
            norms.freeze(norm)
    if frozen:
        if all(tensor.stop_gradient for tensor in parameters.values()):
            raise Refusal("Global.freeze_layers covers every parameter, which leaves nothing to train.")
        logger.info("Froze %d of the model's %d tensors", len(frozen), len(parameters))


def scale_backbone_rate(model: Any, scale: float) -> None:
    for name, parameter in model.named_parameters() if scale != 1 else ():
        if "backbone" in name.split("."):
            parameter.optimize_attr["learning_rate"] *= scale
