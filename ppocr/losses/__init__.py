"""Losses by name. Each is called as `loss(predictions, batch)` and returns named terms, with their total as `loss`."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from paddle import nn

from ppocr.losses.classification import ClsLoss
from ppocr.losses.combined import CombinedLoss
from ppocr.losses.db import DBLoss
from ppocr.losses.multi import MultiLoss
from ppocr.losses.recognition import CTCLoss, NRTRLoss, SARLoss
from ppocr.registry import build_named

LOSSES: dict[str, Callable[..., nn.Layer]] = {
    loss.__name__: loss for loss in (ClsLoss, CombinedLoss, CTCLoss, DBLoss, MultiLoss, NRTRLoss, SARLoss)
}


def build_loss(config: Mapping[str, Any]) -> nn.Layer:
    return build_named("loss", config, LOSSES)
