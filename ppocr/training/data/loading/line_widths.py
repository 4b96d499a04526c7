"""`Global.batch_by_width`: text lines keep their proportions, as in `paddleocr`, and are batched with their like."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ..labels.image_paths import locate_all
from ..labels.table import SampleTable
from ..section import Section
from . import images
from .sample_seeds import derive_seed
from .sampling import EpochPlan, batch_size, even_plan

RESIZER = "RecResizeImg"
WIDEST = 3200  # paddleocr squeezes longer lines to this
TRAINING_STEP = 64  # of a batch's width: few shapes need few memory plans and few cuDNN searches


def applies_to(section: Section) -> bool:
    return section.options.loading.batch_by_width and RESIZER in section.transform_names and not section.sampler


class LineWidths:
    def __init__(self, section: Section, table: SampleTable) -> None:
        self._section = section
        _, self._height, self._least = section.arguments(RESIZER)["image_shape"]
        self._widths = np.array([self._width_of(name) for name, _ in table], int)
        if section.is_training:
            self._widths = self._least + TRAINING_STEP * -((self._least - self._widths) // TRAINING_STEP)

    @property
    def widest_sizes(self) -> list[tuple[int, int]]:
        return [(self._height, int(self._widths.max(initial=self._least)))]

    def plan(self, epoch: int, order: np.ndarray) -> EpochPlan:
        return self._training_plan(epoch, order) if self._section.is_training else self._evaluation_plan(epoch, order)

    def _width_of(self, name: str) -> int:
        try:
            width, height = images.size_of(locate_all(self._section.data_dir, name)[0])
        except images.ImageError:
            return self._least  # it is reported when it is loaded
        return min(int(self._height * max(self._least / self._height, width / height)), WIDEST)

    def _training_plan(self, epoch: int, order: np.ndarray) -> EpochPlan:
        """A batch is as wide as its widest line."""
        even = even_plan(self._section, epoch, order)
        order = order[: sum(even.batch_sizes)]
        order = order[np.argsort(self._widths[order], kind="stable")]
        generator = np.random.RandomState(derive_seed(self._section.seed, epoch, "widths") >> 32)
        batches = [(even.starts[index], even.batch_sizes[index]) for index in generator.permutation(len(even.starts))]
        return self._plan(epoch, order, batches)

    def _evaluation_plan(self, epoch: int, order: np.ndarray) -> EpochPlan:
        """Padding changes what a model reads, so only lines of one width share a batch."""
        order, size = order[np.argsort(self._widths[order], kind="stable")], batch_size(self._section)
        batches, start = [], 0
        for _, lines in itertools.groupby(self._widths[order]):
            count = len(list(lines))
            batches += [
                (start + index * size, min(size, count - index * size)) for index in range(math.ceil(count / size))
            ]
            start += count
        return self._plan(epoch, order, batches)

    def _plan(self, epoch: int, order: np.ndarray, batches: list[tuple[int, int]]) -> EpochPlan:
        sizes = [(self._height, int(self._widths[order[start + count - 1]])) for start, count in batches]
        return EpochPlan(epoch, order, [start for start, _ in batches], [count for _, count in batches], sizes)
