"""Tries a few samples through the loss and the metric before a run starts, and leaves no trace of having done so."""

from __future__ import annotations

import contextlib
import logging
from typing import Any, Callable, ContextManager, Iterator

import numpy as np
import paddle

from .compat import host, norms, patches
from .compat.families import family_of
from .config.advice import as_overrides
from .data.loading.batches import BatchSource
from .data.loading.loader import Loader
from .diagnosis.sections import class_counts
from .errors import ComponentFailed, Explained, TrainingFailed, describe
from .runtime import device
from .runtime.modes import in_mode
from .runtime.seeding import RandomState
from .runtime.tensors import Fields, can_split, take, tensors_in, to_float32, to_tensors
from .step.passes import dynamic_graph

logger = logging.getLogger("ppocr")

BATCHES_TRIED = 3  # a fault in all of them is the config's, and not a sample's
# Enough to show whether samples form a batch. Training's are the slower to load.
LOADED_SAMPLES = {"Train": 4, "Eval": 32}
RUN_SAMPLES = 2
STAGES = {"Train": "The first training step", "Eval": "The first evaluation"}
OVERRIDE = as_overrides({"Global.trial_batch": False})


class TrialBatch:
    """Of one section, `Train` or `Eval`."""

    def __init__(
        self, model: Any, loss: Any, post_process: Any, autocast: Callable[[], ContextManager[Any]], data: BatchSource
    ) -> None:
        assert isinstance(data, Loader)
        self.model = model
        self.loss = loss
        self.post_process = post_process
        self.autocast = autocast
        self.data = data
        self.config = data.dataset.section.config
        self.mode = data.dataset.section.mode

    def run(self) -> None:
        if self.mode == "Train":
            self._require_an_output_for_each_class()
        failure = None
        for index in range(min(len(self.data.batch_sizes(1)), BATCHES_TRIED)):
            try:
                with self._leaving_no_trace():
                    fields = self._load(index)
                    if fields:
                        return self._take_loss(fields) if self.mode == "Train" else self._score(fields)
            except ComponentFailed as error:
                failure = failure or error
            except Exception as error:
                if not device.is_out_of_memory(error):
                    raise
                break  # the run itself has ways to use less
        else:
            if failure:
                raise failure
        device.release_memory()

    def _require_an_output_for_each_class(self) -> None:
        """Whether a batch fails on these is a matter of chance, so they are not left to the trial."""
        counts = class_counts(self.config)
        if counts is None:
            return
        labels, outputs = counts
        if outputs > len(labels) and self.config.get("Eval"):
            raise ComponentFailed("An evaluation would fail whenever the model picks a class that has no name.")
        for label in map(str, labels[outputs:]):
            if self.data.audit.classes[label]:
                raise ComponentFailed(f"Training would fail on the first sample of the class {label!r}.")

    def _load(self, index: int) -> Fields:
        try:
            fields = self.data.peek(index, LOADED_SAMPLES[self.mode])
        except TrainingFailed as failure:
            raise ComponentFailed(str(failure), self.mode) from failure
        if isinstance(fields, dict):
            raise ComponentFailed(f"{STAGES[self.mode]} fails, since the model takes a list of fields.", self.mode)
        return take(fields, slice(0, min(RUN_SAMPLES, len(fields[0])))) if fields and can_split(fields) else fields

    def _take_loss(self, fields: Fields) -> None:
        preds = self._predict(fields)
        with self._failing_in("Loss", preds):
            self.loss(preds, to_tensors(fields))["loss"].sum()

    def _score(self, fields: Fields) -> None:
        family = family_of(self.config)
        preds = self._predict(fields)
        metric = host.build_metric(self.config)
        labels = [each if isinstance(each, np.ndarray) else to_tensors(each) for each in fields]
        feed = results = None
        with self._failing_in("PostProcess", preds):
            feed = family.feed(self.post_process, preds, labels)
        with self._failing_in("Metric", preds):
            family.score(metric, feed or (), is_first=True)
            results = [*metric.get_metric(), "fps"]
        if results and metric.main_indicator not in results:
            raise ComponentFailed(
                f"Metric.main_indicator is {metric.main_indicator}, but Metric.name is "
                f"{self.config['Metric'].get('name')}, which gives: {', '.join(results[:-1])}. Choose one of those, "
                f"as in {as_overrides({'Metric.main_indicator': _usual(results)})}"
            )

    def _predict(self, fields: Fields) -> Any:
        try:
            with self.autocast():
                return to_float32(family_of(self.config).call(self.model, to_tensors(fields)))
        except Exception as error:
            _pass_on_unless_the_configs(error)
            message = f"{STAGES[self.mode]} fails with {describe(error)}"
            raise ComponentFailed(message, self.mode, np.shape(fields[0])[1:]) from error

    @contextlib.contextmanager
    def _failing_in(self, key: str, preds: Any) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            _pass_on_unless_the_configs(error)
            if not all(np.isfinite(tensor.numpy()).all() for tensor in tensors_in(preds)):
                return  # an untrained model's outputs can overflow, which says nothing about the config
            mode = self.mode
            head = (self.config["Architecture"].get("Head") or {}).get("name") or "each model's"
            raise ComponentFailed(
                f"{STAGES[mode]} fails in {key} ({self.config[key].get('name')}), which is given the output of "
                f"Architecture.Head ({head}) and the fields of {mode}.dataset.transforms.KeepKeys, with "
                f"{describe(error)}" + f"\nIf only the untrained model causes this, use {OVERRIDE}" * (mode == "Eval"),
                mode,
            ) from error

    @contextlib.contextmanager
    def _leaving_no_trace(self) -> Iterator[None]:
        model = self.model
        graph = dynamic_graph(bool(self.config["Global"].get("to_static")))
        with RandomState().again(), graph, patches.while_training(), paddle.no_grad(), contextlib.ExitStack() as stack:
            stack.callback(norms.Snapshot(norms.statistics_of(norms.norms_in(model))).restore)
            stack.enter_context(in_mode(model, is_training=self.mode == "Train"))
            stack.callback(patches.drop_kept_terms, self.loss)
            yield


def _pass_on_unless_the_configs(error: Exception) -> None:
    logger.debug("The trial batch failed", exc_info=True)
    if isinstance(error, Explained) or device.is_out_of_memory(error) or device.is_lost(error):
        raise error


def _usual(results: list[str]) -> str:
    return next((name for name in results if name.endswith(("hmean", "acc"))), results[0])
