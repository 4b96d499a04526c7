"""One optimizer update from a group of batches: forward, loss, backward, reduce, apply. It is tried until it fits."""

from __future__ import annotations

import contextlib
import dataclasses
from dataclasses import dataclass, field
from typing import Any, ContextManager, Mapping, Sequence

from ..compat import merged_adam, norms, optimizer_state
from ..compat.families import family_of
from ..config import Config
from ..data.loading.batches import Batch
from ..errors import Explained
from ..options import Options
from ..runtime import device
from ..runtime.ranks import Ranks
from ..runtime.seeding import seed_for
from ..runtime.status import Phase, Status
from ..runtime.tensors import sample_count
from .bad_samples import BadSampleFinder
from .ema import WeightAverage
from .gradients import Totals, reduce_gradients
from .lockstep import Lockstep
from .memory.loss_shares import Terms
from .memory.planner import Planner
from .passes import Passes
from .precision import Precision
from .pretrained_blend import PretrainedBlend
from .retry import RetryPolicy
from .schedule import Schedulers
from .training_metric import TrainingMetric


@dataclass
class Update:
    learning_rate: float
    samples: int  # on this rank, with those of batches that failed
    totals: Totals
    error: str = ""  # of the last batch that raised
    terms: Terms = field(default_factory=dict)  # on the device
    is_applied: bool = False
    is_overflow: bool = False  # routine under a dynamic loss scale, and no fault

    @property
    def is_non_finite(self) -> bool:
        return bool(self.totals.bad_losses or self.totals.bad_gradients) and not self.is_overflow


