"""The training loop: update, then whatever is due."""

from __future__ import annotations

import contextlib
import itertools
import logging
import signal

from .data.loading.batches import Batch
from .errors import Diverged, RestartNeeded, Stopped, TrainingFailed
from .keeper import Keeper
from .parts import Parts
from .reporting import summary
from .reporting.profiling import Profiling
from .reporting.step_log import StepLog
from .reporting.trackers import Trackers
from .runtime.signals import StopRequest
from .runtime.status import Status
from .state import Progress
from .step import health
from .step.schedule import Timetable
from .step.training_metric import TrainingScore
from .step.update import Updater

logger = logging.getLogger("ppocr")


class Loop:
    def __init__(
        self,
        parts: Parts,
        progress: Progress,
        updater: Updater,
        keeper: Keeper,
        trackers: Trackers,
        status: Status,
        stop: StopRequest,
        profiling: Profiling | None,
    ) -> None:
        self._parts, self._progress, self._updater, self._keeper = parts, progress, updater, keeper
        self._trackers, self._status, self._stop, self._profiling = trackers, status, stop, profiling
        self._timetable = Timetable.of(parts, progress)
        self._score = TrainingScore(parts)
        self._last_error = ""

    def run(self) -> str:
        """Trains to the end, and returns why that was the end."""
        parts, progress, timetable = self._parts, self._progress, self._timetable
        summary.open_run(parts, timetable.last_step, timetable.evaluation_count if parts.evaluation else 0)
        if self._ending():
            logger.warning("There is nothing left to train: %s. Raise that limit to go on.", self._ending())
        log = StepLog(parts.options, timetable.last_step, progress.global_step, parts.ranks.is_first)
        try:
            self._keeper.begin()
            if progress.has_chores or self._ending():
                self._do_chores()
            if self._profiling:
                self._profiling.start()
            while not self._ending():
                self._train_to_end_of_epoch(log)
        except (Diverged, RestartNeeded):
            raise
        except (Exception, Stopped):
            self._keeper.save_before_leaving()
            raise
        finally:
            log.close()
        return self._ending()

    def _train_to_end_of_epoch(self, log: StepLog) -> None:
        parts, progress, shape = self._parts, self._progress, self._parts.epoch
        if progress.update >= shape.updates:
            progress.epoch, progress.update = progress.epoch + 1, 0
        end = min(shape.updates, progress.update + self._timetable.last_step - progress.global_step)
        indices = parts.ranks.share(shape.batches_of(progress.update, end))
        parts.model.train()
        with contextlib.closing(parts.train.batches(progress.epoch, indices)) as batches:
            while progress.update < end and not self._ending():
                self._status.note(step=progress.global_step + 1, phase="the loading of data")
                log.start_update()
                wanted = len(parts.ranks.share(shape.batches_of(progress.update, progress.update + 1)))
                group = list(itertools.islice(batches, wanted))
                if len(group) < wanted:
                    raise TrainingFailed(f"The loader ended early, before step {progress.global_step + 1}.")
                log.batches_loaded()
                stop_requested = self._update(group, log, is_last=progress.update + 1 == end)
                if stop_requested or (self._stop.signal_number and parts.ranks.count == 1):
                    raise Stopped(self._stop.signal_number or signal.SIGTERM)
                self._do_chores()

    def _update(self, group: list[Batch], log: StepLog, is_last: bool) -> bool:
        """Returns whether any rank has been asked to stop."""
        parts, progress, options = self._parts, self._progress, self._parts.options
        is_shown = is_last or (progress.global_step + 1) % options.print_batch_step == 0
        wants_metric = options.cal_metric_during_train and progress.epoch % options.calc_epoch_interval == 0
        score = self._score if is_shown and wants_metric else None
        learning_rate = parts.optimizer.get_lr()

        update = self._updater.run(progress.epoch, group, bool(self._stop.signal_number), score)
        if update.is_applied and parts.average:
            parts.average.update()
        progress.update, progress.global_step, progress.has_chores = progress.update + 1, progress.global_step + 1, True
        parts.schedules.advance_to((progress.epoch - 1) * parts.epoch.updates + progress.update, parts.epoch.updates)
        self._last_error = update.error or self._last_error
        health.record(update, progress, parts)

        log.end_update(sum(map(len, group)), learning_rate, {} if update.verdict.bad_losses else update.terms)
        if is_shown:
            extras = score.result() if score else {}
            if parts.schedules.weight_decay is not None:
                extras["wd"] = parts.schedules.weight_decay.get_wd()
            values = log.write_line(progress, extras)
            self._trackers.log_metrics(values, "TRAIN", progress.global_step)
        if self._profiling:
            self._profiling.end_update()
        return bool(update.verdict.stop_requests)

    def _do_chores(self) -> None:
        progress = self._progress
        if self._ending() and not progress.applied_updates:
            skipped = summary.counts(progress.skipped)
            raise TrainingFailed(f"Every update was skipped, so nothing was learnt ({skipped}). {self._last_error}")
        self._keeper.do_chores(progress.global_step in self._timetable.evaluations, lambda: bool(self._ending()))

    def _ending(self) -> str:
        """Why the run is over, or nothing."""
        options, progress = self._parts.options, self._progress
        if progress.global_step >= self._timetable.last_step:
            is_cut = options.max_steps is not None and progress.global_step >= options.max_steps
            return f"reached max_steps ({options.max_steps})" if is_cut else f"reached epoch_num ({options.epoch_num})"
        if options.early_stop_patience and progress.evaluations_without_gain >= options.early_stop_patience:
            return f"reached early_stop_patience ({options.early_stop_patience} evaluations with no better result)"
        return "the profile is complete" if self._profiling and self._profiling.has_ended_run else ""
