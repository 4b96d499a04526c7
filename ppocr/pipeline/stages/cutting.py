"""Cuts the crops that the recogniser trains on, as loosely as the detector will cut them."""

from __future__ import annotations

import shutil
from typing import Any

from .. import datasets, detector_settings, looseness, scoring
from .direction import classifier_of
from .stage import START_SECONDS, Job, Stage, reading_seconds


def run(job: Job) -> list[list[Any]]:
    """Returns each training photo's digest and number of texts, in the order of rec_train.txt."""
    shutil.rmtree(job.data / "crops", ignore_errors=True)
    if job.split.are_crops:
        for part in ("train", "tune"):
            datasets.write_crops(job.data, part, job.split.parts[part])
    else:
        _cut_loosely(job)
    return [[photo.digest, len(photo.texts)] for photo in job.split.train]


def _cut_loosely(job: Job) -> None:
    """The detector has not trained on the tuning photos, so its boxes there are as loose as they will be in use."""
    split = job.split
    with job.opening_models() as models:
        detector = models.predictor(job.fine_tuned("det") or job.starting["det"])
        settings = detector_settings.tune(detector, split.tune, split.train)
        offsets = []
        outlines = []
        for photo in split.tune:
            found = detector.boxes(photo.pixels(), settings)
            chosen: dict[int, Any] = {label: box.points for label, box in enumerate(photo.boxes) if box.text}
            for label, box in scoring.match(photo, found).pairs:
                offset = looseness.offsets_between(chosen[label], found[box])
                if offset is not None:
                    offsets.append(offset)
                    chosen[label] = found[box]
            outlines.append([[points] for points in chosen.values()])
        loose = datasets.loose_outlines(split.train, offsets, job.steps.seed or 0)
        classifier = classifier_of(job)
        is_upside_down = models.predictor(classifier).is_upside_down if classifier else None
        datasets.write_crops(job.data, "tune", split.tune, outlines, is_upside_down)
        datasets.write_crops(job.data, "train", split.train, loose, is_upside_down)


def _inputs(job: Job) -> Any:
    detector = None if job.split.are_crops else job.starting["det"].fingerprint
    return [job.labels_of("train", "tune"), detector, job.products_of("det training", "direction")]


STAGE = Stage(
    "crops",
    "Cutting the crops",
    run,
    _inputs,
    outputs=lambda job: [job.data / name for name in ("rec_train.txt", "rec_tune.txt", "crops")],
    seconds=lambda job: START_SECONDS + reading_seconds(job.split.tune),
)
