"""Takes a run's first update and evaluates a few samples, to measure what the whole run would take."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import paddle

from ..compat import patches
from ..data.loading.batches import Batch
from ..errors import TrainingFailed
from ..evaluator import EvaluationFailed
from ..runtime import device, files
from ..runtime.tensors import can_split, sample_count, take
from ..trainer import Trainer

# A first update also warms caches up, so a quick one is followed by another, which is the one that is timed.
QUICK_SECONDS = 2
EVALUATED_SAMPLES = 4
STAND_IN_SAMPLES = 2
# A checkpoint holds the weights and Adam's two moments, and a run keeps it as latest, best_accuracy and best_model.
WEIGHTS_ON_DISK = 9


@dataclass
class Forecast:
    device: str
    batch_shape: list[int]
    use_recompute: int
    micro_batch_size: int
    seconds_per_update: float
    updates: int
    seconds_per_evaluation: float
    evaluations: int
    seconds: float
    is_before_trials: bool

    def sentences(self) -> list[str]:
        recomputation = f"recomputation at level {self.use_recompute}" if self.use_recompute else "no recomputation"
        is_whole = self.micro_batch_size == self.batch_shape[0]
        splitting = "the batch kept whole" if is_whole else f"micro-batches of {self.micro_batch_size}"
        trials = " That leaves out any trials, which may also choose a longer run." if self.is_before_trials else ""
        return [
            f"Memory setting for batches of {' x '.join(map(str, self.batch_shape))}: {recomputation}, {splitting}.",
            f"An update takes {self.seconds_per_update:.3g} s on {self.device}. The run's {self.updates:,} updates and "
            f"{self.evaluations:,} evaluation(s) would take about {datetime.timedelta(seconds=round(self.seconds))}."
            + trials,
        ]


def take_first_updates(trainer: Trainer, is_stand_in: bool) -> Forecast | None:
    """A CPU that stands in for the recipe's device gets a few samples of each batch, and gives no forecast."""
    schedule = trainer.schedule
    progress = trainer.progress
    updates = schedule.last_step(progress) - progress.global_step
    evaluations = schedule.evaluation_count(progress) if trainer.evaluator else 0
    with patches.while_training():
        batch, update_seconds = _update(trainer, is_stand_in)
        evaluation_seconds = 0 if is_stand_in else _evaluate(trainer)
    if is_stand_in or batch is None:
        return None
    _require_room(trainer)
    if trainer.lines and updates:
        lines = sum(trainer.train_data.batch_sizes(1))
        update_seconds += trainer.lines.seconds_in_frozen_layers(lines, updates / schedule.updates_per_epoch) / updates
    size = sample_count(batch.fields)
    shape = tuple(np.shape(batch.fields[0][0]))
    plan = trainer.updater.planner.plan_for(shape, size, can_split(batch.fields))
    return Forecast(
        device=paddle.get_device(),
        batch_shape=[size, *shape],
        use_recompute=plan.recompute,
        micro_batch_size=plan.size_for(size),
        seconds_per_update=update_seconds,
        updates=updates,
        seconds_per_evaluation=evaluation_seconds,
        evaluations=evaluations,
        seconds=updates * update_seconds + evaluations * evaluation_seconds,
        is_before_trials=bool(trainer.lines and trainer.options.fine_tuning.settings_to_choose),
    )


def _update(trainer: Trainer, is_stand_in: bool) -> tuple[Batch | None, float]:
    """Updates until one is applied, which the trainer's own limits bound. Returns its largest batch and its time."""

    def clock() -> float:
        """It stands still while features are computed for the cache, which most updates only look up."""
        return time.perf_counter() - (trainer.lines.cache.seconds if trainer.lines else 0)

    applied = []
    seconds = 0.0
    started = clock()
    has_workers = bool(trainer.config["Train"]["loader"].get("num_workers"))
    with contextlib.closing(trainer.batches_by_update()) as remaining, contextlib.closing(trainer.train_data):
        for batches in remaining:
            if has_workers:  # they load while the model works
                started = clock()
            if trainer.update(list(map(_few_of, batches)) if is_stand_in else batches).is_applied:
                device.synchronize()
                seconds = clock() - started
                applied.append(max(batches, key=len))
                if len(applied) > 1 or seconds > QUICK_SECONDS or is_stand_in:
                    break
            started = clock()
    trainer.require_usable_weights()
    return max(applied, key=len, default=None), seconds


def _evaluate(trainer: Trainer) -> float:
    """Returns the seconds that a whole evaluation would take."""
    if not trainer.evaluator:
        return 0
    source = trainer.evaluator.source
    started = time.perf_counter()
    sizes = source.batch_sizes(1)
    count = int(np.searchsorted(np.cumsum(sizes), EVALUATED_SAMPLES)) + 1
    with contextlib.closing(source), trainer.updater.averaged_weights():
        try:
            dataclasses.replace(trainer.evaluator, most_batches=count).run()
        except EvaluationFailed:  # the fault may be those few samples'
            count = len(sizes)
            trainer.evaluator.run()
    return (time.perf_counter() - started) * sum(sizes) / sum(sizes[:count])


def _few_of(batch: Batch) -> Batch:
    if len(batch) <= STAND_IN_SAMPLES or not can_split(batch.fields):
        return batch
    return Batch(batch.index, take(batch.fields, slice(0, STAND_IN_SAMPLES)), batch.sources[:STAND_IN_SAMPLES])


def _require_room(trainer: Trainer) -> None:
    folder = Path(trainer.options.checkpoint.save_model_dir).absolute()
    free = shutil.disk_usage(files.nearest_existing(folder)).free
    needed = WEIGHTS_ON_DISK * 4 * sum(int(tensor.size) for tensor in trainer.model.parameters())
    if free < needed:
        raise TrainingFailed(
            f"Global.save_model_dir: the checkpoints need about {needed >> 20:,} MB, and {folder} has "
            f"{free >> 20:,} MB free. Make room, or choose another disk."
        )
