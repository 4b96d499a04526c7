"""Tells bad samples from bad weights, and names the samples, by forward passes that leave no trace."""

from __future__ import annotations

import logging
from typing import Any, Sequence

import numpy as np

from ..data.loading.batches import Batch
from ..runtime import device
from ..runtime.tensors import Fields, can_split, sample_count, take
from .memory.loss_shares import Terms
from .passes import Passes

logger = logging.getLogger("ppocr")

NAMED_SAMPLES = 32


class BadSampleFinder:
    def __init__(self, model: Any, passes: Passes, can_run_passes: bool) -> None:
        self._model, self._passes, self._can_run_passes = model, passes, can_run_passes
        self._last_trained: Fields | None = None

    def note_trained(self, fields: Fields) -> None:
        self._last_trained = take(fields, slice(0, 2)) if can_split(fields) else fields

    def has_sound_weights(self) -> bool:
        """Whether the last batch that trained still gives a finite loss."""
        return self._last_trained is None or not (self._can_run_passes and self._fails(self._last_trained))

    def culprits_in(self, batch: Batch) -> list[str]:
        """The samples that fail on their own."""
        if not (self._can_run_passes and can_split(batch.fields) and sample_count(batch.fields) == len(batch)):
            return []
        rows = (take(batch.fields, slice(index, index + 1)) for index in range(len(batch)))
        return [source for source, fields in zip(batch.sources, rows) if self._fails(fields)]

    def explain_non_finite(self, batches: Sequence[Batch], terms: Terms) -> None:
        can_tell = self.has_sound_weights()  # with bad weights every sample would fail
        suspects = [(batch, self.culprits_in(batch) if can_tell else []) for batch in batches]
        guilty = [suspect for suspect in suspects if suspect[1]] or suspects
        samples = " ".join(name_samples(batch, culprits) for batch, culprits in guilty)
        names = [name for name, value in terms.items() if not np.isfinite(value.numpy())]
        gradients = ((name, parameter._grad_ivar()) for name, parameter in self._model.named_parameters())
        spoilt = (name for name, grad in gradients if grad is not None and not np.isfinite(grad.numpy()).all())
        what = ", ".join(names) or next((f"the gradient of {name}" for name in spoilt), "a BatchNorm statistic")
        logger.warning("Skipped an update that is not finite (%s). %s", what, samples)

    def _fails(self, fields: Fields) -> bool:
        try:
            return not self._passes.is_finite_on(fields)
        except Exception as error:
            return not device.is_out_of_memory(error)


def name_samples(batch: Batch, culprits: Sequence[str]) -> str:
    names = list(culprits or batch.sources)
    more = f" and {len(names) - NAMED_SAMPLES} more" if len(names) > NAMED_SAMPLES else ""
    return f"{'These fail on their own' if culprits else 'Its samples'}: {', '.join(names[:NAMED_SAMPLES])}{more}."
