"""Finds the parts of a recogniser that fine-tuning treats apart: the backbone's blocks and the output layer."""

from __future__ import annotations

import itertools
import re
from typing import Any

import numpy as np
from paddle import nn

LATE_SHARE = 0.5  # the backbone's last blocks hold at least this share of its weights
_OUTPUT_LAYER = re.compile(r"head\.(ctc_head\.)?fc2?")


def output_layer(model: Any) -> Any:
    """The CTC head's last linear layer, or None if the model has another head."""
    return next((layer for name, layer in model.named_sublayers() if _OUTPUT_LAYER.fullmatch(name)), None)


def has_trained_neck(model: Any) -> bool:
    """Whether anything between the backbone and the output layer trains."""
    outer = {id(each) for layer in (model.backbone, output_layer(model)) for each in layer.parameters()}
    return any(not each.stop_gradient and id(each) not in outer for each in model.parameters())


def backbone_blocks(model: Any) -> dict[str, Any]:
    """By name, in the order of their definition."""
    blocks = {}
    for name, child in model.backbone.named_children():
        is_stage = type(child) in (nn.Sequential, nn.LayerList)
        inner = {f"{name}.{index}": block for index, block in child.named_children()} if is_stage else {name: child}
        blocks.update({f"backbone.{path}": block for path, block in inner.items()})
    return blocks


def early_blocks(model: Any) -> dict[str, Any]:
    """The blocks that stay frozen when fine-tuning goes into the backbone."""
    blocks = backbone_blocks(model)
    sizes = np.cumsum([sum(int(np.prod(each.shape)) for each in block.parameters()) for block in blocks.values()])
    count = int(np.searchsorted(sizes, (1 - LATE_SHARE) * sizes[-1]))
    return dict(itertools.islice(blocks.items(), count))


def as_freeze_layers(model: Any, blocks: dict[str, Any]) -> list[str]:
    """The value of `Global.freeze_layers` for these blocks, with whole stages under their own names."""
    others = [name for name in backbone_blocks(model) if name not in blocks]
    prefixes = []
    for name in (name for name, block in blocks.items() if block.parameters()):
        stage = ".".join(name.split(".")[:2]) + "."
        prefixes.append(f"{name}." if any(other.startswith(stage) for other in others) else stage)
    return list(dict.fromkeys(prefixes))


def frozen_front(model: Any) -> dict[str, Any]:
    """The frozen layers that an image passes before it meets a trained one."""

    def is_frozen(layer: Any) -> bool:
        return all(parameter.stop_gradient for parameter in layer.parameters())

    if is_frozen(model.backbone):
        return {"backbone": model.backbone}
    return dict(itertools.takewhile(lambda block: is_frozen(block[1]), backbone_blocks(model).items()))