class Updater:
    """Owns all that an update changes: the weights, the optimizer, the loss scale, the average and the memory plans."""

    def __init__(
        self,
        config: Config,
        options: Options,
        ranks: Ranks,
        status: Status,
        model: Any,
        loss: Any,
        optimizer: Any,
        schedulers: Schedulers,
    ) -> None:
        self._seed, self._ranks, self._status = options.runtime.seed, ranks, status
        self.model, self.optimizer, self.schedulers = model, optimizer, schedulers
        optimizer_state.allocate(optimizer)
        self.precision = Precision(options.amp)
        moving_average = WeightAverage(model, options.ema) if options.ema.use_ema else None
        share = options.fine_tuning.pretrained_weight_share
        self.blend = PretrainedBlend(model, share, moving_average) if share or options.fine_tuning.fine_tune else None
        self.average = self.blend or moving_average
        # Ranks that share BatchNorm's sums would wait for each other for ever if one ran a pass alone.
        can_run_alone = self._can_run_alone = not (options.runtime.use_sync_bn and ranks.count > 1)
        # Nor may they recompute different blocks, as they would by the sizes of different batches.
        uses_sizes = options.runtime.fast_paths and can_run_alone
        self._passes = Passes(model, loss, config, family_of(config), self.precision, uses_sizes)
        self._statistics = norms.statistics_of(self._passes.live_norms)
        self._parameters = optimizer_state.trained_parameters(optimizer)
        # Another device may lack the kernel that flattens, and Paddle would then hand back copies and not views.
        self._flattens = options.runtime.fast_paths and (device.is_cpu() or device.is_gpu())
        self._merges_step = self._flattens and merged_adam.suits(optimizer, self._parameters)
        # One crash may be chance, and recomputing leaves the result as it is; after a second, save in earnest.
        head_start = max(3 * status.launch.crashes_in_step - 2, 0)
        self.planner = Planner(options.memory, bool(self._passes.live_norms), head_start)
        self._bad_samples = BadSampleFinder(model, self._passes, can_run_alone)
        self._retry = RetryPolicy(model, self._passes, self.planner, self._bad_samples, options.memory, can_run_alone)

    def run(
        self, epoch: int, batches: Sequence[Batch], stop_requested: bool = False, metric: TrainingMetric | None = None
    ) -> Update:
        lockstep = None if self._can_run_alone else Lockstep(batches, self._retry.plan_for, self._ranks)
        usable = lockstep.usable if lockstep else [batch for batch in batches if len(batch)]
        clean, last_error = norms.Snapshot(self._statistics), ""
        # Every retry drops a batch, drops a technique or moves down the planner's finite list.
        while True:
            totals = Totals(failed_batches=len(batches) - len(usable), stop_requests=stop_requested)
            update = Update(self.optimizer.get_lr(), sum(map(len, batches)), totals, last_error)
            self._retry.suspect = None
            try:
                self._accumulate(epoch, usable, update, metric, lockstep)
                self._apply(usable, update)
                break
            except Explained:
                raise
            except Exception as error:
                failure = self._retry.classify(error)
            # Outside the handler, whose traceback holds the failed pass's tensors.
            self._clear_gradients()
            clean.restore()
            if not self._retry.adapt_to(failure):
                usable, last_error = [batch for batch in usable if batch is not failure.batch], failure.text
        if not (update.is_applied or update.is_overflow):
            clean.restore()
        if update.is_non_finite:
            self._bad_samples.explain_non_finite(usable, update.terms)
        self._clear_gradients()
        self._retry.review_plans(usable, self._ranks, bool(update.totals.plans_changed))
        if update.is_applied and self.average:
            self.average.update()
        return update

    def _accumulate(
        self,
        epoch: int,
        batches: Sequence[Batch],
        update: Update,
        metric: TrainingMetric | None,
        lockstep: Lockstep | None,
    ) -> None:
        self._status.note(phase=Phase.PASSES)
        total = update.totals.samples = sum(sample_count(batch.fields) for batch in batches)
        if metric:
            metric.clear()  # of a try that failed
        for batch in batches:
            self._retry.suspect = batch
            seed_for(self._seed, epoch, batch.index)
            share = sample_count(batch.fields) / total
            fields, plan = lockstep.fields_and_plan(batch) if lockstep else (batch.fields, self._retry.plan_for(batch))
            weight = share * self.precision.scale.value
            terms = self._passes.run(fields, plan, weight, metric.observe if metric else None)
            for name, value in terms.items():
                update.terms[name] = value * share + update.terms.get(name, 0.0)
            self._retry.note_success(plan)

    def _apply(self, batches: Sequence[Batch], update: Update) -> None:
        self._status.note(phase=Phase.OPTIMIZER)
        if self._ranks.count > 1:
            self._retry.suspect = None  # from here on the ranks move together
        scale, losses = self.precision.scale, [update.terms["loss"].reshape([1]).astype("float32")] if batches else []
        update.totals.plans_changed = self._retry.has_new_plan
        read_totals = reduce_gradients(
            self._parameters, losses + self._statistics, scale.value, update.totals, self._ranks, self._flattens
        )
        # The device idles from the read until the next call, so all that can be queued before it is.
        step = merged_adam.prepare(self.optimizer, self._parameters) if self._merges_step else self._plain_step
        totals = update.totals = read_totals()
        if totals.bad_gradients and not totals.bad_losses and scale.is_dynamic:
            update.is_overflow = True
            scale.note_overflow()
        elif totals.samples and not update.is_non_finite:
            step()
            scale.note_success()
            update.is_applied = True
            if batches:
                self._bad_samples.note_trained(batches[-1].fields)

    def _plain_step(self) -> None:
        optimizer_state.step(self.optimizer)

    def _clear_gradients(self) -> None:
        self._passes.drop_graph()
        self.optimizer.clear_grad(set_to_zero=False)

    def has_sound_weights(self) -> bool:
        return self._bad_samples.has_sound_weights()

    def averaged_weights(self) -> ContextManager[dict[str, Any] | None]:
        """If weights are averaged, the model holds the average while this is open, and it yields the raw ones."""
        return self.average.applied() if self.average else contextlib.nullcontext()

    def state(self) -> dict[str, Any]:
        """All but the tensors, which have files of their own."""
        return {
            "learning_rate": float(self.optimizer.get_lr()),
            "loss_scale": dataclasses.asdict(self.precision.scale),
            "has_average": self.average is not None,
            "memory_plans": self.planner.state(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        scale, saved = self.precision.scale, state["loss_scale"]
        if scale.is_dynamic and saved["is_dynamic"]:
            scale.value, scale.good_updates = saved["value"], saved["good_updates"]
        self.planner.adopt(state["memory_plans"])
