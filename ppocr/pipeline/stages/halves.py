"""Trains the chosen models again on half of the training photos, which shows whether more labels would help.

With few photos it does so on the other half too, and the models of each half read the other: cross-validation.
"""

from __future__ import annotations

import functools
import itertools
import shutil
from dataclasses import replace
from typing import Any, Sequence

from ppocr.training.checkpoint.stored import Checkpoint
from ppocr.training.config.reader import dump_config, load_config
from ppocr.training.fine_tuning import chosen as trials
from ppocr.training.runtime import files
from ppocr.training.state import LATEST

from .. import datasets, reading, scoring
from ..models import KINDS, Model, identify
from ..photos import Photo
from ..pipeline_file import Pipeline
from ..reading import OpenModels
from ..scoring import Judged
from . import training
from .stage import START_SECONDS, Job, Stage

FEW_PHOTOS = 40
COMPARED_TEXTS = 600


def are_few(job: Job) -> bool:
    return sum(map(len, job.split.parts.values())) < FEW_PHOTOS


def gains_from_labels(job: Job, models: OpenModels, pipeline: Pipeline[Model]) -> dict[str, Any]:
    """For each fine-tuned model: F1 with the one from half of the photos in its place, and with itself."""
    held_out = job.split.val + job.split.tune
    texts_before = itertools.accumulate([0, *(len(photo.texts) for photo in held_out)])
    photos = [photo for photo, count in zip(held_out, texts_before) if count < COMPARED_TEXTS]
    gains = {}
    for task, model in _models_of(job, 0).items():
        halved = replace(pipeline, models={**pipeline.models, task: model})
        half, whole = (reading.judge(models.reader(each), photos) for each in (halved, pipeline))
        gain, error = scoring.gain_in_f1(half, whole)
        gains[task] = {"f1_on_half": scoring.f1_of(half), "f1": scoring.f1_of(whole), "would_help": gain > error}
    return gains


def cross_validate(job: Job, models: OpenModels, pipeline: Pipeline[Model]) -> tuple[Judged, Judged]:
    """The training photos as the starting pair reads them, and as the other half's models do. Empty if not made."""
    before: list[Any] = []
    after: list[Any] = []
    is_made = any(_name(task, 1) in job.steps.done for task in KINDS)
    for half, photos in enumerate(job.split.halves[::-1] if is_made else ()):
        before += reading.judge(models.reader(Pipeline(job.starting)), photos)
        halved = replace(pipeline, models={**pipeline.models, **_models_of(job, half)})
        after += reading.judge(models.reader(halved), photos)
    return before, after


def _name(task: str, half: int) -> str:
    return f"{task}_half_{half + 1}"


def _models_of(job: Job, half: int) -> dict[str, Model]:
    return {
        task: identify(task, str(job.data / _name(task, half) / LATEST), recipe=job.out / f"{task}.yml")
        for task in ("det", "rec")
        if _name(task, half) in job.steps.done
    }


def _labels(job: Job, task: str, photos: Sequence[Photo]) -> str:
    if task == "det":
        return datasets.photo_list(photos)
    wanted = {photo.digest for photo in photos}
    cut_from = [digest for digest, texts in job.result_of("crops") for _ in range(texts)]
    lines = (job.data / "rec_train.txt").read_text(encoding="utf-8").split("\n")
    return "".join(f"{line}\n" for line, digest in zip(lines, cut_from) if digest in wanted)


def _train(task: str, half: int, job: Job) -> None:
    """With the whole run's settings and epochs, and no evaluation."""
    folder = job.data / _name(task, half)
    shutil.rmtree(folder, ignore_errors=True)
    files.write_text(folder.with_suffix(".txt"), _labels(job, task, job.split.halves[half]))
    config = load_config(job.out / f"{task}.yml")
    trials.take_from(Checkpoint.at(str(job.out / task / LATEST), "--out"), config, ())
    config["Global"].update(save_model_dir=str(folder), save_epoch_step=config["Global"]["epoch_num"] + 1)
    config["Train"]["dataset"]["label_file_list"] = [str(folder.with_suffix(".txt"))]
    config.pop("Eval", None)
    files.write_text(folder.with_suffix(".yml"), dump_config(config))
    training.run_trainer(job, task, folder.with_suffix(".yml"))


def _stage(task: str, half: int) -> Stage:
    def applies(job: Job) -> bool:
        # The crops of a folder from before there were rounds cannot be traced to their photos.
        is_traceable = "crops" not in job.steps.done or job.result_of("crops")
        if not (job.split.halves and is_traceable) or (half and not are_few(job)):
            return False
        if "choice" in job.steps.done:
            return task in job.result_of("choice")["trained"]
        return task == "rec" or not job.split.are_crops

    return Stage(
        _name(task, half),
        f"Fine-tuning the {KINDS[task]} on {'the other half' if half else 'half'} of the photos",
        functools.partial(_train, task, half),
        inputs=lambda job: [job.products_of(f"{task} training"), sorted(p.digest for p in job.split.halves[half])],
        outputs=lambda job: training.weights_in(job.data / _name(task, half), LATEST),
        applies=applies,
        seconds=lambda job: START_SECONDS + training.seconds(task, job) / 3,
        hidden=["INFO", "WARNING"],  # the whole run has given them
        is_light=True,
    )


STAGES = [_stage(task, half) for half in (0, 1) for task in ("det", "rec")]
