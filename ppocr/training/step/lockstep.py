"""With `use_sync_bn` every pass is a collective, so all ranks must make the same passes."""

from __future__ import annotations

import functools
from typing import Callable, Sequence

import numpy as np

from ..data.loading.batches import Batch
from ..runtime.ranks import Ranks
from ..runtime.tensors import Fields, sample_count
from .memory.planner import Plan


class Lockstep:
    """What the ranks have agreed on for one update. `usable` has the batches to run."""

    def __init__(self, batches: Sequence[Batch], plan_for: Callable[[Batch], Plan], ranks: Ranks) -> None:
        own = [(sample_count(batch.fields), plan_for(batch)) if len(batch) else (0, Plan()) for batch in batches]
        self.usable: list[Batch] = []
        self._agreed: dict[int, tuple[int, Plan]] = {}
        for batch, side_by_side in zip(batches, zip(*ranks.gather(own))):
            sizes, plans = zip(*side_by_side)
            if min(sizes):  # a rank with nothing to run would keep the others waiting
                self.usable.append(batch)
                self._agreed[batch.index] = max(sizes), functools.reduce(Plan.at_least_as_frugal_as, plans)

    def fields_and_plan(self, batch: Batch) -> tuple[Fields, Plan]:
        """Where batches are split, a short one repeats samples until it splits as the longest does."""
        size, plan = self._agreed[batch.index]
        if plan.head_size_for(plan.size_for(size)) == size or sample_count(batch.fields) == size:
            return batch.fields, plan
        rows = np.arange(size) % sample_count(batch.fields)
        return [
            [field[row] for row in rows] if isinstance(field, list) else field[rows] for field in batch.fields
        ], plan
