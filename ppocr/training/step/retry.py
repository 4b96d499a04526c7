"""What an update does after an error: use less memory, give up a way of saving it, or leave the batch out."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from ..data.loading.batches import Batch
from ..errors import Refusal, RestartNeeded, TrainingFailed, describe
from ..runtime import device
from ..runtime.ranks import Ranks
from ..runtime.tensors import can_split, sample_count
from .bad_samples import BadSampleFinder, name_samples
from .memory.planner import Plan, Planner, Shape
from .memory.wrapping import Unsupported
from .options import MemoryOptions
from .passes import Passes

logger = logging.getLogger("ppocr")


@dataclass(frozen=True)
class Failure:
    """An error without its traceback, which would keep the failed pass's tensors alive."""

    batch: Batch
    text: str
    is_out_of_memory: bool
    is_unsupported: bool


class RetryPolicy:
    def __init__(
        self,
        model: Any,
        passes: Passes,
        planner: Planner,
        bad_samples: BadSampleFinder,
        options: MemoryOptions,
        can_retry: bool,
    ) -> None:
        self._model, self._passes, self._planner, self._bad_samples = model, passes, planner, bad_samples
        self._must_recompute, self._can_retry = bool(options.use_recompute), can_retry
        self._proven_levels = {0}
        self.suspect: Batch | None = None  # the batch to blame for an error
        self.has_new_plan = False  # which the other ranks have not heard of

    def plan_for(self, batch: Batch) -> Plan:
        size, is_splittable = sample_count(batch.fields), can_split(batch.fields)
        plan = self._planner.plan_for(_shape_of(batch), size, is_splittable)
        if plan.size_for(size) < size and not is_splittable:
            raise Refusal(
                "Global.micro_batch_size cannot be honoured: this model's batches do not have one entry for each "
                "sample. Remove it, and use a smaller batch with Global.grad_accum_steps."
            )
        return plan

    def note_success(self, plan: Plan) -> None:
        self._proven_levels.add(plan.recompute)

    def classify(self, error: Exception) -> Failure:
        logger.debug("A step failed", exc_info=True)
        if self.suspect is None or not self._can_retry or device.is_lost(error):
            raise RestartNeeded(f"A step failed in a way that needs a new process. {describe(error)}") from error
        return Failure(self.suspect, describe(error), device.is_out_of_memory(error), isinstance(error, Unsupported))

    def adapt_to(self, failure: Failure) -> bool:
        """Changes how the next try runs the batch. False if the batch is at fault, and must be left out."""
        batch, plan = failure.batch, self.plan_for(failure.batch)
        if failure.is_out_of_memory:
            if not self._use_less_memory(batch):
                raise TrainingFailed(self._explain_no_fit(failure, plan))
            return True
        culprits = self._bad_samples.culprits_in(batch)
        if plan.recompute and (failure.is_unsupported or not (culprits or plan.recompute in self._proven_levels)):
            self._give_up_technique(plan, failure)
            return True
        logger.warning("Skipped a batch that raised %s. %s", failure.text.rstrip("."), name_samples(batch, culprits))
        return False

    def review_plans(self, batches: Sequence[Batch], ranks: Ranks, has_any_rank_changed: bool) -> None:
        """After an update, the ranks agree on their plans and say which are in force."""
        self.has_new_plan = False
        if has_any_rank_changed:
            for state in ranks.gather(self._planner.state()):
                self._planner.adopt(state)
        for batch in batches:
            self._planner.announce(_shape_of(batch), sample_count(batch.fields), self.plan_for(batch))

    def _use_less_memory(self, batch: Batch) -> bool:
        device.release_memory()
        self.has_new_plan = True
        return self._planner.shrink(_shape_of(batch), sample_count(batch.fields), can_split(batch.fields))

    def _give_up_technique(self, plan: Plan, failure: Failure) -> None:
        if self._passes.splits_heads and plan.head_size_for(2) == 1:
            logger.info("This model's heads cannot run in micro-batches (%s).", failure.text)
            self._passes.splits_heads = False
        elif self._passes.recomputer.uses_sizes and plan.recompute > 1:
            logger.info("This model's blocks cannot be chosen by their sizes (%s).", failure.text)
            # The heads may have been blamed wrongly.
            self._passes.recomputer.uses_sizes, self._passes.splits_heads = False, self._passes.has_heads_to_split
        elif self._must_recompute:
            raise Refusal(f"Global.use_recompute cannot be honoured for this model ({failure.text}). Remove it.")
        else:
            logger.warning("This model cannot be recomputed (%s), so only splitting can save memory.", failure.text)
            self._planner.give_up_recomputing()

    def _explain_no_fit(self, failure: Failure, plan: Plan) -> str:
        batch = failure.batch
        size = plan.size_for(sample_count(batch.fields))
        weights = sum(int(parameter.size) for parameter in self._model.parameters()) * 4 >> 20
        return (
            f"Out of memory with {'one sample' if size == 1 else f'{size} samples'} of "
            f"{' x '.join(map(str, _shape_of(batch)))} and recomputation at level {plan.recompute}: "
            f"{device.capacity()}, and the weights take {weights} MB, about four times that with their gradients "
            "and the optimizer's state. Close other programs that use the memory, train on smaller images "
            "(size or image_shape under Train.dataset.transforms), use mixed precision (-o Global.use_amp=true "
            "Global.scale_loss=1024 Global.use_dynamic_loss_scaling=true), freeze layers with Global.freeze_layers, "
            f"or choose a smaller model. The error was {failure.text}"
        )


def _shape_of(batch: Batch) -> Shape:
    return tuple(np.shape(batch.fields[0][0]))
