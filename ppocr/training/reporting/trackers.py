"""Where metrics go besides the log. A tracker has `log_metrics` and `finish`, and may have `best_saved`."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Mapping

from ..config import Config
from ..errors import describe
from ..options import Options
from ..state import Progress
from .history import History
from .wandb_run import WandbRun

logger = logging.getLogger("ppocr")


class VisualDL:
    def __init__(self, folder: Path) -> None:
        from visualdl import LogWriter

        self._writer = LogWriter(logdir=str(folder / "vdl"))

    def log_metrics(self, metrics: Mapping[str, Any], prefix: str, step: int) -> None:
        for name, value in metrics.items():
            if not isinstance(value, str):
                self._writer.add_scalar(f"{prefix}/{name}", value, step)

    def finish(self, exit_code: int) -> None:
        self._writer.close()


class CallersWriter:
    """A writer of upstream's kind that a script passed to `program.train`."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer

    def log_metrics(self, metrics: Mapping[str, Any], prefix: str, step: int) -> None:
        self._writer.log_metrics(metrics=dict(metrics), prefix=prefix, step=step)

    def best_saved(self, weights: Path, metrics: Mapping[str, Any]) -> None:
        self._writer.log_model(is_best=True, prefix=weights.stem, metadata=dict(metrics))

    def finish(self, exit_code: int) -> None:
        self._writer.close()


class Trackers:
    """A tracker that fails gets one warning and no more calls, except the one that closes it."""

    def __init__(self) -> None:
        self._open: dict[str, Any] = {}
        self._failed: set[str] = set()

    def open(
        self, config: Config, options: Options, main_indicator: str, progress: Progress, launch_id: str, log_writer: Any
    ) -> None:
        folder = Path(options.checkpoint.save_model_dir)
        self._add(History.name, History, folder, main_indicator, progress.global_step)
        if options.reporting.use_wandb or (options.reporting.use_wandb is None and "wandb" in config):
            self._add("wandb", WandbRun, config, folder, launch_id)
        if options.reporting.use_visualdl:
            self._add("VisualDL", VisualDL, folder)
        if log_writer is not None:
            self._add("The log writer", CallersWriter, log_writer)

    def _add(self, name: str, tracker: type, *arguments: Any) -> None:
        try:
            self._open[name] = tracker(*arguments)
        except ImportError as error:
            logger.warning("%s is not installed (pip install %s), so training goes on without it.", name, error.name)
        except Exception as error:
            logger.warning("%s could not start, so training goes on without it. %s", name, describe(error))

    def log_metrics(self, metrics: Mapping[str, Any], prefix: str, step: int) -> None:
        self._tell("log_metrics", metrics, prefix, step)

    def best_saved(self, weights: Path, metrics: Mapping[str, Any]) -> None:
        self._tell("best_saved", weights, metrics)

    def finish(self, exit_code: int) -> None:
        for name in list(self._open):
            try:
                self._open.pop(name).finish(exit_code)
            except Exception as error:
                if name not in self._failed:
                    logger.warning("%s could not finish. %s", name, describe(error))

    def _tell(self, method: str, *arguments: Any) -> None:
        for name, tracker in self._open.items():
            if name not in self._failed and hasattr(tracker, method):
                try:
                    getattr(tracker, method)(*arguments)
                except Exception as error:
                    logger.warning("%s failed, so training goes on without it. %s", name, describe(error))
                    self._failed.add(name)
