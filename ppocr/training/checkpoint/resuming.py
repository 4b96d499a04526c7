"""Finds the checkpoint to continue from, and puts the run back where it was."""

from __future__ import annotations

import bisect
import itertools
import logging
import math
from collections import Counter
from pathlib import Path
from typing import Any

from ..compat import optimizer_state
from ..compat.families import is_language_model
from ..compat.host import Config
from ..compat.paddle_files import NAME_TABLE, arrays_in, read_file, require_finite
from ..options import Options
from ..parts import Parts
from ..runtime.status import Launch
from ..state import Progress
from .assigning import assign_all
from .folder import LATEST, RunFolder
from .saving import position_of
from .stored import Checkpoint

logger = logging.getLogger("ppocr")


def choose(config: Config, options: Options, folder: RunFolder, launch: Launch) -> Checkpoint | None:
    latest = Checkpoint.named(folder.path, LATEST) if launch.restarts else None
    if latest and (latest.own_state() or {}).get("launch") == launch.id:
        return latest
    newest = Checkpoint.newest_in(folder) if options.auto_resume else None
    if newest:
        return newest
    if options.checkpoints:
        return Checkpoint.at(options.checkpoints, "Global.checkpoints")
    language_model = is_language_model(config) and (config["Architecture"].get("Backbone") or {}).get("checkpoints")
    return Checkpoint(Path(language_model)) if language_model else None


def restore(parts: Parts, checkpoint: Checkpoint) -> Progress:
    state = checkpoint.own_state()
    _restore_tensors(parts, checkpoint, state)
    progress = _own_progress(parts, state) if state else _upstream_progress(parts, checkpoint)
    parts.schedules.advance_to((progress.epoch - 1) * parts.epoch.updates + progress.update, parts.epoch.updates)
    logger.info(
        "resume from %s: step %d, %d of %d updates into epoch %d, learning rate %.6g",
        checkpoint.prefix,
        progress.global_step,
        progress.update,
        parts.epoch.updates,
        progress.epoch,
        parts.optimizer.get_lr(),
    )
    if state:
        _restore_scale(parts, state["loss_scale"])
        if state["epoch_num"] != parts.options.epoch_num:
            logger.info("epoch_num was %d and is now %d.", state["epoch_num"], parts.options.epoch_num)
        if not math.isclose(state["learning_rate"], parts.optimizer.get_lr(), rel_tol=1e-9):
            logger.info(
                "The schedule follows the config as it is now: the learning rate was %.6g and is now %.6g.",
                state["learning_rate"],
                parts.optimizer.get_lr(),
            )
    return progress


def _restore_tensors(parts: Parts, checkpoint: Checkpoint, state: dict[str, Any] | None) -> None:
    content = checkpoint.read(".pdparams")
    has_average = state["has_average"] if state else parts.average is not None
    average = checkpoint.read(".pdema") if has_average else {}
    if content:  # upstream keeps a language model's weights in a folder, which its backbone has read
        weights = arrays_in(average.get("train_state", content))
        require_finite(weights, checkpoint.prefix)
        remedy = "To fine-tune from it instead of resuming, give it as Global.pretrained_model."
        assign_all(parts.model, weights, checkpoint.prefix, remedy)
    if parts.average and not parts.average.restore(average):
        logger.warning("%s has no moving average for this model, so that starts afresh.", checkpoint.prefix)
    saved = checkpoint.read(".pdopt")
    missing = optimizer_state.restore(parts.optimizer, parts.model, saved, content.get(NAME_TABLE, {}))
    if missing:
        logger.warning("%s has no optimizer state for %d parameters, which start afresh.", checkpoint.prefix, missing)


def _restore_scale(parts: Parts, saved: dict[str, Any]) -> None:
    scale = parts.precision.scale
    if scale.is_dynamic and saved["is_dynamic"]:
        scale.value, scale.good_updates = saved["value"], saved["good_updates"]


def _upstream_progress(parts: Parts, checkpoint: Checkpoint) -> Progress:
    in_folder = checkpoint.prefix / "metric.states"
    states = read_file(in_folder) if in_folder.is_file() else checkpoint.read(".states")
    if "epoch" not in states:
        logger.warning("%s has no .states file, so training starts at epoch 1.", checkpoint.prefix)
        return Progress()
    epoch = int(states["epoch"])
    logger.info("This checkpoint is upstream's and holds no position, so training goes on with epoch %d.", epoch + 1)
    return after_epoch(parts, epoch)


def after_epoch(parts: Parts, epoch: int) -> Progress:
    # Upstream's own count of steps starts again at each of its resumes.
    steps = epoch * parts.epoch.updates
    return Progress(epoch, parts.epoch.updates, steps, applied_updates=steps) if epoch else Progress()


def _own_progress(parts: Parts, state: dict[str, Any]) -> Progress:
    progress = Progress(**{**state["progress"], "skipped": Counter(state["progress"]["skipped"]), "skip_streak": 0})
    then, now = state["position"], position_of(parts, progress)
    changes = {"data": "The training data", "seed": "Global.seed", "batching": "The batch size"}
    changed = next((key for key in changes if then[key] != now[key]), None)
    if changed is None:
        return progress
    if then["epoch_is_done"]:
        progress.update = parts.epoch.updates
        effect = f"Epoch {progress.epoch} was complete, so nothing is repeated or lost"
    elif changed == "batching":
        ends = list(itertools.accumulate(parts.train.batch_sizes(progress.epoch)))
        progress.update = bisect.bisect_right(ends, then["samples"]) // parts.epoch.batches_per_update
        repeated = then["samples"] - position_of(parts, progress)["samples"]
        effect = f"Epoch {progress.epoch} goes on after its first {then['samples']} samples, {repeated} of them again"
    else:
        progress.update = 0
        effect = f"The order of samples is a new one, so epoch {progress.epoch} starts again"
    logger.warning("%s has changed since this checkpoint. %s.", changes[changed], effect)
    return progress
