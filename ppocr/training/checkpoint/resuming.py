"""Chooses the checkpoint to continue from, and puts the run back where it was."""

from __future__ import annotations

import bisect
import itertools
import logging
import math
import zlib
from pathlib import Path
from typing import Any

from ..compat import optimizer_state
from ..compat.families import is_language_model
from ..compat.paddle_files import NAME_TABLE, arrays_in, read_file, require_finite
from ..config import Config
from ..data.labels.dictionary import read_dictionary
from ..data.loading.batches import BatchSource
from ..errors import Refusal
from ..options import Options
from ..runtime.status import Launch
from ..state import LATEST, Progress
from ..step.schedule import Schedule
from ..step.update import Updater
from .assigning import assign_all
from .folder import RunFolder
from .saving import saved_dictionary
from .stored import Checkpoint

logger = logging.getLogger("ppocr")


def choose_checkpoint(config: Config, options: Options, launch: Launch) -> Checkpoint | None:
    """The first of: this launch's own after a crash, the folder's newest under `auto_resume`, and the one named."""
    folder = RunFolder(Path(options.checkpoint.save_model_dir))
    latest = Checkpoint.named(folder.path, LATEST) if launch.restarts else None
    if latest and (latest.own_state() or {}).get("launch") == launch.id:
        return latest
    newest = Checkpoint.newest_in(folder) if options.checkpoint.auto_resume and folder.path.is_dir() else None
    if newest:
        return newest
    if options.checkpoint.checkpoints:
        return Checkpoint.at(options.checkpoint.checkpoints, "Global.checkpoints")
    language_model = is_language_model(config) and (config["Architecture"].get("Backbone") or {}).get("checkpoints")
    return Checkpoint(Path(language_model)) if language_model else None


def position_of(progress: Progress, schedule: Schedule, data: BatchSource) -> dict[str, Any]:
    """The place in the data, in terms that still mean something if the batch size changes."""
    sizes = list(map(int, data.batch_sizes(progress.epoch)))
    return {
        "samples": sum(sizes[: len(schedule.batches_of(0, progress.update))]),
        "epoch_is_done": schedule.is_epoch_done(progress),
        "batching": zlib.crc32(repr((sizes, schedule.batches_per_update)).encode()),
        "data": data.fingerprint,
        "seed": schedule.seed,
    }


def restore(
    checkpoint: Checkpoint, options: Options, updater: Updater, schedule: Schedule, data: BatchSource
) -> Progress:
    state = checkpoint.own_state()
    _restore_tensors(checkpoint, updater, state["has_average"] if state else updater.average is not None)
    _require_same_dictionary(checkpoint, options)
    progress = _own_progress(state, schedule, data) if state else _upstream_progress(checkpoint, schedule)
    updater.schedulers.advance_to(schedule, progress)
    rate = updater.optimizer.get_lr()
    epoch_num = schedule.options.epoch_num
    logger.info(
        "resume from %s: step %d, %d of %d updates into epoch %d, learning rate %.6g",
        *(checkpoint.prefix, progress.global_step, progress.update, schedule.updates_per_epoch, progress.epoch, rate),
    )
    if state:
        updater.restore(state)
        if state["epoch_num"] != epoch_num:
            logger.info("epoch_num was %d and is now %d.", state["epoch_num"], epoch_num)
        if not math.isclose(state["learning_rate"], rate, rel_tol=1e-9):
            logger.info(
                "The schedule follows the config as it is now: the learning rate was %.6g and is now %.6g.",
                *(state["learning_rate"], rate),
            )
    return progress


def _restore_tensors(checkpoint: Checkpoint, updater: Updater, has_average: bool) -> None:
    content = checkpoint.read(".pdparams")
    average = checkpoint.read(".pdema") if has_average else {}
    if content:  # upstream keeps a language model's weights in a folder, which its backbone has read
        weights = arrays_in(average.get("train_state", content))
        require_finite(weights, checkpoint.prefix)
        remedy = "To fine-tune from it instead of resuming, give it as Global.pretrained_model."
        assign_all(updater.model, weights, checkpoint.prefix, remedy)
    if updater.average and not updater.average.restore(average):
        logger.warning("%s has no moving average for this model, so that starts afresh.", checkpoint.prefix)
    saved = checkpoint.read(".pdopt")
    missing = optimizer_state.restore(updater.optimizer, updater.model, saved, content.get(NAME_TABLE, {}))
    if missing:
        logger.warning("%s has no optimizer state for %d parameters, which start afresh.", checkpoint.prefix, missing)


def _require_same_dictionary(checkpoint: Checkpoint, options: Options) -> None:
    """Weights fit any dictionary of their size, and then read wrong characters."""
    saved = checkpoint.dictionary()
    if not (saved and saved_dictionary(options)):
        return
    pairs = itertools.zip_longest(read_dictionary(saved), read_dictionary(str(options.text.character_dict_path)))
    for line, (then, now) in enumerate(pairs, 1):
        if then != now:
            raise Refusal(
                f"{checkpoint.prefix} was trained with the dictionary {saved}, whose entry {line} is {then!r}. In "
                f"{options.text.character_dict_path} it is {now!r}. "
                f"To resume, add -o Global.character_dict_path={saved}. "
                f"To change the dictionary, start a new run with Global.pretrained_model={checkpoint.prefix}."
            )


def _upstream_progress(checkpoint: Checkpoint, schedule: Schedule) -> Progress:
    in_folder = checkpoint.prefix / "metric.states"
    states = read_file(in_folder) if in_folder.is_file() else checkpoint.read(".states")
    if "epoch" not in states:
        logger.warning("%s has no .states file, so training starts at epoch 1.", checkpoint.prefix)
        return Progress()
    epoch = int(states["epoch"])
    logger.info("This checkpoint is upstream's and holds no position, so training goes on with epoch %d.", epoch + 1)
    return schedule.progress_after(epoch)


def _own_progress(state: dict[str, Any], schedule: Schedule, data: BatchSource) -> Progress:
    progress = Progress.from_state(state["progress"])
    then = state["position"]
    now = position_of(progress, schedule, data)
    changes = {"data": "The training data", "seed": "Global.seed", "batching": "The batch size"}
    changed = next((key for key in changes if then[key] != now[key]), None)
    if changed is None:
        return progress
    if then["epoch_is_done"]:
        progress.update = schedule.updates_per_epoch
        effect = f"Epoch {progress.epoch} was complete, so nothing is repeated or lost"
    elif changed == "batching":
        ends = list(itertools.accumulate(data.batch_sizes(progress.epoch)))
        progress.update = bisect.bisect_right(ends, then["samples"]) // schedule.batches_per_update
        repeated = then["samples"] - position_of(progress, schedule, data)["samples"]
        effect = f"Epoch {progress.epoch} goes on after its first {then['samples']} samples, {repeated} of them again"
    else:
        progress.update = 0
        effect = f"The order of samples is a new one, so epoch {progress.epoch} starts again"
    logger.warning("%s has changed since this checkpoint. %s.", changes[changed], effect)
    return progress
