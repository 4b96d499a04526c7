"""Writes the dictionary's size into the heads and losses that depend on it."""

from __future__ import annotations

from typing import Any

from ..config import Config
from .families import member_configs

# Classes that each decoder has beyond CTC's.
_EXTRA_CLASSES = {"CTCLabelDecode": 0, "SARLabelDecode": 2, "NRTRLabelDecode": 3}


def fill_in_head_sizes(config: Config, post_process: Any) -> None:
    if not hasattr(post_process, "character"):
        return
    classes = len(post_process.character)
    decoder = config["PostProcess"]["name"].replace("Distillation", "")
    ctc_classes = classes - _EXTRA_CLASSES.get(decoder, 0)
    for member in member_configs(config):
        head = member.get("Head") or {}
        if head.get("name") == "MultiHead":
            head["out_channels_list"] = {name: ctc_classes + extra for name, extra in _EXTRA_CLASSES.items()}
        else:
            head["out_channels"] = classes

    loss = config.get("Loss") or {}
    padding = ctc_classes + 1
    if decoder == "SARLabelDecode":
        loss["ignore_index"] = padding
    for term in loss.get("loss_config_list") or ():
        for name in {"SARLoss", "DistillationSARLoss"}.intersection(term):
            term[name] = {**(term[name] or {}), "ignore_index": padding}
