"""A first look at the data, before the recipe is final. The full checks come later, and report what this skips."""

from __future__ import annotations

import json
from typing import Iterator

import cv2
import numpy as np

from ..data.labels.image_paths import ImageFinder, locate
from ..data.labels.label_files import usable_rows
from ..data.loading import images
from ..data.section import LABEL_FILE_DATASETS, Section
from ..errors import Refusal

MEASURED_PHOTOS = 200


def _require_label_files(section: Section) -> None:
    if section.dataset.get("name") not in LABEL_FILE_DATASETS:
        raise Refusal(
            f"Global.fine_tune=true sizes the run from label files or LMDB, and {section.key('name')} is "
            f"{section.dataset.get('name')}. Choose the settings yourself, and use Global.fine_tune=as_written."
        )


def sample_count(section: Section) -> int:
    """In one epoch."""
    _require_label_files(section)
    counts = [sum(1 for _ in usable_rows(section, path)) for path in section.label_files]
    return max(round(sum(count * ratio for count, ratio in zip(counts, section.ratios))), 1)


def labels(section: Section) -> Iterator[str]:
    _require_label_files(section)
    return (label for path in section.label_files for _, label in usable_rows(section, path))


def photos(section: Section) -> Iterator[tuple[tuple[int, int], list[float]]]:
    """For some photos from across the section: the width and height, and the height of each text."""
    _require_label_files(section)
    rows, finder = (
        [row for path in section.label_files for row in usable_rows(section, path)],
        ImageFinder(section.data_dir),
    )
    for name, label in rows[:: len(rows) // MEASURED_PHOTOS + 1]:
        try:
            outlines = [np.float32(box["points"]) for box in json.loads(label) if box["transcription"] != "###"]
            heights = [min(cv2.minAreaRect(outline)[1]) for outline in outlines]
            yield images.size_of(locate(section.data_dir, finder.find(name) or name)), heights
        except (ValueError, TypeError, KeyError, cv2.error):
            continue
