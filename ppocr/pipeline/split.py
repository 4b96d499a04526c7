"""Splits by photo, so that no pixel of a scored photo is trained on."""

from __future__ import annotations

import hashlib
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import numpy as np

from ppocr.training.config import Config
from ppocr.training.errors import Refusal

from .photos import Photo, read_photos

logger = logging.getLogger("ppocr")

HELD_OUT_SHARE = 0.15  # for validation, and again for tuning
MOST_FOR_VALIDATION, MOST_FOR_TUNING = 500, 100
FEWEST_PHOTOS = 5
# Of two thumbnails, in levels of 255. Saving a photo again, or resizing it, stays well below this.
SAME_LOOK = 3
_CROP_NAME = re.compile(r"(.+)_crop_\d+")  # PPOCRLabel's


@dataclass(frozen=True)
class Split:
    train: list[Photo]
    tune: list[Photo]  # chooses the best checkpoints and the detector's settings
    val: list[Photo]  # gives the final score, and decides nothing
    report: list[str]

    @property
    def are_crops(self) -> bool:
        return self.train[0].is_crop

    @property
    def parts(self) -> dict[str, list[Photo]]:
        return {"train": self.train, "tune": self.tune, "val": self.val}

    def counts(self) -> dict[str, int]:
        known = {box.text for photo in self.train for box in photo.texts}
        texts = [box.text for photo in self.val for box in photo.texts]
        sizes = {f"{name}_photos": len(photos) for name, photos in self.parts.items()}
        return {**sizes, "val_texts": len(texts), "val_texts_also_in_training": sum(text in known for text in texts)}

    def fingerprint(self) -> str:
        """Of the pixels and the labels, wherever they are stored."""
        parts = [[[photo.digest, [box[:2] for box in photo.boxes]] for photo in part] for part in self.parts.values()]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def read_and_split(location: Path, val_location: Path | None, seed: int, overrides: Config) -> Split:
    photos, report = read_photos(location, overrides, val_location)
    val, val_report = read_photos(val_location, overrides) if val_location else ([], [])
    if val and val[0].is_crop != photos[0].is_crop:
        raise Refusal(f"One of {location} and --val {val_location} holds photos, and the other crops. Give one kind.")
    scored = set(map(id, val))
    groups = [group for group in group_duplicates(photos + val) if scored.isdisjoint(map(id, group))]
    copies = len(photos) - sum(map(len, groups))
    if copies:
        logger.warning("%d images of %s are in --val too, so they are not trained on.", copies, location)
    backgrounds = [photo for group in groups if not any(photo.texts for photo in group) for photo in group]
    groups = [group for group in groups if any(photo.texts for photo in group)]
    if len(groups) < FEWEST_PHOTOS:
        raise Refusal(
            f"{location} has {len(groups)} different photo(s) with text{' beside those of --val' * bool(val)}, which "
            f"is too few to split into training, tuning and validation. Label at least {FEWEST_PHOTOS}; a model gains "
            "little from under 100."
        )
    # By content, so that a renamed folder or a corrected label leaves the split as it was.
    groups.sort(key=lambda group: hashlib.sha256(f"{seed} {min(each.digest for each in group)}".encode()).digest())
    held_out, remaining = max(round(HELD_OUT_SHARE * len(groups)), 1), iter(groups)
    val = val or _take(remaining, min(held_out, MOST_FOR_VALIDATION))
    tune = _take(remaining, min(held_out, MOST_FOR_VALIDATION if photos[0].is_crop else MOST_FOR_TUNING))
    split = Split(_take(remaining, len(groups)) + backgrounds, tune, val, report + val_report)
    logger.info(
        "Split into %(train_photos)d images for training, %(tune_photos)d for tuning and %(val_photos)d for "
        "validation. %(val_texts_also_in_training)d of the %(val_texts)d validation texts also occur in training.",
        split.counts(),
    )
    return split


def _take(groups: Iterator[list[Photo]], count: int) -> list[Photo]:
    return [photo for _, group in zip(range(count), groups) for photo in group]


def group_duplicates(photos: list[Photo]) -> list[list[Photo]]:
    """Together are the same pixels, the same look with the same texts, and the crops of one photo."""
    leaders = list(range(len(photos)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    firsts: dict[object, int] = {}
    by_texts: dict[tuple[str, ...], list[int]] = {}
    for index, photo in enumerate(photos):
        cut_from = _CROP_NAME.fullmatch(Path(photo.path).stem) if photo.is_crop else None
        keys = [photo.digest, *([(Path(photo.path).parent, cut_from[1])] if cut_from else [])]
        same_texts = by_texts.setdefault(tuple(sorted(box.text for box in photo.texts)), [])
        twins = [firsts.setdefault(key, index) for key in keys] + _alike(photo, same_texts, photos)
        same_texts.append(index)
        for twin in twins:
            leaders[leader(twin)] = leader(index)
    groups: dict[int, list[Photo]] = {}
    for index, photo in enumerate(photos):
        groups.setdefault(leader(index), []).append(photo)
    return list(groups.values())


def _alike(photo: Photo, others: list[int], photos: list[Photo]) -> list[int]:
    if not others:
        return []
    thumbnails = np.array([photos[index].thumbnail for index in others], np.int16)
    gaps = np.abs(thumbnails - photo.thumbnail).mean(axis=(1, 2, 3))
    return [index for index, gap in zip(others, gaps) if gap < SAME_LOOK]
