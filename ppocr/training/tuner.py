"""Runs the trials of `Global.fine_tune`, each with a `Trainer` of its own, and sets the run up with the winner."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any, Collection, Iterator

import paddle

from . import build
from .checkpoint.assigning import assign
from .compat import patches
from .compat.paddle_files import Arrays
from .config import Config
from .data.labels.reading import RunLabels
from .data.loading import line_widths
from .data.loading.batches import BatchSource
from .data.loading.datasets import LabelDataset
from .data.loading.loader import Loader, open_loader
from .fine_tuning import chosen, search
from .fine_tuning.editor import Editor
from .fine_tuning.held_out import Excerpt, hold_out
from .fine_tuning.layers import as_freeze_layers, early_blocks, frozen_front
from .fine_tuning.options import FineTuningOptions
from .fine_tuning.search import Candidate, Outcome
from .options import Options
from .runtime.signals import StopRequest
from .runtime.status import Status
from .trainer import Trainer

logger = logging.getLogger("ppocr")

FULL_LENGTH = 6  # a trial that gains for this many epochs stands for a run of the default length
FIRST_REPLAY_LINES = 120  # each costs a pass through the backbone, and a short trial draws them only twice


class Tuner:
    def __init__(self, run: Trainer, overridden: Collection[str], status: Status, stop: StopRequest) -> None:
        """`run` is the run as it would be without trials, at its first step."""
        assert run.lines and isinstance(run.train_data, Loader) and isinstance(run.train_data.dataset, LabelDataset)
        self._run = run
        self._lines = run.lines
        self._dataset = run.train_data.dataset
        self._overridden = overridden
        self._status = status
        self._stop = stop
        self._start = _weights_of(run.model)
        self._early_blocks = as_freeze_layers(run.model, early_blocks(run.model))
        self._weights: dict[Outcome, Arrays] = {}  # of each trial, at its end

    def tuned_trainer(self, labels: RunLabels, report_dir: Path | None, closing: contextlib.ExitStack) -> Trainer:
        editor = self._editor()
        # Without cached features, the trials would cost more than the run.
        is_cached = "backbone" in frozen_front(self._run.model) and line_widths.applies_to(self._dataset.section)
        excerpts = hold_out(self._dataset) if is_cached else None
        if excerpts:
            with patches.while_training():
                self._run.score_starting_point()
                self._choose(editor, *excerpts)
        elif is_cached:
            logger.info("There are too few different lines to compare settings on, so the defaults stay.")
        data = self._run.train_data
        if editor.get(chosen.VIEWS) not in (None, self._run.options.fine_tuning.line_views):
            with _quiet():
                time_steps = self._dataset.time_steps
                data = open_loader(editor.config, "Train", time_steps=time_steps, report_dir=report_dir, labels=labels)
            closing.callback(data.close)
        trainer = self._trainer(editor.config, self._start, data, self._run.eval_data)
        assert trainer.lines
        trainer.lines.end_trials()
        trainer.starting_scores = self._run.starting_scores
        return trainer

    def _choose(self, editor: Editor, trained: Excerpt, held_out: Excerpt) -> None:
        counts = sum(trained.batch_sizes(1)), sum(held_out.batch_sizes(1))
        logger.info("Comparing settings in trials on %d training lines, scored on %d others.", *counts)
        default = Candidate(editor.get(chosen.LEARNING_RATE), self._run.options.fine_tuning.replay_weight)
        untrained = self._trainer(self._run.config, self._start, trained, held_out).evaluate().get("cer")
        if untrained is None or default.learning_rate is None:
            logger.info("Trials need the usual Metric and one Optimizer.lr.learning_rate, so the defaults stay.")
            return
        winner = search.search(default, untrained, functools.partial(self._try, trained, held_out))
        for line in search.table(untrained, list(self._weights), winner):
            logger.info("    %s", line)
        self._weights.clear()
        candidate = winner.candidate
        self._write(editor, candidate)
        epochs = editor.get(chosen.EPOCHS)
        if candidate.deep_epochs:
            columns = sum(self._run.train_data.batch_sizes(1)) * trained.mean_width
            chosen.set_deep(editor, epochs, chosen.deep_epochs(columns))
        else:
            chosen.set_epochs(editor, round(epochs * (1 + candidate.epochs / FULL_LENGTH) / 2))
        if winner.error_rate < search.SOLVED:
            editor.set(chosen.VIEWS, max((editor.get(chosen.VIEWS) or 1) - 1, 1))
        for change in editor.changes:
            logger.info("    %s", change)

    def _try(self, trained: Excerpt, held_out: Excerpt, wanted: Candidate, earlier: Outcome | None) -> Outcome | None:
        editor = self._editor()
        candidate = self._write(editor, wanted)
        is_length_given = earlier and not wanted.deep_epochs and editor.is_overridden(chosen.EPOCHS)
        if is_length_given or any(candidate == each.candidate for each in self._weights):
            return None
        epochs = candidate.epochs - (earlier.candidate.epochs if earlier else 0)
        what = "; ".join(editor.changes) or "the defaults"
        logger.info("Trial %d: %s, to epoch %d", len(self._weights) + 1, what, candidate.epochs)
        unbound = Editor(editor.config, ())
        chosen.set_epochs(unbound, epochs)
        unbound.remove(chosen.BACKBONE_START)
        if not earlier:
            unbound.set(chosen.REPLAY_LINES, min(self._run.options.fine_tuning.replay_lines, FIRST_REPLAY_LINES))
        if candidate.deep_epochs:  # as far as the whole run's has fallen by then
            unbound.set(chosen.LEARNING_RATE, candidate.learning_rate / 2)
            unbound.set(chosen.WARM_UP, epochs / 2)
        editor.config["Global"].update({"max_steps": None, chosen.OPEN: self._run.config["Global"][chosen.OPEN]})
        trainer = self._trainer(editor.config, self._weights[earlier] if earlier else self._start, trained, held_out)
        assert trainer.lines
        for batches in trainer.batches_by_update():
            trainer.update(batches)
        error_rate = trainer.evaluate()["cer"]
        with trainer.updater.averaged_weights():
            outcome = Outcome(candidate, error_rate, trainer.ranks.decide(trainer.lines.share_kept))
            weights = _weights_of(trainer.model)
        if not outcome.forgets and all(each.forgets for each in self._weights) and not candidate.deep_epochs:
            self._save_early(weights)
        self._weights[outcome] = weights
        return outcome

    def _editor(self) -> Editor:
        return chosen.editor_for(copy.deepcopy(self._run.config), self._overridden)

    def _write(self, editor: Editor, candidate: Candidate) -> Candidate:
        """Returns the candidate as it is after the user's own settings."""
        editor.set(chosen.LEARNING_RATE, candidate.learning_rate)
        if candidate.replay_weight != self._run.options.fine_tuning.replay_weight:
            editor.set(chosen.REPLAY_WEIGHT, candidate.replay_weight)
        if candidate.deep_epochs and self._early_blocks:
            editor.set(chosen.FREEZE_LAYERS, self._early_blocks)
        return dataclasses.replace(
            candidate,
            learning_rate=editor.get(chosen.LEARNING_RATE),
            replay_weight=FineTuningOptions.read(editor.config["Global"]).replay_weight,
            deep_epochs=candidate.deep_epochs if editor.get(chosen.FREEZE_LAYERS) == self._early_blocks else 0,
        )

    def _save_early(self, weights: Arrays) -> None:
        """So that a better model is on disk long before the run ends."""
        assign(self._run.model, weights)
        try:
            self._run.save_if_best("trial metric")
        finally:
            assign(self._run.model, self._start)

    def _trainer(
        self, config: Config, weights: Arrays, train_data: BatchSource, eval_data: BatchSource | None
    ) -> Trainer:
        run = self._run
        options = dataclasses.replace(Options.read(config["Global"]), text=run.options.text)
        # Some of PaddleOCR's layers have fixed names, and its trainer finds an optimizer's state by the usual ones.
        with _quiet(), paddle.utils.unique_name.guard():
            built = build.rebuild_components(config, options, run.ranks, weights, self._lines, train_data, eval_data)
            trainer = Trainer(config, options, run.ranks, self._status, self._stop, built)
        trainer.resume(None)
        return trainer


def _weights_of(model: Any) -> Arrays:
    return {key: tensor.detach().astype("float32").numpy() for key, tensor in model.state_dict().items()}


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """For building again what the run has already reported on."""
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
