"""Counts skipped work, and decides when it is too much to go on."""

from __future__ import annotations

from ..causes import Cause
from ..errors import Diverged, Refusal, TrainingFailed
from ..state import Progress
from .precision import LossScale
from .update import Update

LONGEST_STREAK = 10
LONGEST_OPENING_STREAK = 3  # errors from the first batch on are the config's, not a sample's
FAILED_BATCHES_ALLOWED = 20
FAILED_SHARE_ALLOWED = 0.05


def record(update: Update, progress: Progress, scale: LossScale, batches_per_update: int) -> None:
    progress.skipped[Cause.FAILED_BATCH] += int(update.totals.failed_batches)
    progress.skipped[Cause.NON_FINITE_UPDATE] += update.is_non_finite
    progress.skipped[Cause.OVERFLOWED_UPDATE] += update.is_overflow
    progress.applied_updates += update.is_applied
    if not update.is_overflow:
        progress.skip_streak = 0 if update.is_applied else progress.skip_streak + 1

    streak = progress.skip_streak
    if scale.has_collapsed:
        raise Diverged(f"the loss scale has collapsed to {scale.value:.3g} by step {progress.global_step}")
    if update.is_non_finite and streak >= LONGEST_STREAK:
        raise Diverged(f"the last {streak} updates, up to step {progress.global_step}, were not finite")
    if not update.totals.failed_batches:
        return
    failed, seen = progress.skipped[Cause.FAILED_BATCH], progress.global_step * batches_per_update
    if not progress.applied_updates and streak >= LONGEST_OPENING_STREAK:
        raise no_first_step(update.error)
    if streak >= LONGEST_STREAK or failed > max(FAILED_BATCHES_ALLOWED, FAILED_SHARE_ALLOWED * seen):
        raise TrainingFailed(
            f"Too many batches have failed: {failed} by step {progress.global_step}. The last one: "
            f"{update.error or 'none of its samples could be loaded'}. train.log has the traceback."
        )


def no_first_step(error: str) -> Refusal:
    """The trial batch has been through the model and the loss, so what is left is the gradient and its use."""
    if not error:
        return Refusal("No training step succeeded, since no sample of Train.dataset could be loaded for one.")
    return Refusal(
        f"No training step succeeded: each failed with {error.rstrip('.')}. Check the Loss and Optimizer sections, and "
        "Global.freeze_layers. In training, train.log has the traceback."
    )
