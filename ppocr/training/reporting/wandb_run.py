"""Weights & Biases, finished while the interpreter is still whole."""

from __future__ import annotations

import copy
import threading
from pathlib import Path
from typing import Any, Callable, Mapping

from ..config import Config

FINISH_SECONDS = 120


class _Background(threading.Thread):
    """A call that we may have to stop waiting for."""

    def __init__(self, call: Callable[[], object]) -> None:
        super().__init__(name="wandb-wait", daemon=True)
        self._call = call
        self._error: Exception | None = None
        self.start()

    def run(self) -> None:
        try:
            self._call()
        except Exception as error:
            self._error = error

    def is_done(self, wait_seconds: float = 0) -> bool:
        self.join(wait_seconds)
        if self._error:
            raise self._error
        return not self.is_alive()


def is_still_waiting() -> bool:
    """If so, wandb's own exit hook would wait as well, without a bound."""
    return any(isinstance(thread, _Background) for thread in threading.enumerate())


class WandbRun:
    def __init__(self, config: Config, folder: Path, launch_id: str) -> None:
        import wandb

        settings = {key: value for key, value in (config.get("wandb") or {}).items() if value is not None}
        settings.pop("save_dir", None)
        # One id across restarts after a crash, so that they are one run.
        defaults = {"id": launch_id, "resume": "allow", "dir": str(folder), "config": copy.deepcopy(dict(config))}
        self._wandb = wandb
        self._run = wandb.run or wandb.init(**{**defaults, **settings})
        self._newest_best: tuple[Path, dict[str, Any]] | None = None
        self._upload: _Background | None = None

    def log_metrics(self, metrics: Mapping[str, Any], prefix: str, step: int) -> None:
        self._run.log({f"{prefix.lower()}/{name}": value for name, value in metrics.items()}, step=step)
        self._upload_if_idle()

    def best_saved(self, weights: Path, metrics: Mapping[str, Any]) -> None:
        self._newest_best = (weights, dict(metrics))
        self._upload_if_idle()

    def _upload_if_idle(self) -> None:
        # Offline, each would be a copy on disk until someone syncs, so only the last is logged.
        if self._newest_best and not self._run.offline and (self._upload is None or self._upload.is_done()):
            self._upload = _Background(self._log_best().wait)

    def _log_best(self) -> Any:
        assert self._newest_best is not None
        (weights, metrics) = self._newest_best
        self._newest_best = None
        artifact = self._wandb.Artifact(f"model-{self._run.id}", type="model", metadata=metrics)
        artifact.add_file(str(weights), name="model_ckpt.pdparams")
        return self._run.log_artifact(artifact, aliases=["best_accuracy", "best"])

    def finish(self, exit_code: int) -> None:
        def finish_and_stop_the_service() -> None:
            try:
                if self._newest_best:
                    self._log_best()
            finally:
                self._run.finish(exit_code=exit_code)
                self._wandb.teardown(exit_code=exit_code)

        if not _Background(finish_and_stop_the_service).is_done(FINISH_SECONDS):
            raise TimeoutError(f"still uploading after {FINISH_SECONDS} s; `wandb sync` sends the rest")
