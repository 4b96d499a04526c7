"""When a run evaluates, and where it ends. Steps count updates."""

from __future__ import annotations

from dataclasses import dataclass

from ..parts import Parts
from ..state import Progress


@dataclass(frozen=True)
class Timetable:
    last_step: int
    evaluations: range

    @classmethod
    def of(cls, parts: Parts, progress: Progress) -> Timetable:
        options, per_epoch = parts.options, parts.epoch.updates
        remaining = (options.epoch_num - progress.epoch + 1) * per_epoch - progress.update
        last_step = progress.global_step + max(remaining, 0)
        last_step = min(last_step, options.max_steps or last_step)
        if isinstance(options.eval_batch_step, int):
            start, every = 0, options.eval_batch_step
        elif options.eval_batch_epoch:
            start, every = 0, options.eval_batch_epoch * per_epoch
        else:
            start, every = options.eval_batch_step
        return cls(last_step, range(start + every, last_step + 1, every))

    @property
    def evaluation_count(self) -> int:
        """With the one that ends every run."""
        return len(self.evaluations) + (self.last_step not in self.evaluations)
