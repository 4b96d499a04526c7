"""From labelled photos to a pipeline, stage by stage. Given again, the job redoes only what has changed."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from ppocr.inference.runners import require_onnx
from ppocr.training.checkpoint.folder import RunFolder
from ppocr.training.checkpoint.lock import locked
from ppocr.training.compat.ascii_paths import is_garbled
from ppocr.training.data.labels.folders import OUR_REPORT
from ppocr.training.errors import Refusal, Stopped
from ppocr.training.runtime import device, files
from ppocr.training.runtime.installation import paddleocr_advice
from ppocr.training.runtime.options import DeviceOptions
from ppocr.training.runtime.signals import name_of

from . import child, datasets, format_1, out_folder, progress, rounds, scoring, steps
from .models import identify_all
from .overrides import Overrides, checked_device, parse_overrides
from .split import read_and_split
from .stages import baseline, choice, cutting, direction, halves, publishing, result, training
from .stages.stage import Job, Stage
from .steps import Steps, digest, digest_of_files

logger = logging.getLogger("ppocr")

STAGES = [
    baseline.STAGE,
    direction.STAGE,
    *training.DETECTOR,
    cutting.STAGE,
    *training.RECOGNISER,
    choice.STAGE,
    *halves.STAGES,
    result.STAGE,
    publishing.STAGE,
]


def finetune(
    photos: Sequence[Path],
    out: Path,
    val: Sequence[Path],
    models: Mapping[str, str | None],
    overrides: Overrides,
    seed: int,
) -> dict[str, Any]:
    """Returns the content of result.json. `models` has the user's choice, if any, for det and for rec."""
    out_folder.require_usable(out, [*photos, *val], steps.STATE_FILE)
    out_folder.require_not_replaced(out, models.values())
    require_onnx()
    out = Path(os.path.abspath(out))
    try:
        with progress.showing("Checking the photos and the models") as display:
            switches = checked_device(overrides)
            stored = steps.read(out)
            state = _state_for(out, stored, seed, [*photos, *val])
            split = read_and_split(photos, val, seed, parse_overrides(*overrides.values()), state.parts)
            starting = child.call(identify_all, models, overrides, split.are_crops)
            job = Job(out, split, starting, switches, state)
            with locked(out, "--out"), out_folder.writing_to(out):
                if steps.read(out) != stored:
                    raise Refusal(f"Another process has just worked in --out {out}. Give the command again.")
                if isinstance(stored, dict):
                    format_1.take_over(job, stored)
                _write_lists(job)
                _run_stages(job, display)
    except Stopped as stopped:
        stopped.message = f"Stopped by {name_of(stopped.signal_number)}. Give the same command again to go on."
        raise
    _log_result(job)
    return job.result_of("result")


def _state_for(out: Path, stored: Steps | dict[str, Any], seed: int, locations: Sequence[Path]) -> Steps:
    """Photos keep their parts once a model has learnt from them."""
    if not (rounds.finished(out) or any(RunFolder(out / task).holds_a_run() for task in ("det", "rec"))):
        return Steps(seed, {}, dict(stored.done) if isinstance(stored, Steps) else {})
    if isinstance(stored, dict):
        return Steps(seed, format_1.parts_in(out, locations))
    if stored.seed != seed:
        raise Refusal(
            f"--out {out} was begun with --seed {stored.seed}, and its photos stay in their parts. Give that seed "
            "again, or name a new --out."
        )
    return Steps(seed, dict(stored.parts), dict(stored.done))


def _write_lists(job: Job) -> None:
    job.steps.parts.update({photo.digest: part for part, photos in job.split.parts.items() for photo in photos})
    job.steps.write(job.out)
    files.write_text(job.out / OUR_REPORT, "\n".join(job.split.report))
    files.write_text(job.out / "val.txt", datasets.photo_list(job.split.val))
    for part in () if job.split.are_crops else ("train", "tune"):
        files.write_text(job.data / f"det_{part}.txt", datasets.photo_list(job.split.parts[part]))


def _run_stages(job: Job, display: progress.Display) -> None:
    planned = [stage for stage in STAGES if stage.title and stage.applies(job)]
    logger.info("The plan:")
    for number, stage in enumerate(planned, 1):
        logger.info("    %d. %s", number, stage.title)
    for index, stage in enumerate(STAGES):
        title = f"[{planned.index(stage) + 1}/{len(planned)}] {stage.title}" if stage in planned else stage.title
        if not stage.applies(job):
            job.steps.done.pop(stage.name, None)
            outcome = "not needed" * (stage in planned)
        elif _is_current(stage, job):
            outcome = "already done"
        else:
            if title:
                logger.info("%s", title)
                later = sum(each.seconds(job) for each in STAGES[index + 1 :] if each in planned)
                display.begin(title, stage.seconds(job), stage.photos(job), later, stage.hidden)
            _run(stage, job)
            outcome = ""
        job.steps.write(job.out)
        if title and outcome:
            logger.info("%s: %s", title, outcome)


def _is_current(stage: Stage, job: Job) -> bool:
    record = job.steps.done.get(stage.name)
    if not (record and all(path.exists() for path in [*stage.outputs(job), *stage.editable(job)])):
        return False
    now = {**record, "inputs": digest(stage.inputs(job)), "outputs": digest_of_files(stage.outputs(job))}
    if record["inputs"] is None:
        record.update(now)
    return record == now


def _run(stage: Stage, job: Job) -> None:
    inputs = digest(stage.inputs(job))
    job.steps.done.pop(stage.name, None)
    job.steps.write(job.out)
    returned = stage.run(job) if stage.is_light else child.call(_on_the_device, stage.run, job)
    job.steps.done[stage.name] = {"inputs": inputs, "outputs": digest_of_files(stage.outputs(job)), "result": returned}


def _on_the_device(run: Callable[[Job], Any], job: Job) -> Any:
    device.select(DeviceOptions.read(job.device))
    with out_folder.writing_to(job.out):
        return run(job)


def _log_result(job: Job) -> None:
    figures = job.result_of("result")
    for title, score in result.scores_in(figures).items():
        logger.info("%s: %s", title, scoring.describe(score))
    for sentence in result.summary(figures):
        logger.info("%s", sentence)
    if "det" not in job.starting:
        logger.info("Crops train no detector. pipeline.yaml names the published one, which paddleocr downloads.")
    if is_garbled(job.out):
        logger.info("Paddle on Windows cannot follow the paths in %s, which are not ASCII. read.py can.", job.out)
    if paddleocr_advice():
        logger.info("%s", paddleocr_advice())
    deploy = job.out / publishing.DEPLOY
    logger.info(
        "See %s. Another machine needs only %s, and runs: python read.py PHOTO", job.out / "report.html", deploy
    )
    logger.info(
        "To use the models:\n\nimport sys\nsys.path.insert(0, %r)\nfrom read import load, read\n\n"
        "ocr = load()\nprint(read(ocr, %r))\n",
        *(str(deploy), job.split.val[0].path),
    )
