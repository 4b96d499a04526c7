"""Chooses the model that is kept as `best_accuracy`."""

from __future__ import annotations

import logging
import math
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Dict

from ..compat.paddle_files import arrays_in, require_finite
from ..errors import Refusal, TrainingFailed
from ..runtime import files
from ..runtime.ranks import Ranks
from ..state import BEST, Progress
from .assigning import assign, assign_all
from .folder import RunFolder
from .stored import SUFFIXES, Checkpoint

logger = logging.getLogger("ppocr")

Metrics = Dict[str, Any]


def record_evaluation(progress: Progress, metrics: dict[str, Any], main_indicator: str) -> dict[str, Any] | None:
    """What to keep as `progress.best` once the model is saved, if it is the best. As upstream, a tie is a win."""
    score = metrics[main_indicator]
    record = progress.best.get(main_indicator, -math.inf)
    progress.evaluated_step = progress.global_step
    progress.evaluations_without_gain = 0 if score > record else progress.evaluations_without_gain + 1
    return {**metrics, "best_epoch": progress.epoch} if score >= record else None


def copy_best(resumed: Checkpoint, folder: RunFolder, prefix: Path) -> None:
    """A run that goes on in another folder takes its best model along, to `prefix`."""
    best = Checkpoint.named(resumed.run_folder, BEST)
    if best is None or Checkpoint.named(folder.path, BEST):
        return
    with folder.transaction() as staging:
        target = staging / prefix.relative_to(folder.path)
        for suffix in SUFFIXES:
            source = best.file(suffix)
            if source:
                files.copy(source, Path(f"{target}{suffix}"))
                files.copy(source, target.parent / "best_model" / f"model{suffix}")
    folder.publish()


@dataclass
class BestOnDisk:
    """The folder's best model. It may be newer than the checkpoint that was resumed, or have gone with its drive."""

    folder: RunFolder
    model: Any
    ranks: Ranks
    fingerprint: str  # of the evaluation data
    main_indicator: str
    evaluate: Callable[[], Metrics]
    _stamp: int | None = field(default=None, init=False)
    _metrics: Metrics = field(default_factory=dict, init=False)

    def score_to_beat(self, rival: Metrics) -> Metrics:
        """Its metrics on the samples that `rival` was scored on, which for `{}` are all. Empty if there is none."""
        best, stamp = self.ranks.decide(self._find)
        if best is None:
            return {}
        try:
            if stamp != self._stamp:
                self._stamp = stamp
                self._metrics = self.ranks.decide(lambda: self._recorded(best))
            if not (self._metrics and _on_same_samples(self._metrics, rival)):
                self._metrics = self._score_again(best)
        except Refusal as error:
            logger.warning("The best model so far is unusable, and the next evaluation will replace it: %s", error)
            return {}
        if rival and not _on_same_samples(self._metrics, rival):
            raise TrainingFailed("The evaluation data changed while this model was compared with the best one.")
        return self._metrics

    def _find(self) -> tuple[Checkpoint | None, int | None]:
        best = Checkpoint.named(self.folder.path, BEST)
        states = best.file(".states") if best else None
        return best, zlib.crc32(states.read_bytes()) if states else None

    def _recorded(self, best: Checkpoint) -> Metrics:
        recorded = best.read(".states").get("best_model_dict", {})
        own = best.own_state() or {}
        return recorded if own.get("evaluation_data") == self.fingerprint and self.main_indicator in recorded else {}

    def _score_again(self, best: Checkpoint) -> Metrics:
        weights, epoch = self.ranks.decide(lambda: (best.weights(), best.read(".states").get("epoch", 0)))
        require_finite(weights, best.prefix)
        current = arrays_in({key: tensor.numpy() for key, tensor in self.model.state_dict().items()})
        assign_all(self.model, weights, best.prefix, "")
        try:
            metrics = {**self.evaluate(), "best_epoch": self._metrics.get("best_epoch", epoch)}
        finally:
            assign(self.model, current)
        name = self.main_indicator
        logger.info("Scored %s again on this run's evaluation data: %s %.4f", best.prefix, name, metrics[name])
        return metrics


def _on_same_samples(first: Metrics, second: Metrics) -> bool:
    return all(first.get(key) == second.get(key) for key in ("unscored", "unscored_checksum"))
