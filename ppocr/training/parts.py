"""Everything that a run is made of. Building it is separate, since upstream's slim scripts bring their own."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .compat.families import Family
from .compat.host import Config
from .data.loading.batches import BatchSource
from .options import Options
from .runtime.ranks import Ranks
from .step.ema import WeightAverage
from .step.precision import Precision


@dataclass(frozen=True)
class EpochShape:
    """How an epoch's batches fall into updates."""

    batches: int
    batches_per_update: int  # on all ranks together

    @classmethod
    def of(cls, source: BatchSource, options: Options, ranks: Ranks) -> EpochShape:
        batches = len(source.batch_sizes(1))
        if options.use_sync_bn:
            batches -= batches % ranks.count  # ranks that share BatchNorm's sums must all have a batch
        return cls(batches, options.grad_accum_steps * ranks.count)

    @property
    def updates(self) -> int:
        return math.ceil(self.batches / self.batches_per_update)

    def batches_of(self, first_update: int, end_update: int) -> range:
        return range(self.batches)[first_update * self.batches_per_update : end_update * self.batches_per_update]


class Schedules:
    """The learning-rate and weight-decay schedules. They are replayed rather than loaded, so a new config counts."""

    def __init__(self, learning_rate: Any, weight_decay: Any, steps_per_epoch: int) -> None:
        self._schedules = [each for each in (learning_rate, weight_decay) if hasattr(each, "step")]
        self.weight_decay = weight_decay
        self._steps_per_epoch = steps_per_epoch
        self._position = getattr(learning_rate, "last_epoch", 0)

    def advance_to(self, updates: int, updates_per_epoch: int) -> None:
        # The two differ only where a caller of program.train sized its schedule in batches.
        target = updates * self._steps_per_epoch // updates_per_epoch
        for _ in range(self._position, target):
            for schedule in self._schedules:
                schedule.step()
        self._position = max(self._position, target)


@dataclass
class Parts:
    config: Config
    options: Options
    ranks: Ranks
    family: Family
    model: Any
    loss: Any
    optimizer: Any
    schedules: Schedules
    precision: Precision
    average: WeightAverage | None
    post_process: Any
    metric: Any
    train: BatchSource
    evaluation: BatchSource | None
    epoch: EpochShape
