"""The training loop, `Trainer.train`, and what happens between its updates."""

from __future__ import annotations

import contextlib
import functools
import itertools
import logging
import math
import signal
from collections import Counter
from pathlib import Path
from typing import Any, Generator, Iterator, Sequence

from . import build
from .causes import Cause
from .checkpoint import best, resuming
from .checkpoint.saving import Saver
from .checkpoint.stored import Checkpoint
from .compat import fast_paths, patches
from .compat.families import family_of
from .config import Config
from .data.loading.batches import Batch
from .errors import Diverged, Explained, RestartNeeded, Stopped, TrainingFailed, describe, exit_code_of
from .evaluator import Scores
from .fine_tuning.line_training import LineTraining
from .fine_tuning.verdict import log_verdict
from .options import Options
from .pretrained.weights import blaming_another_model
from .reporting import summary
from .reporting.no_learning import warn_if_nothing_was_learnt
from .reporting.profiling import Profiler
from .reporting.step_log import StepLog
from .reporting.trackers import Trackers
from .runtime.ranks import Ranks
from .runtime.signals import StopRequest, name_of
from .runtime.status import Phase, Status
from .state import BEST, LATEST, Progress
from .step import health
from .step.schedule import Schedule
from .step.training_metric import TrainingMetric
from .step.update import Update, Updater
from .trial_batch import TrialBatch

logger = logging.getLogger("ppocr")

# An evaluation can crash the process, so more unsaved work than this is saved first.
SECONDS_AT_RISK = 30


