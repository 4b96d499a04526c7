"""Decides how much memory to save for each input shape: exact ways first, splitting BatchNorm last."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, replace
from typing import Tuple

from ..options import DEEPEST_RECOMPUTE, MemoryOptions

logger = logging.getLogger("ppocr")

Shape = Tuple[int, ...]  # of one sample

FEW_SAMPLES = 8
# Level of recomputation -> into how many micro-batches the heads' work is cut.
HEAD_MICRO_BATCHES = {2: 8, 3: 32}


@dataclass(frozen=True)
class Plan:
    recompute: int = 0
    micro_batch_size: int | None = None  # most samples in one forward pass

    def size_for(self, batch_size: int) -> int:
        return min(self.micro_batch_size or batch_size, batch_size)

    def head_size_for(self, size: int) -> int:
        return math.ceil(size / HEAD_MICRO_BATCHES.get(self.recompute, 1))

    def at_least_as_frugal_as(self, other: Plan) -> Plan:
        sizes = [size for size in (self.micro_batch_size, other.micro_batch_size) if size]
        return Plan(max(self.recompute, other.recompute), min(sizes, default=None))


class Planner:
    def __init__(self, options: MemoryOptions, has_live_norms: bool, head_start: int = 0) -> None:
        """`head_start` is how many steps down the list to begin, after a crash."""
        self._pinned = Plan(options.use_recompute or 0, options.micro_batch_size)
        self._deepest = 0 if options.use_recompute == 0 else DEEPEST_RECOMPUTE
        self._has_live_norms = has_live_norms
        self._head_start = head_start
        self._plans: dict[Shape, Plan] = {}
        self._remembered: dict[Shape, Plan] = {}
        self._announced: set[tuple[Shape, Plan]] = set()

    def plan_for(self, shape: Shape, batch_size: int, can_split: bool) -> Plan:
        if shape not in self._plans:
            plan = self._pinned.at_least_as_frugal_as(self._remembered.get(shape, Plan()))
            for _ in range(self._head_start):
                plan = self._next(plan, batch_size, can_split) or plan
            self._plans[shape] = plan
        plan = self._plans[shape]
        return replace(plan, recompute=min(plan.recompute, self._deepest))

    def shrink(self, shape: Shape, batch_size: int, can_split: bool) -> bool:
        """Moves one step down the list. False if there is none."""
        plan = self._next(self.plan_for(shape, batch_size, can_split), batch_size, can_split)
        if plan:
            self._plans[shape] = plan
        return plan is not None

    def _next(self, plan: Plan, batch_size: int, can_split: bool) -> Plan | None:
        size = plan.size_for(batch_size)
        can_split = can_split and size > 1
        # With no live BatchNorm, splitting is exact too, and cheaper.
        if plan.recompute < self._deepest and (self._has_live_norms or not can_split):
            return replace(plan, recompute=plan.recompute + 1)
        if can_split:
            count = math.ceil(math.ceil(batch_size / size) * 4 / 3)
            return replace(plan, micro_batch_size=min(size - 1, math.ceil(batch_size / count)))
        return None

    def give_up_recomputing(self) -> None:
        self._deepest = 0

    def state(self) -> dict[Shape, tuple[int, int | None]]:
        """What running out of memory has taught. Pinned settings are left out, so that a resume can change them."""
        learnt = {shape: plan for shape, plan in self._plans.items() if plan != self._pinned}
        return {
            shape: (plan.recompute, plan.micro_batch_size) for shape, plan in {**self._remembered, **learnt}.items()
        }

    def adopt(self, state: dict[Shape, tuple[int, int | None]]) -> None:
        for shape, values in state.items():
            self._remembered[shape] = Plan(*values).at_least_as_frugal_as(self._remembered.get(shape, Plan()))
            if shape in self._plans:
                self._plans[shape] = self._plans[shape].at_least_as_frugal_as(Plan(*values))

    def announce(self, shape: Shape, batch_size: int, plan: Plan) -> None:
        """Says once what is in force, when it has been seen to fit."""
        size = plan.size_for(batch_size)
        if (not plan.recompute and size == batch_size) or (shape, plan) in self._announced:
            return
        self._announced.add((shape, plan))
        recomputation = f"recomputation at level {plan.recompute}" if plan.recompute else "no recomputation"
        pin = f"Global.use_recompute={plan.recompute or 'false'} Global.micro_batch_size={size}"
        is_split = size < batch_size
        splits_norms = is_split and self._has_live_norms
        logger.log(
            logging.WARNING if splits_norms and size < FEW_SAMPLES else logging.INFO,
            "Saving memory on batches of %s: %s, %s. %s To pin this: -o %s",
            " x ".join(map(str, (batch_size, *shape))),
            recomputation,
            f"micro-batches of {size}" if is_split else "the batch kept whole",
            _consequence(size) if splits_norms else "The update is still the whole batch's.",
            pin,
        )


def _consequence(size: int) -> str:
    text = f"BatchNorm now sees {size} sample(s) at a time, so the result may differ from the recipe's."
    if size < FEW_SAMPLES:
        text += " So few can ruin a model: when fine-tuning, -o Global.freeze_bn=true makes splitting exact."
    return text
