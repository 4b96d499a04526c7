"""Necks by name."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

from paddle import nn

from ppocr.modeling.necks.fpn import DBFPN, RSEFPN, RepLKFPN
from ppocr.modeling.necks.pan import LKPAN, RepLKPAN
from ppocr.modeling.necks.sequence import SequenceEncoder
from ppocr.registry import build_named

NECKS: dict[str, Callable[..., nn.Layer]] = {
    neck.__name__: neck for neck in (DBFPN, RSEFPN, RepLKFPN, LKPAN, RepLKPAN, SequenceEncoder)
}


def build_neck(config: Mapping[str, Any], in_channels: int | Sequence[int]) -> nn.Layer:
    if isinstance(config, Mapping) and config.get("name") == "SequenceEncoder":
        # Its other keys belong to the encoder that `encoder_type` picks.
        options = {key: value for key, value in config.items() if key not in ("name", "encoder_type")}
        config = {key: value for key, value in config.items() if key not in options}
        return build_named("neck", config, NECKS, in_channels=in_channels, encoder_options=options)
    return build_named("neck", config, NECKS, in_channels=in_channels)
