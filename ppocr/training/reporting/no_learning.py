"""Tells a run that learnt nothing from one that did, and repeats what is known to have hindered it."""

from __future__ import annotations

import logging

from ..config import Config
from ..config.advice import as_overrides
from ..data.loading.batches import BatchSource
from ..data.loading.loader import Loader
from ..options import Options
from ..runtime import logs
from ..state import Progress

logger = logging.getLogger("ppocr")

NEXT_TO_NOTHING = 0.01
FEW_UPDATES = 1000  # from scratch, a model can sit at 0 for this long and still be on its way
USUAL_RATE = 0.001
LOWEST_RATE = 1e-6
HIGHEST_ADAM_RATE = 0.05
NAMED_WARNINGS = 2


def warn_if_nothing_was_learnt(
    config: Config, options: Options, progress: Progress, indicator: str, eval_data: BatchSource | None
) -> None:
    score = progress.best.get(indicator)
    if score is None:
        return
    classes = eval_data.audit.classes if isinstance(eval_data, Loader) else None
    guess = max(classes.values()) / sum(classes.values()) if classes and len(classes) > 1 else 0
    if 0 <= score <= max(NEXT_TO_NOTHING, guess):
        logger.warning(
            "The model has learnt nothing: its best %s is %.4f%s. %s",
            indicator,
            score,
            ", which always giving the commonest class would match" if guess else "",
            _cause(config, options, progress.applied_updates),
        )


def _cause(config: Config, options: Options, updates: int) -> str:
    rate = (config["Optimizer"].get("lr") or {}).get("learning_rate")
    is_adam = str(config["Optimizer"].get("name")).startswith("Adam")
    if rate is not None and (rate < LOWEST_RATE or (is_adam and rate > HIGHEST_ADAM_RATE)):
        remedy = as_overrides({"Optimizer.lr.learning_rate": USUAL_RATE})
        fault = "low" if rate < LOWEST_RATE else "high"
        return f"Optimizer.lr.learning_rate is {rate:g}, which is too {fault}. Try {remedy}"
    if logs.hindrances():
        return "\n".join(logs.hindrances()[:NAMED_WARNINGS])
    if updates < FEW_UPDATES and not options.pretrained.pretrained_model:
        return (
            f"{updates:,} updates are too few from scratch. Start from a published model (Global.pretrained_model), "
            "or raise Global.epoch_num."
        )
    return "Run check_data, which shows the samples and their labels as the model sees them."
