"""The options for saving and resuming."""

from __future__ import annotations

from dataclasses import dataclass

from ..option_kinds import (
    COUNT,
    NOT_NEGATIVE,
    PATH,
    SWITCH,
    OptionGroup,
    option,
    or_word,
    whole,
)


@dataclass(frozen=True)
class CheckpointOptions(OptionGroup):
    """Where and when a run saves, and what it resumes from."""

    save_model_dir: str = option(PATH, "./output")
    save_epoch_step: int | None = option(COUNT)
    save_interval_minutes: float = option(NOT_NEGATIVE, 10)
    keep_checkpoints: int | None = option(or_word("all", whole(0)))
    uniform_output_enabled: bool = option(SWITCH, False)
    checkpoints: str | None = option(PATH)
    auto_resume: bool = option(SWITCH, False)
