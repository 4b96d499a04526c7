"""A run's first and last lines."""

from __future__ import annotations

import logging
from collections import Counter
from pathlib import Path
from typing import Mapping

import paddle

from ..parts import Parts
from ..state import Progress

logger = logging.getLogger("ppocr")


def fields(metrics: Mapping[str, object]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in metrics.items())


def counts(counter: Mapping[str, int]) -> str:
    return "; ".join(f"{what}: {count:,}" for what, count in Counter(counter).most_common() if count)


def open_run(parts: Parts, total_steps: int, evaluations: int) -> None:
    options, sizes = parts.options, parts.train.batch_sizes(1)
    size = max(sizes)
    logger.info("train with paddle %s and device %s", paddle.__version__, paddle.get_device())
    logger.info(
        "Effective batch: %s%d (%d per card x %d accumulated x %d card(s))",
        "up to " * (len(set(sizes[:-1])) > 1),
        size * parts.epoch.batches_per_update,
        size,
        options.grad_accum_steps,
        parts.ranks.count,
    )
    logger.info(
        "%s samples an epoch in %s updates; %s updates and %s evaluation(s) in all",
        *(f"{number:,}" for number in (sum(sizes), parts.epoch.updates, total_steps, evaluations)),
    )
    if len(sizes) > parts.epoch.batches:
        left = len(sizes) - parts.epoch.batches
        logger.warning("Global.use_sync_bn needs a batch on every card, so each epoch leaves out its last %d.", left)
    schedule = parts.config["Optimizer"].get("lr") or {}
    warm_up = round((schedule.get("warmup_epoch") or 0) * parts.epoch.updates)
    if warm_up >= total_steps:
        logger.warning(
            "The warm-up lasts %d updates and the run only %d, so it never trains at the full learning rate. "
            "Lower Optimizer.lr.warmup_epoch, or train for longer.",
            warm_up,
            total_steps,
        )
    if options.cal_metric_during_train and parts.family.training_feed is None:
        logger.warning("Global.cal_metric_during_train is ignored: this model is scored in evaluation only.")
    if options.eval_batch_epoch and isinstance(options.eval_batch_step, int):
        logger.warning("Global.eval_batch_epoch is ignored unless Global.eval_batch_step is a list, such as [0, 2000].")


def close_run(parts: Parts, progress: Progress, best: Path | None, latest: Path | None) -> None:
    if progress.best:
        logger.info("best metric, %s", fields(progress.best))
    _compare_with_pretrained(parts.metric.main_indicator, progress)
    for title, prefix in (("Best model", best), ("Latest checkpoint", latest)):
        if prefix:
            logger.info("%s: %s.pdparams", title, prefix)
    notes = {"Skipped in training": progress.skipped, "Training data": parts.train.left_out}
    if parts.evaluation:
        notes["Evaluation data"] = parts.evaluation.left_out
    for title, counter in notes.items():
        if counts(counter):
            logger.info("%s: %s", title, counts(counter))
    if not any(map(counts, notes.values())):
        logger.info("Nothing was skipped.")


def _compare_with_pretrained(name: str, progress: Progress) -> None:
    before, after = progress.pretrained_score, progress.best.get(name)
    if before is None or after is None:
        return
    if after < before:
        logger.warning(
            "Training made the model worse: the pretrained weights scored %s %.4f, and the best since then %.4f. "
            "Try a lower learning rate, Global.freeze_bn, Global.freeze_layers or more data.",
            name,
            before,
            after,
        )
    else:
        logger.info("%s went from %.4f with the pretrained weights to %.4f.", name, before, after)
