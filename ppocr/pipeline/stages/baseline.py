"""Scores the starting pair, and tunes its detector's settings."""

from __future__ import annotations

import logging
from typing import Any

from .. import detector_settings, reading, scoring
from ..pipeline_file import Pipeline
from .stage import START_SECONDS, Job, Stage, reading_seconds

logger = logging.getLogger("ppocr")


def run(job: Job) -> dict[str, Any]:
    """Returns the tuned settings, and how many boxes are then missed or false on the tuning photos."""
    split = job.split
    with job.opening_models() as models:
        reader = models.reader(Pipeline(job.starting))
        before = reading.judge(reader, split.val)
        reading.require_own_dictionary(reader, before)
        logger.info("The starting pair: %s", scoring.describe(scoring.score(before)))
        if reader.detector is None:
            return {"settings": reader.settings._asdict()}
        settings = detector_settings.tune(reader.detector, split.tune, split.train)
        matchings = [scoring.match(photo, reader.detector.boxes(photo.pixels(), settings)) for photo in split.tune]
    return {"settings": settings._asdict(), "box_errors": sum(len(each.missed + each.false) for each in matchings)}


STAGE = Stage(
    "baseline",
    "Scoring the starting pair",
    run,
    inputs=lambda job: [
        job.labels_of(*job.split.parts),
        {task: each.fingerprint for task, each in job.starting.items()},
    ],
    seconds=lambda job: START_SECONDS + reading_seconds(job.split.val + 2 * job.split.tune),
    photos=lambda job: len(job.split.val) + detector_settings.PASSES * len(job.split.tune) * (not job.split.are_crops),
)
