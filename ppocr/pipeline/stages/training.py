"""Writes the config of a training, and runs the trainer on it."""

from __future__ import annotations

import functools
import itertools
import json
import logging
import math
from pathlib import Path
from typing import Any

from ppocr.training.checkpoint.folder import RunFolder
from ppocr.training.checkpoint.stored import Checkpoint
from ppocr.training.config.reader import load_config
from ppocr.training.fine_tuning.defaults import DETECTION
from ppocr.training.runtime import files

from .. import child, configs, datasets
from ..detector_settings import sized_for
from ..models import KINDS
from ..steps import digest, digest_of_files
from .stage import CHECKPOINTS, START_SECONDS, Job, Stage, text_count

logger = logging.getLogger("ppocr")

BEGUN = "begun_with.json"  # in the run's folder
SET_ASIDE = "earlier_runs"
# A detector that errs on so few boxes has too little to gain. Three errors are added for those that a sample hides.
LEAST_BOX_ERRORS = 0.04
# For the plan, on one core.
TRAINED_MEGAPIXEL_SECONDS = 4.3
CROP_MEGAPIXELS = 0.14
SECONDS_FOR_300_LINES = 90
# These say where and how fast a run goes, and not what it learns.
_INCIDENTAL = (
    *("save_model_dir", "data_dir", "label_file_list", "pretrained_model", "character_dict_path"),
    *("pretrained_dict_path", "use_gpu", "num_workers", "micro_batch_size", "max_restarts", "print_batch_step"),
)


def _config(job: Job, task: str) -> Path:
    return job.out / f"{task}.yml"


def _data(job: Job, task: str) -> list[Any]:
    """What a run cannot go on with another of."""
    model = job.starting[task]
    named = [Path(item.partition("=")[2]).expanduser() for item in model.overrides if "_dict_path=" in item]
    samples = job.labels_of("train", "tune", with_texts=False) if task == "det" else job.products_of("crops")
    return [model.weights, digest_of_files(named), samples]


def _recipe(job: Job, task: str) -> Any:
    def essential(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: essential(each) for key, each in value.items() if key not in _INCIDENTAL}

    return essential(load_config(_config(job, task)))


def write_config(task: str, job: Job) -> None:
    size = sized_for(job.split.train) if task == "det" else None
    configs.write_config(_config(job, task), job.starting[task], job.data, job.out / task, job.device, size)


def train(task: str, job: Job) -> None:
    """An unfinished run goes on with new overrides. A finished one has had its schedule, so another begins."""
    folder = job.out / task
    wanted = {"data": digest(_data(job, task)), "recipe": digest(_recipe(job, task))}
    begun = json.loads((folder / BEGUN).read_bytes()) if (folder / BEGUN).is_file() else {"data": wanted["data"]}
    is_stale = begun["data"] != wanted["data"]
    if "recipe" in begun:
        is_stale = is_stale or begun["recipe"] != wanted["recipe"] or not Checkpoint.named(folder, CHECKPOINTS[task])
    if RunFolder(folder).holds_a_run() and is_stale:
        _set_aside(folder, job.out / SET_ASIDE)
    elif RunFolder(folder).holds_a_run():
        logger.info("The %s's training resumes from its last checkpoint.", KINDS[task])
    files.write_text(folder / BEGUN, json.dumps({"data": wanted["data"]}))
    logger.info("Training with %s. Its log is %s", _config(job, task), folder / "train.log")
    run_trainer(job, task, _config(job, task))
    files.write_text(folder / BEGUN, json.dumps(wanted))


def run_trainer(job: Job, task: str, config: Path) -> None:
    # The trainer takes a dictionary in the file for the recipe's, and one on the command line for the user's.
    chosen = [item for item in job.starting[task].overrides if item.startswith("Global.character_dict_path")]
    child.train(["-c", str(config), "-o", "Global.auto_resume=true", *chosen], datasets.UsersPlaces.of(job.split))


def forbid_resuming(folder: Path) -> None:
    if folder.is_dir():
        files.write_text(folder / BEGUN, json.dumps({"data": None}))


def _set_aside(folder: Path, parent: Path) -> None:
    """Its export stays, since a program may be reading with it. The marker goes last, so a kill leaves it stale."""
    places = (parent / f"{folder.name}_{number}" for number in itertools.count(1))
    place = next(place for place in places if not place.exists())
    entries = sorted(folder.iterdir(), key=lambda entry: entry.name == BEGUN)
    files.move_all([(entry, place / entry.name) for entry in entries if entry.name != "inference"])
    logger.info("%s was trained with other data or settings, and was moved to %s", folder, place)


def _is_worth_training(job: Job, task: str) -> bool:
    if task == "rec" or job.split.are_crops:
        return task == "rec"
    is_asked_for = any(item not in job.starting["rec"].overrides for item in job.starting["det"].overrides)
    if is_asked_for or "baseline" not in job.steps.done:
        return True
    return job.result_of("baseline").get("box_errors", 0) + 3 > LEAST_BOX_ERRORS * text_count(job.split.tune)


def weights_in(folder: Path, name: str) -> list[Path]:
    checkpoint = Checkpoint.named(folder, name)
    return [(checkpoint and checkpoint.file(".pdparams")) or folder / f"{name}.pdparams"]


def seconds(task: str, job: Job) -> float:
    photos = job.split.train
    if task == "rec":
        return 4 * START_SECONDS + SECONDS_FOR_300_LINES * (text_count(photos) / 300) ** 0.75
    megapixels = sum(min(math.prod(photo.size) / 1e6, CROP_MEGAPIXELS) for photo in photos)
    return 2 * START_SECONDS + TRAINED_MEGAPIXEL_SECONDS * megapixels * DETECTION.epochs(len(photos))


def _config_stage(task: str) -> Stage:
    def inputs(job: Job) -> Any:
        model = job.starting[task]
        return [job.out, model.location, model.overrides, job.device, _data(job, task)]

    return Stage(
        f"{task} config",
        "",
        functools.partial(write_config, task),
        inputs,
        editable=lambda job: [_config(job, task)],
        applies=lambda job: task == "rec" or not job.split.are_crops,
        is_light=True,
    )


def _training_stage(task: str) -> Stage:
    return Stage(
        f"{task} training",
        f"Fine-tuning the {KINDS[task]}",
        functools.partial(train, task),
        inputs=lambda job: [_data(job, task), _recipe(job, task)],
        outputs=lambda job: weights_in(job.out / task, CHECKPOINTS[task]),
        applies=lambda job: _is_worth_training(job, task),
        seconds=functools.partial(seconds, task),
        hidden=["INFO"],
        is_light=True,
    )


DETECTOR = _config_stage("det"), _training_stage("det")
RECOGNISER = _config_stage("rec"), _training_stage("rec")
