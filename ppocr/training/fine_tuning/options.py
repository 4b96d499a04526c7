"""The options for fine-tuning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

from ..option_kinds import (
    COUNT,
    NOT_NEGATIVE,
    PATH,
    POSITIVE,
    SHARE_BELOW_ONE,
    SWITCH,
    Kind,
    OptionGroup,
    option,
)

_FINE_TUNE = Kind(
    "true, false or as_written",
    lambda value: value == "as_written" or SWITCH.allows(value),
    lambda value: value if value == "as_written" else bool(value),
)
_DEFAULTS = Kind("dotted keys with their values", lambda value: isinstance(value, dict))


@dataclass(frozen=True)
class FineTuningOptions(OptionGroup):
    """`Global.fine_tune`, and the settings that it chooses."""

    fine_tune: bool | str = option(_FINE_TUNE, False)
    pretrained_weight_share: float = option(SHARE_BELOW_ONE, 0)
    replay_weight: float = option(NOT_NEGATIVE, 2)
    replay_lines: int = option(COUNT, 400)
    line_views: int = option(COUNT, 1)
    feature_cache_mb: float = option(NOT_NEGATIVE, 1500)
    settings_to_choose: Mapping[str, Any] | None = option(_DEFAULTS)
    backbone_lr_scale: float = option(POSITIVE, 1)
    backbone_start_epoch: int = option(COUNT, 1)
    new_characters: str | None = option(PATH._replace(expected="some characters"))
