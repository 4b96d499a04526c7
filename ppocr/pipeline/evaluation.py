"""Scores a pipeline on labelled photos."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Sequence

from ppocr.training.reporting.html import require_page

from . import out_folder, progress, reading, report, scoring
from .overrides import Overrides, checked_device, parse_overrides
from .photos import read_photos
from .pipeline_file import Pipeline

logger = logging.getLogger("ppocr")


def evaluate(locations: Sequence[Path], pipeline: Pipeline[Any], overrides: Overrides, page: Path) -> dict[str, Any]:
    """Each model is a location, or None for the default one."""
    require_page(page, "--report")
    with progress.showing("Checking the photos and the models") as display:
        switches = checked_device(overrides)
        photos = read_photos(locations, parse_overrides(*overrides.values())).photos
        reader = reading.open_reader(pipeline, overrides, switches, photos[0].is_crop)
        display.begin("Reading the photos", len(photos), len(photos))
        judged = reading.judge(reader, photos)
        reading.require_own_dictionary(reader, judged)
        figures = scoring.score(judged)
        display.begin("Writing the report")
        with out_folder.writing_to(page.parent):
            report.write_report(page, {"This pipeline": figures}, reader, judged)
    if reader.detector:
        logger.info("With %s", reader.settings)
    logger.info("%s. See %s", scoring.describe(figures), page)
    return figures
