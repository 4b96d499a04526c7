"""Where a run stands. With the weights and the optimizer, this is all that a resume needs."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Progress:
    epoch: int = 1
    update: int = 0  # done in this epoch
    global_step: int = 0
    has_chores: bool = False  # the evaluation and saves after the last update are still to do
    applied_updates: int = 0
    skip_streak: int = 0
    skipped: Counter[str] = field(default_factory=Counter)

    best: dict[str, Any] = field(default_factory=dict)  # the metrics of the best model on disk
    evaluated_step: int = -1
    evaluations_without_gain: int = 0
    pretrained_score: float | None = None
