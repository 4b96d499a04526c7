"""What is due at which update, where the run ends, and the learning rate on the way. Steps count updates."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from ..data.loading.batches import BatchSource
from ..options import Options
from ..runtime.ranks import Ranks
from ..state import Progress
from .options import ScheduleOptions


@dataclass(frozen=True)
class Schedule:
    options: ScheduleOptions
    seed: int  # of the order of the samples
    batches_per_epoch: int
    batches_per_update: int  # on all ranks together

    @classmethod
    def of(cls, data: BatchSource, options: Options, ranks: Ranks) -> Schedule:
        batches = len(data.batch_sizes(1))
        if options.runtime.use_sync_bn:
            batches -= batches % ranks.count  # ranks that share BatchNorm's sums must all have a batch
        return cls(options.schedule, options.runtime.seed, batches, options.schedule.grad_accum_steps * ranks.count)

    @property
    def updates_per_epoch(self) -> int:
        return math.ceil(self.batches_per_epoch / self.batches_per_update)

    def batches_of(self, first_update: int, end_update: int) -> range:
        """The indices in an epoch of these updates' batches."""
        size = self.batches_per_update
        return range(self.batches_per_epoch)[first_update * size : end_update * size]

    def next_batches(self, progress: Progress) -> range:
        return self.batches_of(progress.update, progress.update + 1)

    def batches_left_in_epoch(self, progress: Progress) -> range:
        return self.batches_of(progress.update, progress.update + self.last_step(progress) - progress.global_step)

    def progress_after(self, epochs: int) -> Progress:
        # Upstream's own count of steps starts again at each of its resumes.
        steps = epochs * self.updates_per_epoch
        return Progress(epochs, self.updates_per_epoch, steps, applied_updates=steps) if epochs else Progress()

    def is_epoch_done(self, progress: Progress) -> bool:
        return progress.update >= self.updates_per_epoch

    def last_step(self, progress: Progress) -> int:
        """Counted from where the run is, since earlier epochs may have had another batch size."""
        left = (self.options.epoch_num - progress.epoch + 1) * self.updates_per_epoch - progress.update
        last_step = progress.global_step + max(left, 0)
        return min(last_step, self.options.max_steps or last_step)

    def end_reason(self, progress: Progress) -> str:
        options = self.options
        if options.max_steps and progress.global_step >= options.max_steps:
            return f"reached max_steps ({options.max_steps})"
        if progress.global_step >= self.last_step(progress):
            return f"reached epoch_num ({options.epoch_num})"
        if options.early_stop_patience and progress.evaluations_without_gain >= options.early_stop_patience:
            return f"reached early_stop_patience ({options.early_stop_patience} evaluations with no better result)"
        return ""

    def is_log_due(self, progress: Progress, updates_ahead: int = 0) -> bool:
        step = progress.global_step + updates_ahead
        is_last = progress.update + updates_ahead == self.updates_per_epoch or step == self.last_step(progress)
        return is_last or step % self.options.print_batch_step == 0

    def is_next_update_scored(self, progress: Progress) -> bool:
        """`cal_metric_during_train` scores only the updates that get a log line."""
        is_wanted = self.options.cal_metric_during_train and progress.epoch % self.options.calc_epoch_interval == 0
        return is_wanted and self.is_log_due(progress, updates_ahead=1)

    def is_evaluation_due(self, progress: Progress) -> bool:
        return progress.global_step in self._evaluation_steps(progress)

    def evaluation_count(self, progress: Progress) -> int:
        """With the one that ends every run."""
        steps = self._evaluation_steps(progress)
        return len(steps) + (self.last_step(progress) not in steps)

    def _evaluation_steps(self, progress: Progress) -> range:
        options = self.options
        if isinstance(options.eval_batch_step, int):
            start, every = 0, options.eval_batch_step
        elif options.eval_batch_epoch:
            start, every = 0, options.eval_batch_epoch * self.updates_per_epoch
        else:
            start, every = options.eval_batch_step
        return range(start + every, self.last_step(progress) + 1, every)


class Schedulers:
    """Of the learning rate and the weight decay. A resume replays them, so that a changed config counts."""

    def __init__(self, learning_rate: Any, weight_decay: Any, steps_per_epoch: int) -> None:
        self._schedulers = [each for each in (learning_rate, weight_decay) if hasattr(each, "step")]
        self._weight_decay, self._steps_per_epoch = weight_decay, steps_per_epoch
        self._position = getattr(learning_rate, "last_epoch", 0)

    def advance_to(self, schedule: Schedule, progress: Progress) -> None:
        updates = (progress.epoch - 1) * schedule.updates_per_epoch + progress.update
        # The two differ only where a caller of program.train sized its schedulers in batches.
        target = updates * self._steps_per_epoch // schedule.updates_per_epoch
        for _ in range(self._position, target):
            for scheduler in self._schedulers:
                scheduler.step()
        self._position = max(self._position, target)

    def logged_values(self) -> dict[str, float]:
        return {} if self._weight_decay is None else {"wd": self._weight_decay.get_wd()}
