"""Runs the trials of `Global.fine_tune`, each with a `Trainer` of its own, and sets the run up with the winner."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import logging
from pathlib import Path
from typing import Any, Collection, Iterator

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

TRIAL_EPOCHS = 3
LONGER = 3  # times the epochs, where the usual number would not even fit the training lines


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
        self._outcomes: list[Outcome] = []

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
        trainer = self._trainer(editor.config, data, self._run.eval_data)
        assert trainer.lines
        trainer.lines.end_trials()
        return trainer

    def _choose(self, editor: Editor, trained: Excerpt, held_out: Excerpt) -> None:
        counts = sum(trained.batch_sizes(1)), sum(held_out.batch_sizes(1))
        logger.info("Comparing settings in trials on %d training lines, scored on %d others.", *counts)
        first = Candidate(editor.get(chosen.LEARNING_RATE), self._run.options.fine_tuning.replay_weight)
        untrained = self._trainer(self._run.config, trained, held_out).evaluate()["cer"]
        winner = search.search(first, untrained, lambda each: self._try(each, trained, held_out))
        for line in search.table(untrained, self._outcomes, winner):
            logger.info("    %s", line)
        self._write(editor, winner.candidate)
        lines = sum(self._run.train_data.batch_sizes(1))
        if winner.candidate.is_deep or winner.error_rate > search.FAR_FROM_SOLVED:
            editor.set(chosen.REPLAY_LINES, chosen.LONG_REPLAY_LINES)
            deep_epochs = chosen.deep_epochs(lines * trained.mean_width)
            chosen.set_epochs(editor, deep_epochs if winner.candidate.is_deep else LONGER * editor.get(chosen.EPOCHS))
        if winner.error_rate < search.SOLVED:
            editor.set(chosen.VIEWS, 1)
        for change in editor.changes:
            logger.info("    %s", change)

    def _try(self, wanted: Candidate, trained: Excerpt, held_out: Excerpt) -> Outcome | None:
        editor = self._editor()
        candidate = self._write(editor, wanted)
        if wanted.is_deep != candidate.is_deep or any(candidate == each.candidate for each in self._outcomes):
            return None
        logger.info("Trial %d: %s", len(self._outcomes) + 1, "; ".join(editor.changes) or "the defaults")
        chosen.set_epochs(Editor(editor.config, ()), TRIAL_EPOCHS)
        editor.config["Global"].update({"max_steps": None, chosen.OPEN: self._run.config["Global"][chosen.OPEN]})
        trainer = self._trainer(editor.config, trained, held_out)
        assert trainer.lines
        for batches in trainer.batches_by_update():
            trainer.update(batches)
        error_rate = trainer.evaluate()["cer"]
        with trainer.updater.averaged_weights():
            outcome = Outcome(candidate, error_rate, trainer.ranks.decide(trainer.lines.share_kept))
            if not outcome.forgets and all(each.forgets for each in self._outcomes) and not candidate.is_deep:
                self._save_early(_weights_of(trainer.model))
        self._outcomes.append(outcome)
        return outcome

    def _editor(self) -> Editor:
        return chosen.editor_for(copy.deepcopy(self._run.config), self._overridden)

    def _write(self, editor: Editor, candidate: Candidate) -> Candidate:
        """Returns the candidate as it is after the user's own settings."""
        editor.set(chosen.LEARNING_RATE, candidate.learning_rate)
        if candidate.replay_weight != self._run.options.fine_tuning.replay_weight:
            editor.set(chosen.REPLAY_WEIGHT, candidate.replay_weight)
        if candidate.is_deep and self._early_blocks and not editor.is_overridden(chosen.FREEZE_LAYERS):
            editor.set(chosen.FREEZE_LAYERS, self._early_blocks)
            editor.set(chosen.BACKBONE_SCALE, chosen.DEEP_LR_SCALE)
        replay_weight = FineTuningOptions.read(editor.config["Global"]).replay_weight
        is_deep = editor.get(chosen.FREEZE_LAYERS) == self._early_blocks
        return Candidate(editor.get(chosen.LEARNING_RATE), replay_weight, is_deep)

    def _save_early(self, weights: Arrays) -> None:
        """So that a better model is on disk long before the run ends."""
        assign(self._run.model, weights)
        try:
            self._run.save_if_best("trial metric")
        finally:
            assign(self._run.model, self._start)

    def _trainer(self, config: Config, train_data: BatchSource, eval_data: BatchSource | None) -> Trainer:
        run = self._run
        options = dataclasses.replace(Options.read(config["Global"]), text=run.options.text)
        with _quiet():
            built = build.rebuild_components(
                config, options, run.ranks, self._start, self._lines, train_data, eval_data
            )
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
