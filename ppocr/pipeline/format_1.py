"""Takes over an `--out` folder that was written before there were rounds."""

from __future__ import annotations

import contextlib
import hashlib
import json
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any, Sequence

from ppocr.training.data.labels.boxes import IGNORED
from ppocr.training.data.labels.folders import images_in
from ppocr.training.data.loading import images
from ppocr.training.runtime import files

from . import pipeline_file, rounds
from .stages import training
from .stages.stage import Job


def parts_in(out: Path, locations: Sequence[Path]) -> dict[str, str]:
    """From the lists of photos that it wrote. For a folder of crops, the crops in `data` are exact copies.

    A photo that has moved since is found by its name, in or beside `locations`.
    """
    by_name = defaultdict(list)
    for image in images_in(location if location.is_dir() else location.parent for location in locations):
        by_name[Path(image).name].append(Path(image))
    parts = {}
    for part in ("val", "tune", "train"):  # of two with one name, none may be scored if one was trained on
        lists = [out / "val.txt"] if part == "val" else [out / f"data/{task}_{part}.txt" for task in ("det", "rec")]
        for listing in [path for path in lists if path.is_file()][:1]:
            for line in listing.read_text(encoding="utf-8").split("\n")[:-1]:
                listed = listing.parent / line.partition("\t")[0]
                for path in [listed] if listed.is_file() else by_name[listed.name]:
                    with contextlib.suppress(images.ImageError):
                        pixels = images.decode(path)
                        parts[hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()] = part
    return parts


def take_over(job: Job, stored: dict[str, Any]) -> None:
    """Its result becomes round 1. What it trained counts as done, if it was from the same photos and models."""
    if "finish" in stored["steps"] and (job.out / pipeline_file.NAME).is_file() and not rounds.finished(job.out):
        _keep_as_a_round(job.out, stored["steps"]["finish"]["result"])
    labelled = [
        [[photo.digest, [[box.points, box.text or IGNORED] for box in photo.boxes]] for photo in part]
        for part in job.split.parts.values()
    ]
    inputs = {
        "photos, labels or seed": hashlib.sha256(json.dumps(labelled).encode()).hexdigest(),
        "models": {task: model.weights for task, model in job.starting.items()},
    }
    for task in ("det", "rec"):
        if inputs != stored["inputs"] or f"{task} training" in stored["steps"]:
            training.forbid_resuming(job.out / task)
    if inputs != stored["inputs"]:
        return
    kept = ["crops"]
    for task, model in job.starting.items():
        folder, *overrides = stored["steps"].get(f"{task} config", {}).get("key", [None])
        if overrides == list(model.overrides):
            kept += [f"{task} training", *[f"{task} config"] * (folder == str(job.out))]
    job.steps.done.update({name: {"inputs": None, "result": None} for name in kept if name in stored["steps"]})


def _keep_as_a_round(out: Path, result: dict[str, Any]) -> None:
    models = rounds.models_in(out)
    if not result.get("has_classifier"):
        models.pop("cls", None)
    with rounds.making(out) as folder:
        for task, model in models.items():
            shutil.copytree(model, folder / task / "inference")
            for config in model.parent.glob("config.yml"):
                shutil.copy(config, folder / task)
        text = pipeline_file.relocated(out / pipeline_file.NAME, {task: f"{task}/inference" for task in models})
        files.write_text(folder / pipeline_file.NAME, text)
        files.write_text(folder / "result.json", json.dumps(result, indent=2) + "\n")
        for report in out.glob("report.html"):
            shutil.copy(report, folder)
