"""A run's first and last lines."""

from __future__ import annotations

import logging
from collections import Counter
from pathlib import Path
from typing import Mapping

import paddle

from ..causes import Cause
from ..compat.families import family_of
from ..config import Config
from ..config.advice import as_overrides
from ..data.loading.batches import BatchSource
from ..runtime.ranks import Ranks
from ..state import Progress
from ..step.schedule import Schedule

logger = logging.getLogger("ppocr")


def fields(metrics: Mapping[str, object]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in metrics.items())


def counts(counter: Mapping[Cause, int]) -> str:
    return "; ".join(f"{what}: {count:,}" for what, count in Counter(counter).most_common() if count)


def log_plan(
    config: Config, schedule: Schedule, progress: Progress, data: BatchSource, ranks: Ranks, is_evaluated: bool
) -> None:
    options = schedule.options
    sizes = data.batch_sizes(1)
    total_steps = schedule.last_step(progress)
    evaluations = schedule.evaluation_count(progress) if is_evaluated else 0
    size = max(sizes)
    logger.info("train with paddle %s and device %s", paddle.__version__, paddle.get_device())
    logger.info(
        "Effective batch: %s%d (%d per device x %d accumulated x %d device(s))",
        "up to " * (len(set(sizes[:-1])) > 1),
        size * schedule.batches_per_update,
        size,
        options.grad_accum_steps,
        ranks.count,
    )
    logger.info(
        "%s samples an epoch in %s updates; %s updates and %s evaluation(s) in all",
        *(f"{number:,}" for number in (sum(sizes), schedule.updates_per_epoch, total_steps, evaluations)),
    )
    if len(sizes) > schedule.batches_per_epoch:
        left = len(sizes) - schedule.batches_per_epoch
        logger.warning("Global.use_sync_bn needs a batch on every GPU, so each epoch leaves out its last %d.", left)
    learning_rate = config["Optimizer"].get("lr") or {}
    warm_up = round((learning_rate.get("warmup_epoch") or 0) * schedule.updates_per_epoch)
    if warm_up >= total_steps:
        logger.warning(
            "The warm-up lasts %d updates and the run only %d, so it never trains at the full learning rate. "
            "Train for longer, or use %s",
            warm_up,
            total_steps,
            as_overrides({"Optimizer.lr.warmup_epoch": round(total_steps / schedule.updates_per_epoch / 10, 2)}),
        )
    if options.cal_metric_during_train and family_of(config).training_feed is None:
        logger.warning("Global.cal_metric_during_train is ignored: this model is scored in evaluation only.")
    if options.eval_batch_epoch and isinstance(options.eval_batch_step, int):
        remedy = as_overrides({"Global.eval_batch_step": [0, options.eval_batch_step]})
        logger.warning("Global.eval_batch_epoch is ignored unless Global.eval_batch_step is a list. Use %s", remedy)


def log_outcome(
    progress: Progress,
    main_indicator: str,
    best: Path | None,
    latest: Path | None,
    train_data: BatchSource,
    eval_data: BatchSource | None,
    is_compared: bool,
) -> None:
    if progress.best:
        logger.info("best metric, %s", fields(progress.best))
    before = progress.pretrained_score
    after = progress.best.get(main_indicator)
    if is_compared and before is not None and after is not None:
        _compare_with_pretrained(main_indicator, before, after)
    for title, prefix in (("Best model", best), ("Latest checkpoint", latest)):
        if prefix:
            logger.info("%s: %s.pdparams", title, prefix)
    notes = {"Skipped in training": progress.skipped, "Training data": train_data.left_out}
    if eval_data:
        notes["Evaluation data"] = eval_data.left_out
    for title, counter in notes.items():
        if counts(counter):
            logger.info("%s: %s", title, counts(counter))
    if not any(map(counts, notes.values())):
        logger.info("Nothing was skipped.")


def _compare_with_pretrained(name: str, before: float, after: float) -> None:
    if after < before:
        logger.warning(
            "Training made the model worse: the pretrained weights scored %s %.4f, and the best since then %.4f. "
            "Try -o Global.fine_tune=true or more data; or a lower learning rate, Global.freeze_bn or freeze_layers.",
            name,
            before,
            after,
        )
    else:
        logger.info("%s went from %.4f with the pretrained weights to %.4f.", name, before, after)
