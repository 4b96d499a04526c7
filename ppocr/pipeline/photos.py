"""Checks a user's labelled photos. Every finding names the user's own file."""

from __future__ import annotations

import hashlib
import json
import logging
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ppocr.training.causes import Cause
from ppocr.training.config import Config
from ppocr.training.config.advice import as_overrides
from ppocr.training.data.labels.box_geometry import edges_cross, repeats
from ppocr.training.data.labels.box_labels import IGNORED, IGNORED_TEXTS, TooManyPoints, check_boxes
from ppocr.training.data.labels.findings import Findings, Unusable
from ppocr.training.data.loading import images
from ppocr.training.data.loading.options import LoadingOptions
from ppocr.training.errors import Refusal

from .label_formats import FORMATS, Entry, read_entries

logger = logging.getLogger("ppocr")

# The keys of Train.dataset that say how the user's files are read.
FILE_SETTINGS = ("encoding", "delimiter", "quoting", "extra_columns")
THUMBNAIL = (16, 16)
# What PPOCRLabel writes for a box whose text has not been entered.
_PLACEHOLDERS = ("", "TEMPORARY", "待识别")
_REMEDIES = {
    Cause.MISSING_IMAGE: "Keep the photos in the folder of their labels, under the names that the labels give.",
    Cause.NO_LABEL: f"The labels can be {FORMATS}.",
    Cause.UNDECODABLE: "Save the file as UTF-8, or name its encoding with -o Train.dataset.encoding=gbk",
    Cause.EMPTY_LABEL: "A box with no text is ignored, like ###.",
    Cause.CROSSED_EDGES: "Their corners were put in order.",
    Cause.REPEATED_BOX: "The second was removed.",
    Cause.RELABELLED_BOX: "One of the two texts is likely wrong, so the place is ignored.",
    Cause.BOX_OUTSIDE: "Such a box is ignored. Was the photo resized or turned after it was labelled?",
    Cause.RELABELLED: "One of the two labels is likely wrong.",
}


class Box(NamedTuple):
    points: list[list[float]]
    text: str
    source: str

    @property
    def is_ignored(self) -> bool:
        return self.text == IGNORED


@dataclass(frozen=True)
class Photo:
    path: str  # absolute
    source: str  # the user's label file, and the line
    size: tuple[int, int]  # width and height
    boxes: list[Box]
    is_crop: bool  # a line of text, whose one box is the whole image
    digest: str  # of the pixels
    thumbnail: np.ndarray = field(repr=False, compare=False)

    @property
    def texts(self) -> list[Box]:
        return [box for box in self.boxes if not box.is_ignored]

    @property
    def place(self) -> str:
        return f"{self.source} ({Path(self.path).name})"

    def pixels(self) -> np.ndarray:
        try:
            return images.decode(self.path)
        except images.ImageError as error:
            raise Refusal(f"{self.place} can no longer be read: {error}") from error


class Checked(NamedTuple):
    photos: list[Photo]
    report: list[str]  # every finding, a line each


def read_photos(location: Path, overrides: Config, other: Path | None = None) -> Checked:
    """`overrides` are those of `-o`. `other` is a label file in that folder that holds other photos."""
    settings = {
        name: overrides[f"Train.dataset.{name}"] for name in FILE_SETTINGS if f"Train.dataset.{name}" in overrides
    }
    try:
        entries = read_entries(location, settings, other)
    except OSError as error:
        raise Refusal(f"{error.filename or location} cannot be read: {error.strerror}.") from error
    photos, left_out, noted = [], Findings(), Findings()
    for entry in entries:
        try:
            photos.append(_checked(entry, noted))
        except Unusable as problem:
            left_out.add(problem.cause, entry.source, problem.detail)
    _note_duplicates(photos, noted)
    for cause, finding in (*left_out.items(), *noted.items()):
        finding.remedy = _REMEDIES.get(cause, "")
    limit = LoadingOptions.read(
        {"max_bad_sample_ratio": overrides.get("Global.max_bad_sample_ratio")}
    ).max_bad_sample_ratio
    _require_enough(location, len(entries), left_out, limit)
    if not any(photo.texts for photo in photos):
        raise Refusal(f"{location} has no box with a text to read. The labels can be {FORMATS}.")
    for verb, findings in (("Left out ", left_out), ("", noted)):
        for cause, finding in findings.items():
            logger.warning("%s: %s%s", location, verb, finding.summary(cause))
    texts = sum(len(photo.texts) for photo in photos)
    summary = f"{location}: {len(photos):,} of {len(entries):,} images are usable, with {texts:,} texts."
    logger.info("%s", summary)
    return Checked(photos, [summary, *left_out.report("Left out"), *noted.report("Noted"), ""])


