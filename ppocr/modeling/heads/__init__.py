"""Heads by name. Each is called as `head(features, targets=labels)`."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from paddle import nn

from ppocr.modeling.heads.classifier import ClsHead
from ppocr.modeling.heads.ctc import CTCHead
from ppocr.modeling.heads.db import DBHead, PFHeadLocal
from ppocr.modeling.heads.multi import MultiHead
from ppocr.modeling.options import build_named

HEADS: dict[str, Callable[..., nn.Layer]] = {
    head.__name__: head for head in (ClsHead, CTCHead, DBHead, MultiHead, PFHeadLocal)
}


def build_head(config: Mapping[str, Any], in_channels: int) -> nn.Layer:
    return build_named("head", config, HEADS, in_channels=in_channels)
