"""The steps from labelled photos to a pair of models, in order. Given again, the job goes on where it was."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import Any, Sequence

from ppocr.commands import child
from ppocr.training.checkpoint.stored import Checkpoint
from ppocr.training.compat.ascii_paths import is_garbled
from ppocr.training.config import Config
from ppocr.training.config.reader import ArgsParser, ConfigError
from ppocr.training.errors import Refusal, Stopped
from ppocr.training.runtime import files
from ppocr.training.runtime.signals import name_of
from ppocr.training.state import BEST

from . import datasets, out_folder, prepare, report, scoring, stages
from .models import KINDS
from .out_folder import Steps
from .photos import read_photos
from .settings import Settings
from .split import Split, read_and_split
from .stages import Job

logger = logging.getLogger("ppocr")

DATA_REPORT = "data_report.txt"
_SET_BY_THE_JOB = {
    "Global.pretrained_model": "--det and --rec",
    "Global.checkpoints": "--det and --rec",
    "Global.fine_tune": "the data",
    "Global.save_model_dir": "--out",
    "Global.save_inference_dir": "--out",
    **{f"Train.dataset.{name}": "PHOTOS" for name in ("data_dir", "label_file_list")},
    **{f"Eval.dataset.{name}": "PHOTOS and --val" for name in ("data_dir", "label_file_list")},
}


def parse_overrides(items: Sequence[str]) -> Config:
    try:
        overrides = ArgsParser().parse_args(["-c", "", *(f"--opt={item}" for item in items)]).opt
    except ConfigError as error:
        raise Refusal(str(error)) from error
    for key in filter(overrides.__contains__, _SET_BY_THE_JOB):
        raise Refusal(f"-o {key}: this command sets that from {_SET_BY_THE_JOB[key]}.")
    return overrides


def finetune(
    photos: Path, out: Path, val: Path | None, models: dict[str, str | None], overrides: dict[str, list[str]], seed: int
) -> dict[str, Any]:
    """Returns the content of result.json. `models` and `overrides` have an entry for det and one for rec."""
    out_folder.require_usable(out, [photos, val])
    split = read_and_split(
        [photos], [val] if val else [], seed, parse_overrides([*overrides["det"], *overrides["rec"]])
    )
    try:
        starting = child.call(stages.identify_models, models, overrides, split.are_crops)
        job = Job(Path(os.path.abspath(out)), split, starting, seed)
        identities = {task: model.identity for task, model in starting.items()}
        with out_folder.claimed(
            job.out, {"photos, labels or seed": split.fingerprint(), "models": identities}
        ) as steps:
            result = _run_steps(job, steps)
    except Stopped as stopped:
        stopped.message = f"Stopped by {name_of(stopped.signal_number)}. Give the same command again to go on."
        raise
    _log_result(job, result)
    return result


def _run_steps(job: Job, steps: Steps) -> dict[str, Any]:
    files.write_text(job.out / DATA_REPORT, "\n".join(job.split.report))
    datasets.write_photo_list(job.out / "val.txt", job.split.val)
    start = steps.run("start", lambda: child.call(stages.score_the_start, job))
    crop_lists = [job.data / f"rec_{part}.txt" for part in ("train", "tune")]
    if job.split.are_crops:
        steps.run("crops", lambda: _write_crops(job.data, job.split, ["train", "tune"]), leaves=crop_lists)
    else:
        for part in ("train", "tune"):
            datasets.write_photo_list(job.data / f"det_{part}.txt", job.split.parts[part])
        _train(job, "det", steps)
        steps.run("direction", lambda: child.call(stages.fit_classifier, job), lambda: list(job.classifier))
        steps.run("crops", lambda: child.call(stages.cut_crops, job), leaves=crop_lists)
    _train(job, "rec", steps)

    def trained_models() -> list[Any]:
        weights = [
            Checkpoint.at(job.fine_tuned(task).location, "--out").file(".pdparams") for task in job.trained_tasks
        ]
        return [[str(path), path.stat().st_mtime_ns] for path in weights if path]

    results = [job.out / name for name in ("result.json", "pipeline.yaml", "report.html")]
    results += [job.out / task / "inference" / "inference.yml" for task in job.starting]
    return steps.run("finish", lambda: child.call(stages.finish, job, start), trained_models, results)


def _train(job: Job, task: str, steps: Steps) -> None:
    config, overrides = job.out / f"{task}.yml", list(job.starting[task].overrides)
    steps.run(
        f"{task} config",
        lambda: child.call(stages.write_config, job, task),
        lambda: [str(job.out), *overrides],
        [config],
    )

    def train() -> None:
        logger.info("Fine-tuning the %s with %s", KINDS[task], config)
        # The trainer takes a dictionary in the file for the recipe's, and one on the command line for the user's.
        chosen = [item for item in overrides if item.startswith("Global.character_dict_path")]
        child.train(["-c", str(config), "-o", "Global.auto_resume=true", *chosen], datasets.UsersPlaces.of(job.split))

    def progress() -> list[Any]:
        return [config.read_text(encoding="utf-8"), bool(Checkpoint.named(job.out / task, BEST))]

    steps.run(f"{task} training", train, progress)


def _log_result(job: Job, result: dict[str, Any]) -> None:
    for title, key in (("Before:      ", "before"), ("Tuning alone:", "tuning_alone"), ("After:       ", "after")):
        logger.info("%s %s", title, scoring.describe(result[key]))
    for line in report.outcome(result):
        logger.info("%s", line)
    if "det" not in job.starting:
        logger.info("Crops train no detector. pipeline.yaml names the published one, which paddleocr downloads.")
    if is_garbled(job.out):
        logger.warning(
            "On Windows, paddleocr cannot load a model from a path that is not ASCII. Move %s to one that is, and "
            "give this command again with the new --out, which trains nothing and rewrites pipeline.yaml.",
            job.out,
        )
    logger.info(
        "See %s. To use the models:\n\nfrom paddleocr import PaddleOCR\nocr = PaddleOCR(paddlex_config=%r)\n"
        'print(ocr.predict(%r)[0]["rec_texts"])\n',
        *(job.out / "report.html", str(job.out / "pipeline.yaml"), job.split.val[0].path),
    )


def _write_crops(folder: Path, split: Split, parts: Sequence[str]) -> None:
    for part in parts:
        datasets.write_crops(folder, part, split.parts[part])


def prepare_data(photos: Path, out: Path, val: Path | None, overrides: Sequence[str], seed: int) -> None:
    """Only reads, splits and cuts."""
    prepare.prepare_data([photos], out, [val] if val else [], parse_overrides(overrides), seed)


def evaluate_pipeline(
    location: Path, models: dict[str, str | None], overrides: dict[str, list[str]], settings: Settings, page: Path
) -> dict[str, Any]:
    """Only scores."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise Refusal(f"--report {page}: name a page that ends in .html.")
    photos = read_photos([location], parse_overrides([*overrides["det"], *overrides["rec"]])).photos
    models = {**models, "det": None} if photos[0].is_crop else models
    identified = child.call(stages.identify_models, models, overrides, photos[0].is_crop)
    result = child.call(stages.score_pair, identified, photos, settings, page)
    logger.info("With %s", settings)
    logger.info("%s. See %s", scoring.describe(result), page)
    return result
