"""Tells a run that learnt nothing from one that did, and names the likeliest cause that the run has evidence for."""

from __future__ import annotations

import logging
from pathlib import Path

from ..config import Config
from ..config.advice import as_overrides
from ..data.loading.batches import BatchSource
from ..data.loading.loader import Loader
from ..options import Options
from ..runtime import logs
from ..state import Progress
from .history import records_in

logger = logging.getLogger("ppocr")

NEXT_TO_NOTHING = 0.01
FEW_UPDATES = 1000  # from scratch, a model can sit at 0 for this long and still be on its way
USUAL_RATE = 0.001
SANE_RATES = (1e-6, 0.05)
LOSS_KEPT = 0.9  # a loss that keeps this share of its first value has not fallen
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
            "The model has learnt nothing: its best %s is %.4f%s. The likeliest cause: %s",
            indicator,
            score,
            ", which always giving the commonest class would match" if guess else "",
            _likeliest_cause(config, options, progress, indicator),
        )


def _likeliest_cause(config: Config, options: Options, progress: Progress, indicator: str) -> str:
    logged = [record for record in records_in(Path(options.checkpoint.save_model_dir)) if record["phase"] == "train"]
    losses = [record["loss"] for record in logged if record.get("loss") is not None]
    start = f"went from {losses[0]:.3g} to" if len(losses) > 1 else "ended at"
    trend = f"the loss {start} {losses[-1]:.3g}" if losses else "no loss was logged"
    schedule = config["Optimizer"].get("lr") or {}
    rate = USUAL_RATE if schedule.get("learning_rate") is None else schedule["learning_rate"]
    updates = progress.applied_updates
    usual_rate = as_overrides({"Optimizer.lr.learning_rate": USUAL_RATE})
    in_training = (logged[-1].get(indicator) if logged else None) or 0

    if rate < SANE_RATES[0] or (rate > SANE_RATES[1] and str(config["Optimizer"].get("name")).startswith("Adam")):
        fault = "low" if rate < SANE_RATES[0] else "high"
        return f"Optimizer.lr.learning_rate is {rate:g}, which is too {fault}: {trend}. Try {usual_rate}"
    if logs.hindrances():
        return "\n".join(logs.hindrances()[:NAMED_WARNINGS])
    if 2 * updates < progress.global_step:
        return f"only {updates:,} of the {progress.global_step:,} updates were applied. The warnings above say why."
    if in_training >= 0.5:
        return (
            f"{indicator} reached {in_training:.2f} on training batches, so the model has learnt those by heart, or "
            "evaluation differs from training. check_data shows the two as the model sees them."
        )
    if updates < FEW_UPDATES:
        advice = (
            ""
            if options.pretrained.pretrained_model
            else "Start from a published model (Global.pretrained_model), or train"
        )
        longer = as_overrides({"Global.epoch_num": options.schedule.epoch_num * 10})
        limit = " and a higher Global.max_steps" if options.schedule.max_steps else ""
        return (
            f"{updates:,} updates are too few{' from scratch' * bool(advice)}; {trend}. "
            f"{advice or 'Train'} for longer, with {longer}{limit}"
        )
    if len(losses) > 1 and losses[-1] > LOSS_KEPT * losses[0]:
        return (
            f"the loss did not fall in {updates:,} updates ({trend}). Either the labels are not those of their images, "
            f"which check_data shows side by side, or the learning rate of {rate:g} does not suit the model."
        )
    return (
        f"{trend}, so the model is learning, but not what evaluation asks for. "
        "check_data shows the training and the evaluation samples as the model sees them."
    )
