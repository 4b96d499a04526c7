"""On a resume, establishes the score that a model must reach to replace the best one on disk."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Callable

from ..compat.paddle_files import arrays_in, require_finite
from ..errors import Refusal
from ..parts import Parts
from ..runtime import files
from .assigning import assign, assign_all
from .folder import BEST, RunFolder
from .stored import Checkpoint

logger = logging.getLogger("ppocr")


def bring_best(origin: Checkpoint, folder: RunFolder, prefix: Path) -> None:
    """A run that goes on in another folder takes its best model along, to `prefix`."""
    best = Checkpoint.named(origin.run_folder, BEST)
    if best is None or Checkpoint.named(folder.path, BEST):
        return
    with folder.transaction() as staging:
        target = staging / prefix.relative_to(folder.path)
        for suffix in (".pdparams", ".pdopt", ".pdema", ".states"):
            source = best.file(suffix)
            if source:
                files.copy(source, Path(f"{target}{suffix}"))
                files.copy(source, target.parent / "best_model" / f"model{suffix}")


def metrics_of_best(parts: Parts, folder: RunFolder, evaluate: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The folder's best model may be newer than the checkpoint that was resumed, so it speaks for itself."""
    best = parts.ranks.decide(lambda: Checkpoint.named(folder.path, BEST))
    if best is None or parts.evaluation is None:
        return {}
    current = arrays_in({key: tensor.numpy() for key, tensor in parts.model.state_dict().items()})
    try:
        states, own = parts.ranks.decide(lambda: (best.read(".states"), best.own_state()))
        recorded = states.get("best_model_dict", {})
        if own and own["evaluation_data"] == parts.evaluation.fingerprint and parts.metric.main_indicator in recorded:
            return recorded
        weights = parts.ranks.decide(best.weights)
        require_finite(weights, best.prefix)
        assign_all(parts.model, weights, best.prefix, "")
    except Refusal as error:
        logger.warning("The best model so far is unusable, and the next evaluation will replace it: %s", error)
        return {}
    try:
        metrics = {**evaluate(), "best_epoch": states.get("epoch", 0)}
    finally:
        assign(parts.model, current)
    name = parts.metric.main_indicator
    logger.info("Scored %s again on this run's evaluation data: %s %.4f", best.prefix, name, metrics[name])
    return metrics
