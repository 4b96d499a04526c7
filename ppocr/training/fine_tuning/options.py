"""The options for fine-tuning."""

from __future__ import annotations

from dataclasses import dataclass

from ..option_kinds import (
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


@dataclass(frozen=True)
class FineTuningOptions(OptionGroup):
    """`Global.fine_tune`, and the settings that it chooses."""

    fine_tune: bool | str = option(_FINE_TUNE, False)
    pretrained_weight_share: float = option(SHARE_BELOW_ONE, 0)
    backbone_lr_scale: float = option(POSITIVE, 1)
    new_characters: str | None = option(PATH._replace(expected="some characters"))
