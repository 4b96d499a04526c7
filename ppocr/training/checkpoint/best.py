"""Chooses the model that is kept as `best_accuracy`."""

from __future__ import annotations

import logging
import math
from pathlib import Path
from typing import Any, Callable

from ..compat.paddle_files import arrays_in, require_finite
from ..data.loading.batches import BatchSource
from ..errors import Refusal
from ..runtime import files
from ..runtime.ranks import Ranks
from ..state import BEST, Progress
from .assigning import assign, assign_all
from .folder import RunFolder
from .stored import SUFFIXES, Checkpoint

logger = logging.getLogger("ppocr")


def record_evaluation(progress: Progress, metrics: dict[str, Any], main_indicator: str) -> dict[str, Any] | None:
    """What to keep as `progress.best` once the model is saved, if it is the best. As upstream, a tie is a win."""
    score, record = metrics[main_indicator], progress.best.get(main_indicator, -math.inf)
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


def score_to_beat(
    folder: RunFolder,
    model: Any,
    ranks: Ranks,
    eval_data: BatchSource,
    main_indicator: str,
    evaluate: Callable[[], dict[str, Any]],
) -> dict[str, Any]:
    """The metrics of the folder's best model, which may be newer than the checkpoint that was resumed."""
    best = ranks.decide(lambda: Checkpoint.named(folder.path, BEST))
    if best is None:
        return {}
    current = arrays_in({key: tensor.numpy() for key, tensor in model.state_dict().items()})
    try:
        states, own = ranks.decide(lambda: (best.read(".states"), best.own_state()))
        recorded = states.get("best_model_dict", {})
        if own and own.get("evaluation_data") == eval_data.fingerprint and main_indicator in recorded:
            return recorded
        weights = ranks.decide(best.weights)
        require_finite(weights, best.prefix)
        assign_all(model, weights, best.prefix, "")
    except Refusal as error:
        logger.warning("The best model so far is unusable, and the next evaluation will replace it: %s", error)
        return {}
    try:
        metrics = {**evaluate(), "best_epoch": states.get("epoch", 0)}
    finally:
        assign(model, current)
    score = metrics[main_indicator]
    logger.info("Scored %s again on this run's evaluation data: %s %.4f", best.prefix, main_indicator, score)
    return metrics
