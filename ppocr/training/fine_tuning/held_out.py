"""Two small sets of training lines for the trials: one to train on, and one held out to score them."""

from __future__ import annotations

import zlib
from collections import Counter
from typing import Generator, Sequence

import numpy as np

from ..causes import Cause
from ..data.loading.batches import Batch
from ..data.loading.datasets import LabelDataset
from ..data.loading.readers import Loaded
from ..data.loading.sampling import EpochPlan
from ..runtime.ranks import Ranks

HELD_OUT_ONE_IN = 4
LEAST_HELD_OUT = 30  # with fewer, chance would choose
MOST_HELD_OUT = 72
MOST_TRAINED = 160
MOST_REPEATS = 2  # of a held-out text; more would decide the score


def load_plainly(dataset: LabelDataset, plan: EpochPlan, count: int) -> list[Loaded]:
    """The plan's first batches, whatever `Global.line_views` says."""
    reader = dataset.plain_reader()
    return [loaded for loaded in map(reader, map(plan.task, range(count))) if loaded.sources]


class Excerpt:
    """A `BatchSource` that keeps some lines in memory, without augmentation."""

    fingerprint = ""

    def __init__(self, dataset: LabelDataset, rows: Sequence[int]) -> None:
        plan = dataset.widths.plan(1, np.array(rows))
        self._loaded = load_plainly(dataset, plan, len(plan.batch_sizes))
        self.left_out: Counter[Cause] = Counter()
        self.incidents: Counter[Cause] = Counter()

    @property
    def mean_width(self) -> float:
        return np.average([each.fields[0].shape[-1] for each in self._loaded], weights=self.batch_sizes(1))

    def batch_sizes(self, epoch: int) -> Sequence[int]:
        return [len(each.sources) for each in self._loaded]

    def batches(self, epoch: int, indices: Sequence[int]) -> Generator[Batch, None, None]:
        order = np.random.RandomState(epoch).permutation(len(self._loaded)) if epoch > 1 else range(len(self._loaded))
        for index in indices:
            loaded = self._loaded[order[index]]
            yield Batch(index, loaded.fields, loaded.sources)

    def share_findings(self, ranks: Ranks) -> None:
        """The run itself reports what cannot be loaded."""

    def close(self) -> None:
        """It has no workers."""


def hold_out(dataset: LabelDataset) -> tuple[Excerpt, Excerpt] | None:
    """The lines to train on and those to score. No text is on both sides, so no copy of an image is either.

    None if there are too few to tell settings apart.
    """
    trained = []
    held_out = []
    repeats: Counter[str] = Counter()
    for row in np.random.RandomState(0).permutation(np.unique(dataset.order(1)))[: 20 * MOST_TRAINED].tolist():
        text = dataset.table[row][1]
        repeats[text] += 1
        if zlib.crc32(text.encode()) % HELD_OUT_ONE_IN:
            trained.append(row)
        elif repeats[text] <= MOST_REPEATS:
            held_out.append(row)
    if min(len(trained), len(held_out)) < LEAST_HELD_OUT:
        return None
    excerpts = Excerpt(dataset, trained[:MOST_TRAINED]), Excerpt(dataset, held_out[:MOST_HELD_OUT])
    return excerpts if all(excerpt.batch_sizes(1) for excerpt in excerpts) else None
