"""Counts skipped work, and decides when it is too much to go on."""

from __future__ import annotations

import logging

from ..errors import Diverged, TrainingFailed
from ..parts import Parts
from ..state import Progress
from .update import Update

logger = logging.getLogger("ppocr")

LONGEST_STREAK = 10
LONGEST_OPENING_STREAK = 3  # errors from the first batch on are the config's, not a sample's
FAILED_BATCHES_ALLOWED = 20
FAILED_SHARE_ALLOWED = 0.05

FAILED_BATCHES = "batches that raised an error or had no usable sample"


def record(update: Update, progress: Progress, parts: Parts) -> None:
    progress.skipped[FAILED_BATCHES] += int(update.verdict.failed_batches)
    progress.skipped["updates with a non-finite loss or gradient"] += update.is_non_finite
    progress.skipped["updates that overflowed while the loss scale adjusted (routine)"] += update.is_overflow
    progress.applied_updates += update.is_applied
    if not update.is_overflow:
        progress.skip_streak = 0 if update.is_applied else progress.skip_streak + 1

    scale, streak = parts.precision.scale, progress.skip_streak
    if scale.has_collapsed:
        raise Diverged(f"the loss scale has collapsed to {scale.value:.3g} by step {progress.global_step}")
    if update.is_non_finite and streak >= LONGEST_STREAK:
        raise Diverged(f"the last {streak} updates, up to step {progress.global_step}, were not finite")
    if not update.verdict.failed_batches:
        return
    failed, seen = progress.skipped[FAILED_BATCHES], progress.global_step * parts.epoch.batches_per_update
    is_streak = streak >= (LONGEST_STREAK if progress.applied_updates else LONGEST_OPENING_STREAK)
    if is_streak or failed > max(FAILED_BATCHES_ALLOWED, FAILED_SHARE_ALLOWED * seen):
        raise TrainingFailed(
            f"Too many batches have failed: {failed} by step {progress.global_step}. The last one: "
            f"{update.error or 'none of its samples could be loaded'}. If they all fail, the transforms do not give "
            "the model what it takes: compare keep_keys and image_shape with the recipe's. train.log has the traceback."
        )
