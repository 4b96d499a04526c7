"""The options for pretrained weights."""

from __future__ import annotations

from dataclasses import dataclass

from ..option_kinds import NAMES, PATH, SWITCH, OptionGroup, option


@dataclass(frozen=True)
class PretrainedOptions(OptionGroup):
    """The weights that a run starts from, and which of them stay as they are."""

    pretrained_model: str | None = option(PATH)
    pretrained_dict_path: str | None = option(PATH)
    freeze_bn: bool = option(SWITCH, False)
    freeze_layers: tuple[str, ...] = option(NAMES, ())
