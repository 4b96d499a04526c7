"""Weights a micro-batch's loss terms so that the micro-batches add up to the whole batch's loss.

A term that is a sum divided by a count gets its micro-batch's share of that count. A loss with any other term (Dice,
hard-negative mining, one that we don't know) has no such weights, and is replayed instead.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Dict

import numpy as np
import paddle

from ...config import Config
from ...runtime.tensors import Fields, sample_count, to_tensors

Terms = Dict[str, paddle.Tensor]
Count = Callable[[Fields], int]

_MEANS_OVER_SAMPLES = {"CTCLoss", "ClsLoss", "DistillationCTCLoss", "DistillCTCLogits", "CenterLoss"}
# Where MultiHead's batch has the attention decoder's labels, and the labels' lengths.
_DECODER_LABELS, LENGTHS = 2, 3


def _tokens(field: int, padding: int) -> Count:
    return lambda fields: int(np.count_nonzero(fields[field][:, 1:] != padding))


def _count_of(name: str, settings: Config, has_multi_head: bool) -> Count | None:
    labels = _DECODER_LABELS if has_multi_head else 1
    if name in _MEANS_OVER_SAMPLES:
        return sample_count
    if name in ("SARLoss", "DistillationSARLoss"):
        return _tokens(labels, settings.get("ignore_index", 92))
    if name == "NRTRLoss":
        return _tokens(labels, 0 if settings.get("smoothing", True) else settings.get("ignore_index", 0))
    if name == "DistillationNRTRLoss" and settings.get("smoothing", True):
        return _tokens(labels, 0)
    if settings.get("maps_name"):
        return None
    if name == "DistillationKLDivLoss":
        return _tokens(labels, 0) if has_multi_head else sample_count
    if name in ("DistillationDKDLoss", "DistillationNRTRLoss") and has_multi_head:
        return sample_count  # these count the padding too, and every micro-batch is padded to the batch's longest label
    if name == "DistillationDMLLoss" and settings.get("use_log"):
        return sample_count
    if name == "DistillationDistanceLoss" and settings.get("reduction", "mean") == "mean":
        return sample_count
    return None


@dataclass(frozen=True)
class MicroBatch:
    whole: Fields
    fields: Fields
    tensors: Fields

    def share(self, count: Count) -> float:
        return count(self.fields) / count(self.whole)

    def padded_tensors(self) -> Fields:
        """NRTR decodes up to the longest label that it is given: with these, that is the whole batch's."""
        longest = np.full_like(self.fields[LENGTHS], self.whole[LENGTHS].max())
        return [*self.tensors[:LENGTHS], to_tensors(longest, paddle.CPUPlace()), *self.tensors[LENGTHS + 1 :]]


class SharedLoss:
    """A loss with one count for all its terms."""

    def __init__(self, loss: Any, count: Count) -> None:
        self._loss, self._count = loss, count

    def model_input(self, micro_batch: MicroBatch) -> Fields:
        return micro_batch.tensors

    def __call__(self, preds: Any, micro_batch: MicroBatch) -> Terms:
        share = micro_batch.share(self._count)
        return {name: term * share for name, term in self._loss(preds, micro_batch.tensors).items()}


class _SharedMultiLoss(SharedLoss):
    def __init__(self, loss: Any, counts: dict[str, Any]) -> None:
        self._loss, self._counts = loss, counts

    def __call__(self, preds: Any, micro_batch: MicroBatch) -> Terms:
        plain = self._loss(preds, micro_batch.tensors)
        terms = {name: plain[name] * micro_batch.share(count) for name, count in self._counts.items()}
        return {**terms, "loss": sum(terms.values())}


class _SharedCombinedLoss(SharedLoss):
    """Goes through the parts, because their merged terms can lose some to a clash of names."""

    def __init__(self, loss: Any, names: list[str], counts: list[Any], pads: bool) -> None:
        self._parts = list(zip(names, loss.loss_func, loss.loss_weight, counts))
        self._pads = pads

    def model_input(self, micro_batch: MicroBatch) -> Fields:
        return micro_batch.padded_tensors() if self._pads else micro_batch.tensors

    def __call__(self, preds: Any, micro_batch: MicroBatch) -> Terms:
        terms, total, padded = {}, 0.0, self.model_input(micro_batch)
        for name, part, weight, count in self._parts:
            values = part(preds, micro_batch.tensors if "CTC" in name else padded)
            values = values if isinstance(values, dict) else {name: values}
            values = {key: value * (weight * micro_batch.share(count)) for key, value in values.items()}
            total = total + (values["loss"] if "loss" in values else sum(values.values()))
            terms.update(values)
        return {**terms, "loss": total}


def shared_loss(loss: Any, config: Config) -> SharedLoss | None:
    """`loss` for micro-batches, given its section of the config. None if it has no exact weights."""
    name = config.get("name", "")
    items = [(key, value or {}) for item in config.get("loss_config_list") or () for key, value in item.items()]
    names = [key for key, _ in items]
    if name == "MultiLoss":
        counts = [_count_of(key, {**config, **settings}, True) for key, settings in items]
        return _SharedMultiLoss(loss, dict(zip(names, counts))) if all(counts) else None
    if name == "CombinedLoss":
        counts = [_count_of(key, settings, bool(settings.get("multi_head"))) for key, settings in items]
        pads = any(
            settings.get("multi_head") and ("NRTR" in key or settings.get("dis_head") in ("gtc", "nrtr"))
            for key, settings in items
        )
        return _SharedCombinedLoss(loss, names, counts, pads) if all(counts) else None
    count = _count_of(name, config, False)
    return SharedLoss(loss, count) if count else None
