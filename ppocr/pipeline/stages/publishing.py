"""Puts the last round where users look for it."""

from __future__ import annotations

import shutil
from pathlib import Path

from ppocr.training.runtime import files

from .. import deployment, pipeline_file, rounds
from .stage import Job, Stage

DEPLOY = "deploy"
_COPIED = ("result.json", "report.html")


def run(job: Job) -> None:
    """Replaces all of it at once. Other files in `deploy` stay."""
    last = rounds.finished(job.out)[-1]
    models = rounds.models_in(last)
    staging = job.out / f"{DEPLOY}{files.PARTIAL_SUFFIX}"
    shutil.rmtree(staging, ignore_errors=True)
    deployment.write_folder(staging / DEPLOY, last / pipeline_file.NAME, models)
    names = [Path(DEPLOY, path.name) for path in (staging / DEPLOY).iterdir()]
    for task, model in models.items():
        shutil.copytree(model, staging / task / "inference", ignore=shutil.ignore_patterns("*.onnx"))
        names.append(Path(task, "inference"))
    copied = [*_COPIED, *["cls/config.yml"] * ("cls" in models)]
    for name in copied:
        shutil.copy(last / name, staging / name)
    absolute = {task: str(job.out / DEPLOY / task) for task in models}
    files.write_text(staging / pipeline_file.NAME, pipeline_file.relocated(last / pipeline_file.NAME, absolute))
    names += map(Path, [*copied, pipeline_file.NAME])
    replaced = dict.fromkeys([*names, *(Path(DEPLOY, task) for task in pipeline_file.MODULES)])
    leaving = [(job.out / name, staging / "replaced" / name) for name in replaced if (job.out / name).exists()]
    files.move_all(leaving + [(staging / name, job.out / name) for name in names])
    shutil.rmtree(staging, ignore_errors=True)


def _tasks(job: Job) -> list[str]:
    return list(rounds.models_in(rounds.finished(job.out)[-1]))


def _editable(job: Job) -> list[Path]:
    deployed = [job.out / DEPLOY / name for name in (pipeline_file.NAME, "read.py", "README.md")]
    return [job.out / pipeline_file.NAME, *deployed, *(job.out / task / "inference" for task in _tasks(job))]


STAGE = Stage(
    "publishing",
    "",
    run,
    inputs=lambda job: [job.out, job.products_of("result")],
    outputs=lambda job: [*(job.out / DEPLOY / task for task in _tasks(job)), *(job.out / name for name in _COPIED)],
    editable=_editable,
    is_light=True,
)
