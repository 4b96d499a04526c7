"""Where a run stands. With the weights and the optimizer, this is all that a resume needs."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Mapping

from .causes import Cause

LATEST = "latest"
BEST = "best_accuracy"  # upstream's names for these two checkpoints


@dataclass
class Progress:
    epoch: int = 1
    update: int = 0  # done in this epoch
    global_step: int = 0
    is_step_unfinished: bool = False  # the evaluation and the save after the last update are still to do
    applied_updates: int = 0
    skip_streak: int = 0
    skipped: Counter[Cause] = field(default_factory=Counter)
    best: dict[str, Any] = field(default_factory=dict)  # the metrics of the best model on disk
    evaluated_step: int = -1
    evaluations_without_gain: int = 0
    pretrained_score: float | None = None

    def count_update(self) -> None:
        self.update += 1
        self.global_step += 1
        self.is_step_unfinished = True

    def state(self) -> dict[str, Any]:
        """In plain values, since stock PaddleOCR unpickles the file that holds them."""
        return {**vars(self), "skipped": {cause.name: count for cause, count in self.skipped.items()}}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Progress:
        skipped = Counter({Cause[name]: count for name, count in state["skipped"].items()})
        return cls(**{**state, "skipped": skipped, "skip_streak": 0})
