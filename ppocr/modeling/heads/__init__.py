"""Heads by name. Each is called as `head(features, targets=labels)`."""

from __future__ import annotations

from typing import Callable

from paddle import nn

from ppocr.modeling.heads.classifier import ClsHead
from ppocr.modeling.heads.ctc import CTCHead
from ppocr.modeling.heads.db import DBHead, PFHeadLocal
from ppocr.modeling.heads.multi import MultiHead

HEADS: dict[str, Callable[..., nn.Layer]] = {
    head.__name__: head for head in (ClsHead, CTCHead, DBHead, MultiHead, PFHeadLocal)
}