def _require_enough(location: Path, count: int, left_out: Findings, limit: float) -> None:
    lost = sum(left_out.counts().values())
    if lost > limit * count or (lost and lost == count):
        cause = left_out.counts().most_common(1)[0][0]
        setting = as_overrides({"Global.max_bad_sample_ratio": math.ceil(100 * lost / count) / 100})
        raise Refusal(
            f"Only {count - lost:,} of the {count:,} images in {location} are usable. Mainly "
            f"{left_out[cause].summary(cause)}" + f" {setting} would go on without them." * (lost < count)
        )


def _checked(entry: Entry, noted: Findings) -> Photo:
    if entry.label is None or not entry.label.strip():
        raise Unusable(Cause.NO_LABEL, repr(entry.name))
    if re.search("[\ud800-\udfff]", entry.name + entry.label):
        raise Unusable(Cause.UNDECODABLE, ascii(entry.name))
    if entry.path is None:
        raise Unusable(Cause.MISSING_IMAGE, entry.name)
    if re.search("[\t\r\n\ud800-\udfff]", entry.path):
        raise Unusable(Cause.UNREADABLE_IMAGE, f"a label file cannot hold the path {entry.path!a}")
    try:
        pixels = images.decode(entry.path)
    except images.ImageError as error:
        raise Unusable(Cause.UNREADABLE_IMAGE, f"{entry.name}: {error}") from error
    height, width = pixels.shape[:2]
    if entry.is_crop:
        boxes = [Box([[0, 0], [width, 0], [width, height], [0, height]], _one_line(entry.label), entry.source)]
    else:
        boxes = _without_repeats(_boxes(entry, (width, height), noted), entry, noted)
    digest = hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
    thumbnail = cv2.resize(pixels, THUMBNAIL, interpolation=cv2.INTER_AREA)
    return Photo(entry.path, entry.source, (width, height), boxes, entry.is_crop, digest, thumbnail)


def _one_line(text: str) -> str:
    return re.sub(r"[\t\r\n]+", " ", text).strip()


def _boxes(entry: Entry, size: tuple[int, int], noted: Findings) -> list[Box]:
    def note(cause: Cause, detail: str) -> None:
        if cause == Cause.DEGENERATE_POLYGON:  # the others are found again below, with their lines
            noted.add(cause, entry.source, f"{entry.name}: {detail}")

    try:
        labelled = json.loads(check_boxes(str(entry.label), note, Counter()))
    except Unusable as problem:
        raise Unusable(problem.cause, f"{entry.name}: {problem.detail}") from problem
    except TooManyPoints as error:
        raise Unusable(Cause.BAD_BOXES, f"{entry.name}: a polygon of {error} points") from error
    has_lines = len(entry.box_lines) == len(labelled)
    sources = [f"{entry.source}:{line}" for line in entry.box_lines] if has_lines else [entry.source] * len(labelled)
    return [_box(box, source, entry.name, size, noted) for box, source in zip(labelled, sources)]


def _box(box: Config, source: str, name: str, size: tuple[int, int], noted: Findings) -> Box:
    points, text = box["points"], _one_line(box["transcription"])
    if box.get("difficult") in (True, "true", "True", "1") or text in IGNORED_TEXTS:
        return Box(points, IGNORED, source)
    outline = np.array(points, np.float32)
    if edges_cross(points):
        noted.add(Cause.CROSSED_EDGES, source, f"{name}: {text!r}")
        points = cv2.convexHull(outline)[:, 0].tolist()
    is_inside = 2 * np.ptp(outline.clip(0, size), axis=0).prod() >= np.ptp(outline, axis=0).prod()
    if not is_inside:
        noted.add(Cause.BOX_OUTSIDE, source, f"{name} is {size[0]} x {size[1]}, and {text!r} is at {points}")
    elif text in _PLACEHOLDERS or re.search("[\ud800-\udfff]", text):
        noted.add(Cause.EMPTY_LABEL, source, f"{name}: {text!a} at {points}")
    else:
        return Box(points, text, source)
    return Box(points, IGNORED, source)


def _without_repeats(boxes: list[Box], entry: Entry, noted: Findings) -> list[Box]:
    kept = dict(enumerate(boxes))
    for pair in repeats([{"points": box.points, "index": index} for index, box in kept.items() if not box.is_ignored]):
        first, second = (each["index"] for each in pair)
        one, other = boxes[first], boxes[second]
        cause = Cause.REPEATED_BOX if one.text == other.text else Cause.RELABELLED_BOX
        noted.add(cause, other.source, f"{entry.name}: {one.text!r} and {other.text!r}")
        kept.pop(second, None)
        if one.text != other.text and first in kept:
            kept[first] = one._replace(text=IGNORED)
    return list(kept.values())


def _note_duplicates(photos: list[Photo], noted: Findings) -> None:
    firsts: dict[str, Photo] = {}
    for photo in photos:
        first = firsts.setdefault(photo.digest, photo)
        if sorted(box.text for box in first.texts) != sorted(box.text for box in photo.texts):
            noted.add(Cause.RELABELLED, photo.source, f"{Path(photo.path).name} is the same image as {first.place}")