class Trainer:
    def __init__(
        self, config: Config, options: Options, ranks: Ranks, status: Status, stop: StopRequest, built: build.Components
    ) -> None:
        """Takes components that are already built, since upstream's slim scripts bring their own."""
        model, loss, optimizer, schedulers, post_process, metric, train_data, eval_data = built
        self.config = config
        self.options = options
        self.ranks = ranks
        self._status = status
        self._stop = stop
        self.model = model
        self.lines = loss if isinstance(loss, LineTraining) else None
        self._shortcuts = self.lines.in_use if self.lines else contextlib.nullcontext
        self.train_data = train_data
        self.eval_data = eval_data
        self.main_indicator: str = metric.main_indicator
        fast_paths.switch(options.runtime)
        self.progress = Progress()
        self.schedule = Schedule.of(train_data, options, ranks)
        self.updater = Updater(config, options, ranks, status, model, loss, optimizer, schedulers)
        autocast = self.updater.precision.autocast
        self.evaluator = None
        if eval_data:
            parts = model, post_process, metric, eval_data
            self.evaluator = build.build_evaluator(config, options, *parts, self.updater.precision, ranks)
        self._trial = functools.partial(TrialBatch, model, loss, post_process, autocast)
        self._training_metric = TrainingMetric(family_of(config), post_process, metric)
        self._saver = Saver(config, options, ranks, status, self.updater, self.main_indicator)
        fingerprint = self.evaluator.fingerprint if self.evaluator else ""
        self._best = best.BestOnDisk(self._saver.folder, model, ranks, fingerprint, self.main_indicator, self._evaluate)
        self._step_log = StepLog(options)
        self._trackers = Trackers()
        self._profiler = Profiler(config["profiler_options"]) if config.get("profiler_options") else None
        self._resumed_from: Checkpoint | None = None
        self.starting_scores: Scores | None = None  # of the pretrained weights; another trainer may have them already
        self._last_scores: Scores | None = None
        self._last_batch_error = self._last_evaluation_error = ""

    def try_a_batch(self) -> None:
        """Refuses now a config that would fail in its first step or, an hour later, in its first evaluation."""
        if not self.options.runtime.trial_batch:
            return
        with self._shortcuts():
            # With shared BatchNorm, a rank that failed would leave the others waiting.
            if not (self.options.runtime.use_sync_bn and self.ranks.count > 1):
                self._trial(self.train_data).run()
            if self.eval_data:
                self._trial(self.eval_data).run()

    def train(self, log_writer: Any = None) -> None:
        """`log_writer` is a script's own, of upstream's kind."""
        with patches.while_training(), self._reporting(log_writer), self._saving_if_interrupted():
            self.score_starting_point()
            if self.progress.is_step_unfinished or self.end_reason:
                self._save_if_due(self._evaluate_if_due())
            if self._profiler:
                self._profiler.start()
            with contextlib.closing(self.batches_by_update()) as remaining:
                for batches in remaining:
                    update = self.update(batches)
                    self._log(update)
                    self._stop_if_asked(update)
                    new_best = self._evaluate_if_due()
                    self._save_if_due(new_best)
            self._give_verdict()

    @property
    def end_reason(self) -> str:
        """Why the run is over. Empty while it is not."""
        is_profiled = self._profiler and self._profiler.has_ended_run
        return self.schedule.end_reason(self.progress) or ("the profile is complete" if is_profiled else "")

    def batches_by_update(self) -> Generator[list[Batch], None, None]:
        """This rank's batches for each update that is left. The caller makes the update before asking for more."""
        progress, schedule = self.progress, self.schedule
        while not self.end_reason:
            if schedule.is_epoch_done(progress):
                progress.epoch += 1
                progress.update = 0
            self.model.train()
            indices = self.ranks.share(schedule.batches_left_in_epoch(progress))
            with contextlib.closing(self.train_data.batches(progress.epoch, indices)) as loader:
                while not (self.end_reason or schedule.is_epoch_done(progress)):
                    self._status.note(step=progress.global_step + 1, phase=Phase.LOADING)
                    wanted = len(self.ranks.share(schedule.next_batches(progress)))
                    with self._step_log.timing_the_loader():
                        batches = list(itertools.islice(loader, wanted))
                    if len(batches) < wanted:
                        raise TrainingFailed(f"The loader ended early, before step {progress.global_step + 1}.")
                    yield batches

    def update(self, batches: Sequence[Batch]) -> Update:
        """One optimizer update. `Updater.run` retries what runs out of memory, and leaves out what fails."""
        progress = self.progress
        is_scored = self.schedule.is_next_update_scored(progress) and not self.lines  # which trains without logits
        metric = self._training_metric if is_scored else None
        with self.lines.updating(progress, self.schedule.updates_per_epoch) if self.lines else contextlib.nullcontext():
            update = self.updater.run(progress.epoch, batches, bool(self._stop.signal_number), metric)
        progress.count_update()
        self.updater.schedulers.advance_to(self.schedule, progress)
        self._last_batch_error = update.error or self._last_batch_error
        health.record(update, progress, self.updater.precision.scale, self.schedule.batches_per_update)
        return update

    def _log(self, update: Update) -> None:
        self._step_log.add(update)
        if self.schedule.is_log_due(self.progress) or update.totals.stop_requests:
            self.train_data.share_findings(self.ranks)
        if self.schedule.is_log_due(self.progress):
            extras = {**self._training_metric.result(), **self.updater.schedulers.logged_values()}
            values = self._step_log.write_line(self.progress, extras)
            self._trackers.log_metrics(values, "TRAIN", self.progress.global_step)
        if self._profiler:
            self._profiler.end_update()

    def _stop_if_asked(self, update: Update) -> None:
        # Several ranks must stop together, so they go by the requests that the update gathered.
        if update.totals.stop_requests or (self._stop.signal_number and self.ranks.count == 1):
            raise Stopped(self._stop.signal_number or signal.SIGTERM)

    def _evaluate_if_due(self) -> dict[str, Any] | None:
        """Returns the metrics if they are the best so far."""
        progress = self.progress
        is_scored = progress.evaluated_step == progress.global_step and progress.best
        if not self.evaluator or is_scored or not (self.schedule.is_evaluation_due(progress) or self.end_reason):
            return None
        self.require_usable_weights()
        if self._saver.unsaved_seconds > SECONDS_AT_RISK:
            self._save([LATEST])
        scores = self._last_scores = self._try_to_evaluate("cur metric")
        if scores is None:
            return None
        new_best = best.record_evaluation(progress, scores.metrics, self.main_indicator)
        logger.info("best metric, %s", summary.fields(new_best or progress.best))
        return new_best

    def _save_if_due(self, new_best: dict[str, Any] | None) -> None:
        progress, is_ending = self.progress, bool(self.end_reason)
        names = self._saver.names_due(progress, self.schedule.is_epoch_done(progress), is_ending, bool(new_best))
        if names:
            self.require_usable_weights()
        progress.is_step_unfinished = False
        if not (new_best or is_ending):
            if names:
                self._save(names)
            return
        # The best model and the last save decide how the run goes on, so every rank learns how they went.
        previous_best, progress.best = progress.best, new_best or progress.best
        is_done = is_ending and bool(progress.best or not self.evaluator)
        problem = self.ranks.decide(lambda: self._save(names, is_done))
        if problem:
            progress.best = previous_best
        elif new_best:
            self._trackers.best_saved(Path(f"{self._saver.on_disk(BEST)}.pdparams"), new_best)
        if is_ending and problem:
            raise TrainingFailed(
                f"Training is complete, but its result could not be saved: {problem} {self._saver.what_is_on_disk()}"
            )
        obstacle = self.ranks.decide(lambda: self._saver.obstacle) if is_ending else ""
        if obstacle:
            raise TrainingFailed(f"Training is complete, but {obstacle} Close that program, and resume to finish.")
        if is_ending and not is_done:
            raise TrainingFailed(
                f"Training is complete and saved as {self._saver.prefix(LATEST)}, but no evaluation succeeded, so "
                f"there is no best model. Fix the cause and resume, which evaluates it. {self._last_evaluation_error}"
            )

    def require_usable_weights(self) -> None:
        progress = self.progress
        if self.end_reason and not progress.applied_updates:
            if self._last_batch_error:
                raise health.no_first_step(self._last_batch_error)
            skipped = summary.counts(progress.skipped)
            raise TrainingFailed(f"Every update was skipped, so nothing was learnt ({skipped}).")
        if progress.skip_streak and not self.ranks.decide(self._has_sound_weights):
            raise Diverged(f"at step {progress.global_step} even samples that trained before give no finite loss")

    def _has_sound_weights(self) -> bool:
        with self._shortcuts():
            return self.updater.has_sound_weights()

    def score_starting_point(self) -> None:
        """Later evaluations are compared with the best model on disk, or with the pretrained weights."""
        if self._resumed_from and self.ranks.is_first:
            best.copy_best(self._resumed_from, self._saver.folder, self._saver.prefix(BEST))
        if not self.eval_data:
            self.progress.best = {}
        elif self._resumed_from or self.progress.global_step:
            self.progress.best = self._best.score_to_beat({})
        elif self.options.pretrained.pretrained_model:
            scores = self.starting_scores = self._try_to_evaluate("pretrained metric", self.starting_scores)
            self.progress.pretrained_score = scores.metrics[self.main_indicator] if scores else None
            if scores and self.options.fine_tuning.fine_tune and not self.progress.best:
                self._save_if_due({**scores.metrics, "best_epoch": 0})

    def save_if_best(self, title: str) -> None:
        """For weights that are no step of this run, and that it cannot resume from."""
        scores = self._try_to_evaluate(title) if self.progress.best else None
        if scores and scores.metrics[self.main_indicator] > self.progress.best[self.main_indicator]:
            self.progress.best = {**scores.metrics, "best_epoch": 0}
            self.ranks.decide(lambda: self._save([BEST]))

    def evaluate(self) -> dict[str, Any]:
        """The metrics of the weights that would be saved now."""
        return self._scores().metrics

    def _evaluate(self, to_beat: dict[str, Any] | None = None) -> dict[str, Any]:
        assert self.evaluator
        self._status.note(phase=Phase.EVALUATION)
        most_unscored = self.options.loading.max_bad_sample_ratio
        with self._shortcuts():
            return self.evaluator.run_to_compare(to_beat or {}, most_unscored, lambda: self._stop.signal_number)

    def _scores(self, to_beat: dict[str, Any] | None = None) -> Scores:
        assert self.evaluator
        with self.updater.averaged_weights():
            return Scores(self._evaluate(to_beat), self.evaluator.lines)

    def _try_to_evaluate(self, title: str, known: Scores | None = None) -> Scores | None:
        """A failed evaluation is counted, and does not end the run."""
        try:
            scores = known or self._scores(self.progress.best)
            metrics = scores.metrics
            self.progress.best = self._best.score_to_beat(metrics)
        except RestartNeeded:
            raise
        except Exception as error:
            logger.debug("The evaluation failed", exc_info=True)
            self._last_evaluation_error = str(error) if isinstance(error, Explained) else describe(error)
            logger.warning("The evaluation failed: %s", self._last_evaluation_error)
            self.progress.skipped[Cause.FAILED_EVALUATION] += 1
            return None
        self.progress.skipped |= Counter({Cause.UNSCORED: metrics.get("unscored", 0)})  # the most in one evaluation
        logger.info("%s, %s", title, summary.fields(metrics))
        name = self.main_indicator
        if name not in metrics:
            raise TrainingFailed(f"Metric.main_indicator is {name}, but the metric gives: {', '.join(metrics)}.")
        record = max(metrics[name], self.progress.best.get(name, -math.inf))
        self._trackers.log_metrics({**metrics, f"best_{name}": record}, "EVAL", self.progress.global_step)
        return scores

    def _save(self, names: Sequence[str], is_done: bool = False) -> str:
        """Returns what went wrong, if anything."""
        self._count_loader_incidents()
        state = {
            "position": resuming.position_of(self.progress, self.schedule, self.train_data),
            "epoch_num": self.options.schedule.epoch_num,
            "new_characters": self.options.fine_tuning.new_characters,
            **self.updater.state(),
            **(self.evaluator.state() if self.evaluator else {}),
        }
        return self._saver.save(names, self.progress, state, is_done)

    def resume(self, checkpoint: Checkpoint | None, epochs_done: int = 0) -> None:
        """`epochs_done` is for a script that has loaded a checkpoint itself."""
        if checkpoint:
            with blaming_another_model(self.model, checkpoint):
                self.progress = resuming.restore(checkpoint, self.options, self.updater, self.schedule, self.train_data)
            if self.evaluator:
                self.evaluator.restore(checkpoint.own_state() or {})
        else:
            self.progress = self.schedule.progress_after(epochs_done)
        self._resumed_from, self._saver.saved_step = checkpoint, self.progress.global_step
        if self.lines and self.updater.blend:
            self.lines.meet(self.updater.blend.start)

    def _count_loader_incidents(self) -> None:
        self.progress.skipped.update(self.train_data.incidents)
        self.train_data.incidents.clear()

    @contextlib.contextmanager
    def _saving_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except (Diverged, RestartNeeded):
            raise  # the weights in memory are not worth keeping
        except (Exception, Stopped):
            progress = self.progress
            if progress.global_step > self._saver.saved_step and progress.applied_updates:
                with contextlib.suppress(Diverged):
                    if not progress.skip_streak or self._has_sound_weights():
                        self._save([LATEST])
            raise

    def _give_verdict(self) -> None:
        """A run that is cut short gets none."""
        is_complete = self.progress.epoch >= self.options.schedule.epoch_num and self.schedule.is_epoch_done(
            self.progress
        )
        if self.options.fine_tuning.fine_tune and self.evaluator and self.progress.best and is_complete:
            # The run is saved whole by now, so an evaluation that fails cannot fail it.
            with contextlib.suppress(TrainingFailed):
                last = self._last_scores or (self._scores() if self.lines else None)
                with self.updater.averaged_weights():
                    log_verdict(self.evaluator, self.lines, self.progress, self.starting_scores, last)

    def log_plan(self) -> None:
        summary.log_plan(self.config, self.schedule, self.progress, self.train_data, self.ranks, bool(self.evaluator))

    @contextlib.contextmanager
    def _reporting(self, log_writer: Any) -> Iterator[None]:
        """The run's first and last lines, with the trackers open in between."""
        progress = self.progress
        try:
            self._stop.defer()
            if self.ranks.is_first:
                self._trackers.open(
                    self.config, self.options, self.main_indicator, progress, self._status.launch.id, log_writer
                )
            self.log_plan()
            if self.end_reason:
                logger.warning("There is nothing left to train: %s. Raise that limit to go on.", self.end_reason)
            with self._step_log.showing(progress.global_step, self.schedule.last_step(progress), self.ranks.is_first):
                yield
        except BaseException as error:
            self._trackers.finish(exit_code_of(error))
            if isinstance(error, Stopped):
                advice = self._saver.after_a_stop(progress)
                error.message = f"Stopped by {name_of(error.signal_number)} after step {progress.global_step}. {advice}"
            raise
        else:
            self._trackers.finish(0)
            logger.info("Finished after step %d: %s.", progress.global_step, self.end_reason)
        finally:
            self._count_loader_incidents()
            saved = self._saver.on_disk(BEST) if progress.best else None, self._saver.on_disk(LATEST)
            is_compared = bool(self.end_reason) and not self.options.fine_tuning.fine_tune
            summary.log_outcome(progress, self.main_indicator, *saved, self.train_data, self.eval_data, is_compared)
            if self.end_reason and self.ranks.is_first:
                warn_if_nothing_was_learnt(self.config, self.options, progress, self.main_indicator, self.eval_data)
