"""Finds the parts of a recogniser that fine-tuning treats apart: the backbone's blocks and the output layer."""

from __future__ import annotations

import itertools
import re
from typing import Any

import numpy as np
from paddle import nn

LATE_SHARE = 0.5  # of the backbone's weights
_OUTPUT_LAYER = re.compile(r"head\.(ctc_head\.)?fc2?")


def output_layer(model: Any) -> Any:
    """The CTC head's last linear layer, or None if the model has another head."""
    return next((layer for name, layer in model.named_sublayers() if _OUTPUT_LAYER.fullmatch(name)), None)


def backbone_blocks(model: Any) -> dict[str, Any]:
    """By name, in the order of their definition."""
    blocks = {}
    for name, child in model.backbone.named_children():
        is_stage = type(child) in (nn.Sequential, nn.LayerList)
        inner = {f"{name}.{index}": block for index, block in child.named_children()} if is_stage else {name: child}
        blocks.update({f"backbone.{path}": block for path, block in inner.items()})
    return blocks


def early_blocks(model: Any) -> list[str]:
    """The value of `Global.freeze_layers` that leaves only the backbone's last blocks to train."""
    blocks = backbone_blocks(model)
    sizes = np.array([sum(int(np.prod(each.shape)) for each in block.parameters()) for block in blocks.values()])
    first_late = np.searchsorted(sizes.cumsum(), (1 - LATE_SHARE) * sizes.sum())
    late = list(blocks)[first_late:]
    names = []
    for name in itertools.compress(list(blocks)[:first_late], sizes):
        stage = ".".join(name.split(".")[:2])
        names.append(f"{name}." if any(other.startswith(f"{stage}.") for other in late) else f"{stage}.")
    return list(dict.fromkeys(names))


def frozen_front(model: Any) -> list[Any]:
    """The frozen layers that an image passes before it meets a trained one."""

    def is_frozen(layer: Any) -> bool:
        return all(parameter.stop_gradient for parameter in layer.parameters())

    if getattr(model, "use_transform", False):
        return []
    if is_frozen(model.backbone):
        return [model.backbone]
    return list(itertools.takewhile(is_frozen, backbone_blocks(model).values()))
