"""Between updates: evaluates, keeps the best model, and saves."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import math
import time
from collections import Counter
from pathlib import Path
from typing import Any, Callable, Sequence

from .checkpoint import best
from .checkpoint.folder import BEST, LATEST, RunFolder
from .checkpoint.saving import Saver
from .checkpoint.stored import Checkpoint
from .compat import norms
from .errors import Diverged, Explained, RestartNeeded, TrainingFailed, describe
from .evaluator import Evaluator, Limits
from .parts import Parts
from .reporting import summary
from .reporting.trackers import Trackers
from .runtime.signals import StopRequest
from .runtime.status import Status
from .state import Progress
from .step.update import Updater

logger = logging.getLogger("ppocr")

# An evaluation can crash the process, so more unsaved work than this is saved first.
SECONDS_AT_RISK = 30


def _evaluator_for(parts: Parts) -> Evaluator | None:
    if parts.evaluation is None:
        return None
    return Evaluator(
        model=parts.model,
        source=parts.evaluation,
        family=parts.family,
        post_process=parts.post_process,
        metric=parts.metric,
        autocast=parts.precision.autocast,
        ranks=parts.ranks,
        limits=Limits(piece=parts.options.micro_batch_size),
    )


class Keeper:
    def __init__(
        self,
        parts: Parts,
        progress: Progress,
        updater: Updater,
        folder: RunFolder,
        origin: Checkpoint | None,
        trackers: Trackers,
        status: Status,
        stop: StopRequest,
    ) -> None:
        """`origin` is the checkpoint that the run was resumed from."""
        self._parts, self._progress, self._updater, self._folder = parts, progress, updater, folder
        self._origin, self._trackers, self._status, self._stop = origin, trackers, status, stop
        self._saver = Saver(parts, folder, status.launch.id)
        self._saved_at, self._saved_step = time.monotonic(), progress.global_step
        self._counted_incidents: Counter[str] = Counter()
        self._evaluator, self._evaluation_error = _evaluator_for(parts), ""

    def begin(self) -> None:
        parts, progress, origin = self._parts, self._progress, self._origin
        memory = (origin and origin.own_state() or {}).get("memory")
        if memory:
            self._updater.planner.adopt(memory["plans"])
            if self._evaluator and memory["evaluation"]:
                self._evaluator.limits.pixels = memory["evaluation"]["pixels"]
        if origin or progress.global_step:
            if origin and parts.ranks.is_first:
                best.bring_best(origin, self._folder, self._saver.prefix(BEST))
            progress.best = best.metrics_of_best(parts, self._folder, self._evaluate_as_is)
        elif parts.options.pretrained_model:
            metrics = self._try_to_evaluate("pretrained metric")
            progress.pretrained_score = metrics[parts.metric.main_indicator] if metrics else None

    def do_chores(self, evaluation_is_due: bool, is_ending: Callable[[], bool]) -> None:
        """Safe to repeat: a run that stops in the middle does them again when it resumes."""
        parts, progress, options = self._parts, self._progress, self._parts.options
        epoch_is_done = progress.update >= parts.epoch.updates
        is_unscored = progress.evaluated_step != progress.global_step or not progress.best
        evaluates = self._evaluator is not None and is_unscored and (evaluation_is_due or is_ending())
        is_overdue = 0 < options.save_interval_minutes * 60 <= self._unsaved_seconds() and not progress.skip_streak
        if not (evaluates or epoch_is_done or is_ending() or is_overdue):
            progress.has_chores = False
            return
        if progress.skip_streak and not parts.ranks.decide(self._updater.has_sound_weights):
            raise Diverged(f"at step {progress.global_step} even samples that trained before give no finite loss")

        previous_best, names = progress.best, [LATEST]
        if evaluates:
            if self._unsaved_seconds() > SECONDS_AT_RISK:
                self._save([LATEST])
            names += [BEST] * self._evaluate_and_compare()
        if epoch_is_done and options.save_epoch_step and progress.epoch % options.save_epoch_step == 0:
            names.append(f"iter_epoch_{progress.epoch}")
        progress.has_chores = False
        if BEST in names or is_ending():
            self._save_what_matters(names, previous_best, is_ending())
        elif epoch_is_done or is_overdue:
            self._save(names)

    def save_before_leaving(self) -> None:
        if self._progress.global_step > self._saved_step and self._progress.applied_updates:
            with contextlib.suppress(Diverged):
                if not self._progress.skip_streak or self._updater.has_sound_weights():
                    self._save([LATEST])

    def close(self) -> None:
        """The run's closing lines."""
        self._count_incidents()
        summary.close_run(
            self._parts, self._progress, self._on_disk(BEST) if self._progress.best else None, self.latest
        )

    @property
    def latest(self) -> Path | None:
        return self._on_disk(LATEST)

    def _on_disk(self, name: str) -> Path | None:
        checkpoint = Checkpoint.named(self._folder.path, name)
        return checkpoint.prefix if checkpoint else None

    def _unsaved_seconds(self) -> float:
        return time.monotonic() - self._saved_at

    def _evaluate_as_is(self) -> dict[str, Any]:
        assert self._evaluator is not None
        self._status.note(phase="evaluation")
        self._parts.ranks.copy_from_first(norms.statistics_of(norms.live_norms_in(self._parts.model)))
        return self._evaluator.run(lambda: self._stop.signal_number)

    def _try_to_evaluate(self, title: str) -> dict[str, Any] | None:
        parts = self._parts
        if self._evaluator is None:
            return None
        try:
            with parts.average.applied() if parts.average else contextlib.nullcontext():
                metrics = self._evaluate_as_is()
        except RestartNeeded:
            raise
        except Exception as error:
            logger.debug("The evaluation failed", exc_info=True)
            self._evaluation_error = str(error) if isinstance(error, Explained) else describe(error)
            logger.warning("The evaluation failed: %s", self._evaluation_error)
            self._progress.skipped["evaluations that failed"] += 1
            return None
        logger.info("%s, %s", title, summary.fields(metrics))
        name = parts.metric.main_indicator
        if name not in metrics:
            raise TrainingFailed(f"Metric.main_indicator is {name}, but the metric gives: {', '.join(metrics)}.")
        record = max(metrics[name], self._progress.best.get(name, -math.inf))
        self._trackers.log_metrics({**metrics, f"best_{name}": record}, "EVAL", self._progress.global_step)
        return metrics

    def _evaluate_and_compare(self) -> bool:
        """Whether the model is now the best. As upstream, a tie goes to the newer one."""
        progress, name = self._progress, self._parts.metric.main_indicator
        metrics = self._try_to_evaluate("cur metric")
        if metrics is None:
            return False
        record = progress.best.get(name, -math.inf)
        progress.evaluated_step = progress.global_step
        progress.evaluations_without_gain = 0 if metrics[name] > record else progress.evaluations_without_gain + 1
        is_best = metrics[name] >= record
        if is_best:
            progress.best = {**metrics, "best_epoch": progress.epoch}
        logger.info("best metric, %s", summary.fields(progress.best))
        return is_best

    def _save_what_matters(self, names: Sequence[str], previous_best: dict[str, Any], is_ending: bool) -> None:
        """Every rank must know how these saves went."""
        progress = self._progress
        is_done = is_ending and bool(progress.best or self._evaluator is None)
        error = self._parts.ranks.decide(lambda: self._save(names, is_done))
        if error:
            progress.best = previous_best
        elif BEST in names:
            self._trackers.best_saved(Path(f"{self._saver.prefix(BEST)}.pdparams"), progress.best)
        if is_ending and error:
            raise TrainingFailed(f"Training is complete, but its result could not be saved: {error}")
        if is_ending and not is_done:
            raise TrainingFailed(
                f"Training is complete and saved as {self._saver.prefix(LATEST)}, but no evaluation succeeded, so "
                f"there is no best model. Mend the cause and resume, which evaluates it. {self._evaluation_error}"
            )

    def _save(self, names: Sequence[str], is_done: bool = False) -> str:
        """Returns what went wrong, if anything: a full disk may have room again by the next save."""
        self._saved_at = time.monotonic()
        if not self._parts.ranks.is_first:
            return ""
        self._status.note(phase="a save")
        self._count_incidents()
        limits = self._evaluator and dataclasses.asdict(self._evaluator.limits)
        try:
            self._saver.save(
                names, self._progress, {"plans": self._updater.planner.state(), "evaluation": limits}, is_done
            )
        except (OSError, MemoryError) as error:
            problem = f"{getattr(error, 'strerror', None) or describe(error)} in {self._folder.path}."
            logger.warning("Could not save %s: %s The earlier checkpoints are intact.", " and ".join(names), problem)
            self._progress.skipped["saves that failed"] += 1
            return problem
        self._saved_step = self._progress.global_step
        self._status.note(can_resume=True)
        return ""

    def _count_incidents(self) -> None:
        incidents = Counter(self._parts.train.incidents)
        self._progress.skipped.update(incidents - self._counted_incidents)
        self._counted_incidents = incidents
