"""The options for logs and trackers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..option_kinds import COUNT, SWITCH, Kind, OptionGroup, option


def _ranks(value: Any) -> list[str]:
    return [part.strip() for part in str(value).strip("[]").split(",")]


_RANKS = Kind(
    'ranks such as "0,1"',
    lambda value: all(part.isdecimal() for part in _ranks(value)),
    lambda value: tuple(map(int, _ranks(value))),
)
# PaddleX's benchmarks write this one as text.
_SWITCH_OR_WORD = Kind(
    SWITCH.expected,
    lambda value: SWITCH.allows(value) or value in ("True", "False"),
    lambda value: value in (1, "True"),
)


@dataclass(frozen=True)
class ReportingOptions(OptionGroup):
    """The log and the trackers."""

    log_smooth_window: int = option(COUNT, 20)
    print_mem_info: bool = option(_SWITCH_OR_WORD, True)
    log_ranks: tuple[int, ...] = option(_RANKS, (0,))
    use_wandb: bool | None = option(SWITCH)  # None: on if the config has a wandb section
    use_visualdl: bool = option(SWITCH, False)
