"""The options of an update and of the schedule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..option_kinds import (
    COUNT,
    NAMES,
    POSITIVE,
    SHARE_BELOW_ONE,
    SWITCH,
    Kind,
    OptionGroup,
    one_of,
    option,
    or_word,
    whole,
)

DEEPEST_RECOMPUTE = 3


def _is_eval_interval(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) >= 2 and whole(0).allows(value[0]) and COUNT.allows(value[1])
    return COUNT.allows(value)


_EVAL_INTERVAL = Kind(
    "a number of updates, or [start, every]",
    _is_eval_interval,
    lambda value: (int(value[0]), int(value[1])) if isinstance(value, list) else int(value),
)
_RECOMPUTE = Kind(
    f"true, false or a level up to {DEEPEST_RECOMPUTE}",
    lambda value: isinstance(value, int) and 0 <= value <= DEEPEST_RECOMPUTE,
    int,
)
# PaddleX writes OFF, which YAML reads as false where it has no quotes.
_AMP_LEVEL = Kind(
    "O0, OD, O1, O2 or OFF",
    lambda value: value in ("O0", "OD", "O1", "O2", "OFF", False),
    lambda value: "O0" if value in ("OFF", False) else value,
)


@dataclass(frozen=True)
class ScheduleOptions(OptionGroup):
    """How long a run is, and when it logs and evaluates."""

    epoch_num: int = option(COUNT, 1)
    max_steps: int | None = option(COUNT)
    early_stop_patience: int | None = option(COUNT)
    grad_accum_steps: int = option(COUNT, 1)
    print_batch_step: int = option(COUNT, 10)
    eval_batch_step: int | tuple[int, int] = option(_EVAL_INTERVAL, 2000)
    eval_batch_epoch: int = option(whole(0), 0)
    cal_metric_during_train: bool = option(SWITCH, False)
    calc_epoch_interval: int = option(COUNT, 1)


@dataclass(frozen=True)
class MemoryOptions(OptionGroup):
    """How an update saves memory. None leaves the choice to the planner."""

    micro_batch_size: int | None = option(or_word("auto", COUNT))
    use_recompute: int | None = option(or_word("auto", _RECOMPUTE))


@dataclass(frozen=True)
class AmpOptions(OptionGroup):
    """Mixed precision."""

    use_amp: bool = option(SWITCH, False)
    amp_level: str = option(_AMP_LEVEL, "O2")
    amp_dtype: str = option(one_of("float16", "bfloat16"), "float16")
    amp_custom_black_list: tuple[str, ...] = option(NAMES, ())
    amp_custom_white_list: tuple[str, ...] = option(NAMES, ())
    scale_loss: float = option(POSITIVE, 1.0)
    use_dynamic_loss_scaling: bool = option(SWITCH, False)


@dataclass(frozen=True)
class EmaOptions(OptionGroup):
    """The moving average of the weights."""

    use_ema: bool = option(SWITCH, False)
    ema_decay: float = option(SHARE_BELOW_ONE, 0.9998)
    ema_gamma: float = option(POSITIVE, 2000)
    ema_decay_type: str = option(one_of("threshold", "exponential", "normal"), "threshold")
    ema_filter_no_grad: bool = option(SWITCH, False)
