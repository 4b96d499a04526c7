"""Adds one batch's gradient to the parameters, whole or in micro-batches, as a plan says."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, Callable, ContextManager, Iterator, Sequence

import numpy as np
import paddle

from ..compat import fast_paths, norms, patches
from ..compat.families import Family
from ..config import Config
from ..runtime.seeding import RandomState
from ..runtime.tensors import (
    Fields,
    aliases,
    backward_from,
    sample_count,
    spans,
    take,
    tensors_in,
    to_float32,
    to_tensors,
    with_tensors,
)
from .memory.loss_shares import LENGTHS, MicroBatch, SharedLoss, Terms, shared_loss
from .memory.planner import Plan
from .memory.recompute import Recomputer
from .memory.split_heads import FeatureExtractor, has_heads_to_split
from .precision import Precision

logger = logging.getLogger("ppocr")

Observer = Callable[[Any, Fields], None]  # sees each micro-batch's predictions


class Passes:
    def __init__(
        self, model: Any, loss: Any, config: Config, family: Family, precision: Precision, uses_sizes: bool
    ) -> None:
        self._model, self._loss, self._family, self._precision = model, loss, family, precision
        self._is_static = bool(config["Global"].get("to_static"))
        self._shared_loss = shared_loss(loss, config["Loss"])
        has_multi_head = any(type(layer).__name__ == "MultiHead" for layer in model.sublayers())
        self._places = {LENGTHS: paddle.CPUPlace()} if has_multi_head else {}
        self._kernels = fast_paths.kernel_cache()
        self.recomputer = Recomputer(model, precision.autocast, uses_sizes)
        self.live_norms = norms.live_norms_in(model)
        self.splits_heads = self.has_heads_to_split = self._shared_loss is not None and has_heads_to_split(model)

    def run(self, fields: Fields, plan: Plan, weight: float, observe: Observer | None = None) -> Terms:
        """Back-propagates `weight` times the batch's loss, and returns the batch's loss terms."""
        micro_batches = spans(sample_count(fields), plan.micro_batch_size)
        head_size = plan.head_size_for(micro_batches[0].stop)
        extractor = FeatureExtractor(self._model) if self.splits_heads and head_size < micro_batches[0].stop else None
        moving = norms.moving(self.live_norms, 1 / len(micro_batches))
        with self._kernels.in_use(), self._recomputing(plan, extractor), moving:
            if extractor:
                totals = [
                    self._with_split_heads(extractor, fields, span, head_size, weight, observe)
                    for span in micro_batches
                ]
                return _summed(totals)
            if len(micro_batches) == 1:
                return self._whole(fields, weight, observe)
            if self._shared_loss is None:
                return self._replayed(fields, micro_batches, weight, observe)
            return _summed([self._weighted(fields, span, weight, observe) for span in micro_batches])

    def is_finite_on(self, fields: Fields) -> bool:
        """Tries a forward pass that leaves no trace in the model."""
        statistics = norms.statistics_of(self.live_norms)
        snapshot = norms.Snapshot(statistics)
        try:
            with paddle.no_grad():
                tensors = self._to_tensors(fields)
                loss = self._loss(self._predict(tensors), tensors)["loss"]
            # Not the loss alone: ReLU turns NaN into 0.
            return all(np.isfinite(each.numpy()).all() for each in (loss, *tensors_in(tensors), *statistics))
        finally:
            snapshot.restore()

    def drop_graph(self) -> None:
        patches.drop_kept_terms(self._loss)

    @contextlib.contextmanager
    def _recomputing(self, plan: Plan, extractor: FeatureExtractor | None) -> Iterator[None]:
        if not plan.recompute:
            yield
            return
        layers = extractor.layers if extractor else None
        with dynamic_graph(self._is_static), self.recomputer.at_level(plan.recompute, layers):
            yield

    def _to_tensors(self, fields: Fields) -> Fields:
        """MultiHead cuts its labels at the longest. With the lengths in main memory, that does not wait for a GPU."""
        return [to_tensors(field, self._places.get(index)) for index, field in enumerate(fields)]

    def _predict(self, tensors: Fields) -> Any:
        with self._precision.autocast():
            preds = self._family.call(self._model, tensors)
        return to_float32(preds)

    def _backward(self, terms: Terms, weight: float) -> Terms:
        # sum, not mean: detection distillation's loss is a vector, and upstream's backward() adds it up.
        (terms["loss"].sum() * weight).backward()
        return {name: term.detach().mean() for name, term in terms.items() if isinstance(term, paddle.Tensor)}

    def _whole(self, fields: Fields, weight: float, observe: Observer | None) -> Terms:
        tensors = self._to_tensors(fields)
        preds = self._predict(tensors)
        terms = self._loss(preds, tensors)
        if observe:
            observe(preds, fields)
        del preds, tensors  # the backward pass frees only what nothing else holds
        return self._backward(terms, weight)

    def _weighted(self, whole: Fields, span: slice, weight: float, observe: Observer | None) -> Terms:
        assert self._shared_loss is not None
        fields = take(whole, span)
        micro_batch = MicroBatch(whole, fields, self._to_tensors(fields))
        preds = self._predict(self._shared_loss.model_input(micro_batch))
        terms = self._shared_loss(preds, micro_batch)
        if observe:
            observe(preds, fields)
        del preds, micro_batch
        return self._backward(terms, weight)

    def _with_split_heads(
        self,
        extractor: FeatureExtractor,
        whole: Fields,
        span: slice,
        head_size: int,
        weight: float,
        observe: Observer | None,
    ) -> Terms:
        size = span.stop - span.start
        extractor.run(lambda: self._predict(self._to_tensors(take(whole, span))), size)
        totals = []
        for rows in spans(size, head_size):
            with extractor.standing_in(rows):
                in_batch = slice(span.start + rows.start, span.start + rows.stop)
                totals.append(self._weighted(whole, in_batch, weight, observe))
        extractor.backward()
        return _summed(totals)

    def _replayed(
        self, whole: Fields, micro_batches: Sequence[slice], weight: float, observe: Observer | None
    ) -> Terms:
        """Takes the loss's gradient on the joined outputs, then runs each micro-batch again to pass its rows back."""
        draws, outputs = [], []
        with paddle.no_grad():
            for span in micro_batches:
                draws.append(RandomState())
                outputs.append(self._predict(self._to_tensors(take(whole, span))))
        preds = _joined(outputs, micro_batches)
        del outputs
        if preds is None:
            logger.warning(
                "This model's outputs cannot be joined across micro-batches, so each is weighted by its samples. "
                "That is approximate for a loss that is not a mean over samples."
            )
            self._shared_loss = SharedLoss(self._loss, sample_count)
            with norms.moving(self.live_norms, 0):
                return _summed([self._weighted(whole, span, weight, observe) for span in micro_batches])

        terms = self._backward(self._loss(aliases(preds), self._to_tensors(whole)), weight)
        if observe:
            observe(preds, whole)
        gradients = [tensor.grad for tensor in tensors_in(preds)]
        del preds
        for span, draw in zip(micro_batches, draws):
            with norms.moving(self.live_norms, 0):
                with draw.again():
                    again = tensors_in(self._predict(self._to_tensors(take(whole, span))))
                backward_from(again, [None if gradient is None else gradient[span] for gradient in gradients])
        return terms


def dynamic_graph(is_static: bool) -> ContextManager[Any]:
    """Layers can be wrapped and hooked only while Python runs them."""
    stack = contextlib.ExitStack()
    if is_static:
        paddle.jit.enable_to_static(False)
        stack.callback(paddle.jit.enable_to_static, True)
    return stack


def _joined(outputs: Sequence[Any], micro_batches: Sequence[slice]) -> Any:
    """The micro-batches' outputs as one batch's, ready to collect gradients. None if they are not rows of one."""
    columns = list(zip(*map(tensors_in, outputs)))
    sizes = [span.stop - span.start for span in micro_batches]
    if not columns or len({len(tensors_in(output)) for output in outputs}) > 1:
        return None
    for column in columns:
        if any(list(tensor.shape) != [size, *column[0].shape[1:]] for tensor, size in zip(column, sizes)):
            return None
    joined = [paddle.concat(list(column)) for column in columns]
    for tensor in joined:
        tensor.stop_gradient = not tensor.is_floating_point()
    return with_tensors(outputs[0], joined)


def _summed(totals: Sequence[Terms]) -> Terms:
    return {name: sum(terms[name] for terms in totals[1:]) + value for name, value in totals[0].items()}
