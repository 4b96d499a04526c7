"""One optimizer update from a group of batches, tried again from a clean state until it fits."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import Callable, Sequence

import numpy as np

from ..compat import norms, optimizer_state
from ..data.loading.batches import Batch
from ..errors import Explained, Refusal, RestartNeeded, TrainingFailed, describe
from ..parts import Parts
from ..runtime import device
from ..runtime.seeding import seed_for
from ..runtime.status import STEP_PHASES
from ..runtime.tensors import Fields, can_split, sample_count, take
from . import gradients
from .gradients import Verdict
from .memory.loss_shares import Terms
from .memory.planner import Plan, Planner, Shape
from .memory.wrapping import Unsupported
from .passes import Passes
from .training_metric import TrainingScore

logger = logging.getLogger("ppocr")

NAMED_SAMPLES = 32


@dataclass
class Update:
    verdict: Verdict = field(default_factory=Verdict)
    terms: Terms = field(default_factory=dict)  # on the device
    error: str = ""  # of the last batch that raised
    is_applied: bool = False
    is_overflow: bool = False  # routine under a dynamic loss scale, and no fault

    @property
    def is_non_finite(self) -> bool:
        return bool(self.verdict.bad_losses or self.verdict.bad_gradients) and not self.is_overflow


def shape_of(fields: Fields) -> Shape:
    return tuple(np.shape(fields[0][0]))


class Updater:
    def __init__(self, parts: Parts, head_start: int, enter: Callable[[str], None]) -> None:
        """`enter` is told of each phase, for the watcher."""
        self._parts, self._enter = parts, enter
        self._passes = Passes(parts.model, parts.loss, parts.config, parts.family, parts.precision)
        self._statistics = norms.statistics_of(self._passes.live_norms)
        self._parameters = optimizer_state.trained_parameters(parts.optimizer)
        self.planner = Planner(parts.options, bool(self._passes.live_norms), head_start)
        self._last_good: Fields | None = None
        self._current: Batch | None = None  # the batch to blame for an error
        self._proven_levels = {0}
        self._has_new_plan = False
        # Ranks that share BatchNorm's sums would wait for each other for ever if one tried again alone.
        self._can_retry = not (parts.options.use_sync_bn and parts.ranks.count > 1)

    def run(self, epoch: int, batches: Sequence[Batch], stop_requested: bool, score: TrainingScore | None) -> Update:
        usable = [batch for batch in batches if len(batch)]
        clean, last_error = norms.Snapshot(self._statistics), ""
        # Every retry drops a batch, drops a technique or moves down the planner's finite list.
        while True:
            update = Update(Verdict(failed_batches=len(batches) - len(usable), stop_requests=stop_requested))
            update.error = last_error
            self._current = None
            try:
                self._accumulate(epoch, usable, update, score)
                self._apply(usable, update)
                break
            except Explained:
                raise
            except Exception as error:
                failure = self._classify(error)
            # Outside the handler, whose traceback holds the failed pass's tensors.
            self._clear()
            clean.restore()
            last_error = self._recover(failure, usable) or last_error

        if not (update.is_applied or update.is_overflow):
            clean.restore()
        if update.is_non_finite:
            self._name_non_finite(usable, update.terms)
        self._clear()
        self._review_plans(usable, update)
        return update

    def has_sound_weights(self) -> bool:
        """Tells bad samples from bad weights: does the last batch that trained still give a finite loss?"""
        return self._last_good is None or not (self._can_retry and self._is_bad(self._last_good))

    def _accumulate(self, epoch: int, batches: Sequence[Batch], update: Update, score: TrainingScore | None) -> None:
        parts = self._parts
        self._enter(STEP_PHASES[0])
        total = update.verdict.samples = sum(sample_count(batch.fields) for batch in batches)
        if score:
            score.clear()  # of a try that failed
        for batch in batches:
            self._current = batch
            seed_for(parts.options.seed, epoch, batch.index)
            share = sample_count(batch.fields) / total
            plan, weight = self._plan_for(batch), share * parts.precision.scale.value
            terms = self._passes.run(batch.fields, plan, weight, score.observe if score else None)
            for name, value in terms.items():
                update.terms[name] = value * share + update.terms.get(name, 0.0)
            self._proven_levels.add(plan.recompute)

    def _apply(self, batches: Sequence[Batch], update: Update) -> None:
        parts, scale = self._parts, self._parts.precision.scale
        self._enter(STEP_PHASES[1])
        if parts.ranks.count > 1:
            self._current = None  # from here on the ranks move together
        watched = [update.terms["loss"].reshape([1]).astype("float32")] if batches else []
        update.verdict.plans_changed = self._has_new_plan
        verdict = gradients.settle(
            self._parameters, watched + self._statistics, scale.value, update.verdict, parts.ranks
        )
        update.verdict = verdict
        if verdict.bad_gradients and not verdict.bad_losses and scale.is_dynamic:
            update.is_overflow = True
            scale.note_overflow()
        elif verdict.samples and not update.is_non_finite:
            optimizer_state.step(parts.optimizer)
            scale.note_success()
            update.is_applied = True
            if batches:
                fields = batches[-1].fields
                self._last_good = take(fields, slice(0, 2)) if can_split(fields) else fields

    def _plan_for(self, batch: Batch) -> Plan:
        fields = batch.fields
        plan = self.planner.plan_for(shape_of(fields), sample_count(fields), can_split(fields))
        if plan.piece_size(sample_count(fields)) < sample_count(fields) and not can_split(fields):
            raise Refusal(
                "Global.micro_batch_size cannot be honoured: this model's batches do not have one entry for each "
                "sample. Remove it, and use a smaller batch with Global.grad_accum_steps."
            )
        return plan

    def _clear(self) -> None:
        self._passes.drop_graph()
        self._parts.optimizer.clear_grad(set_to_zero=False)

    def _classify(self, error: Exception) -> _Failure:
        logger.debug("A step failed", exc_info=True)
        if self._current is None or not self._can_retry or device.is_lost(error):
            raise RestartNeeded(f"A step failed in a way that this process cannot mend. {describe(error)}") from error
        return _Failure(self._current, describe(error), device.is_out_of_memory(error), isinstance(error, Unsupported))

    def _recover(self, failure: _Failure, usable: list[Batch]) -> str:
        """Changes what the next try does. Returns the error if that was to drop the batch."""
        batch, plan = failure.batch, self._plan_for(failure.batch)
        if failure.is_out_of_memory:
            device.release_memory()
            if not self._shrink(batch):
                raise TrainingFailed(self._explain_no_fit(batch, plan))
            return ""
        culprits = self._culprits(batch)
        if plan.recompute and (failure.is_unsupported or not (culprits or plan.recompute in self._proven_levels)):
            self._give_up_technique(plan, failure)
            return ""
        logger.warning("Skipped a batch that raised %s. %s", failure.text.rstrip("."), _name_samples(batch, culprits))
        usable[:] = [other for other in usable if other is not batch]
        return failure.text

    def _shrink(self, batch: Batch) -> bool:
        self._has_new_plan = True
        return self.planner.shrink(shape_of(batch.fields), sample_count(batch.fields), can_split(batch.fields))

    def _give_up_technique(self, plan: Plan, failure: _Failure) -> None:
        if self._passes.splits_heads and plan.head_piece_size(2) == 1:
            logger.info("This model's heads cannot run in pieces (%s).", failure.text)
            self._passes.splits_heads = False
        elif self._parts.options.use_recompute:
            raise Refusal(f"Global.use_recompute cannot be honoured for this model ({failure.text}). Remove it.")
        else:
            logger.warning("This model cannot be recomputed (%s), so only splitting can save memory.", failure.text)
            self.planner.give_up_recomputing()

    def _review_plans(self, batches: Sequence[Batch], update: Update) -> None:
        self._has_new_plan = False
        if update.verdict.plans_changed:
            for state in self._parts.ranks.gather(self.planner.state()):
                self.planner.adopt(state)
        for batch in batches:
            self.planner.announce(shape_of(batch.fields), sample_count(batch.fields), self._plan_for(batch))
        if batches and self._can_retry and device.is_about_to_spill():
            device.release_memory()
            self._shrink(max(batches, key=lambda batch: np.size(batch.fields[0])))

    def _is_bad(self, fields: Fields) -> bool:
        try:
            return not self._passes.is_finite_on(fields)
        except Exception as error:
            return not device.is_out_of_memory(error)

    def _culprits(self, batch: Batch) -> list[str]:
        """The samples that fail on their own."""
        if not (self._can_retry and can_split(batch.fields) and sample_count(batch.fields) == len(batch)):
            return []
        rows = (take(batch.fields, slice(index, index + 1)) for index in range(len(batch)))
        return [source for source, fields in zip(batch.sources, rows) if self._is_bad(fields)]

    def _name_non_finite(self, batches: Sequence[Batch], terms: Terms) -> None:
        can_tell = self.has_sound_weights()  # with bad weights every sample would fail
        suspects = [(batch, self._culprits(batch) if can_tell else []) for batch in batches]
        guilty = [suspect for suspect in suspects if suspect[1]] or suspects
        samples = " ".join(_name_samples(batch, culprits) for batch, culprits in guilty)
        names = [name for name, value in terms.items() if not np.isfinite(value.numpy())]
        gradients_of = ((name, parameter._grad_ivar()) for name, parameter in self._parts.model.named_parameters())
        spoilt = (name for name, grad in gradients_of if grad is not None and not np.isfinite(grad.numpy()).all())
        what = ", ".join(names) or next((f"the gradient of {name}" for name in spoilt), "a BatchNorm statistic")
        logger.warning("Skipped an update that is not finite (%s). %s", what, samples)

    def _explain_no_fit(self, batch: Batch, plan: Plan) -> str:
        piece = plan.piece_size(sample_count(batch.fields))
        weights = sum(int(parameter.size) for parameter in self._parts.model.parameters()) * 4 >> 20
        return (
            f"Out of memory with {'one sample' if piece == 1 else f'{piece} samples'} of "
            f"{' x '.join(map(str, shape_of(batch.fields)))} and recomputation at level {plan.recompute}: "
            f"{device.capacity()}, and the weights take {weights} MB, about four times that with their gradients "
            "and the optimizer's state. Close other programs that use the memory, train on smaller images "
            "(size or image_shape under Train.dataset.transforms), set Global.use_amp=true, "
            "freeze layers with Global.freeze_layers, or choose a smaller model."
        )


@dataclass(frozen=True)
class _Failure:
    batch: Batch
    text: str
    is_out_of_memory: bool
    is_unsupported: bool


def _name_samples(batch: Batch, culprits: Sequence[str]) -> str:
    names = list(culprits or batch.sources)
    more = f" and {len(names) - NAMED_SAMPLES} more" if len(names) > NAMED_SAMPLES else ""
    return f"{'These fail on their own' if culprits else 'Its samples'}: {', '.join(names[:NAMED_SAMPLES])}{more}."
