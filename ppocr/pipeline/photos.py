"""A `LabelSet` as the photos that a pipeline is trained and scored on. Every finding names the user's own file."""

from __future__ import annotations

import hashlib
import json
import logging
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import cv2
import numpy as np

from ppocr.training.causes import Cause
from ppocr.training.config import Config
from ppocr.training.config.advice import as_overrides
from ppocr.training.data.labels.box_geometry import edges_cross, is_curved, is_outside, rectangle, repeats
from ppocr.training.data.labels.boxes import IGNORED, Box, box_of
from ppocr.training.data.labels.findings import DOUBTFUL, Findings, Unusable
from ppocr.training.data.labels.formats.adapter import is_set
from ppocr.training.data.labels.label_set import LabelSet
from ppocr.training.data.labels.reading import read_labels
from ppocr.training.data.labels.settings import FILE_KEYS, LabelSettings
from ppocr.training.data.loading import images
from ppocr.training.errors import Refusal
from ppocr.training.options import Options
from ppocr.training.text.direction import DIRECTION_MARKS, has_right_to_left, restorer_for
from ppocr.training.text.normal_form import invisible_in, name_of, normalize

logger = logging.getLogger("ppocr")

_REMEDIES = {
    Cause.CROSSED_EDGES: "Their corners were put in order.",
    Cause.REPEATED_BOX: "The second was removed.",
    Cause.RELABELLED_BOX: "One of the two texts is likely wrong, so the place is ignored.",
    Cause.BOX_OUTSIDE: "Such a box is ignored. Was the photo resized or turned after it was labelled?",
    Cause.RELABELLED: "One of the two labels is likely wrong.",
    Cause.CURVED_BOX: "A recogniser reads straight lines. To train it on these, label each straight piece.",
    Cause.MULTILINE_BOX: "A recogniser reads one line. To train it on these, draw a box for each line.",
}


@dataclass(frozen=True)
class Photo:
    path: str  # absolute
    source: str  # the user's label file, and the line
    size: tuple[int, int]  # width and height
    boxes: list[Box]  # with their texts in normal form and logical order
    is_crop: bool  # a line of text, whose one box is the whole image
    digest: str  # of the pixels

    @property
    def texts(self) -> list[Box]:
        """The boxes that a recogniser can learn and be scored on."""
        return [box for box in self.boxes if box.text]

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


def read_photos(locations: Sequence[Path], overrides: Config, others: Sequence[Path] = ()) -> Checked:
    """`overrides` are those of `-o`. `others` are files and folders in `locations` that are not part of them."""
    given: Config = {name: overrides.get(f"Train.dataset.{name}") for name in FILE_KEYS}
    settings = LabelSettings(**given)
    options = Options.read({name: overrides.get(f"Global.{name}") for name in ("max_bad_sample_ratio", "label_order")})
    labels = read_labels(locations, settings, others)
    place = ", ".join(map(str, locations))
    left_out = labels.left_out.copy()
    noted = labels.altered.copy()
    noted.update({cause: finding for cause, finding in labels.doubtful.items() if cause not in DOUBTFUL})
    photos = list(_photos(labels, options.text.label_order, left_out, noted))
    _note_duplicates(photos, noted)
    for cause, finding in noted.items():
        finding.remedy = _REMEDIES.get(cause, finding.remedy)
    _require_enough(place, labels.count, left_out, options.loading.max_bad_sample_ratio)
    if not any(photo.texts for photo in photos):
        found = "".join(f" It has {finding.summary(cause)}" for cause, finding in noted.items())
        raise Refusal(
            f"{place} has no box with a text, so there is nothing to learn to read.{found} Type each box's text. If "
            f"the texts are what a tool calls the labels, use {settings.override('text_field', 'label')}"
        )
    for path, recognised in labels.formats.items():
        logger.info("%s: recognised %s.", path, "; ".join(recognised))
    for verb, findings in (("Left out ", left_out), ("", noted)):
        for cause, finding in findings.items():
            logger.warning("%s: %s%s", place, verb, finding.summary(cause))
    texts = sum(len(photo.texts) for photo in photos)
    summary = f"{place}: {len(photos):,} of {labels.count:,} images are usable, with {texts:,} texts."
    logger.info("%s", summary)
    return Checked(photos, [summary, *left_out.report("Left out"), *noted.report("Noted"), ""])


def _require_enough(place: str, count: int, left_out: Findings, limit: float) -> None:
    lost = left_out.total
    if lost > limit * count or (lost and lost == count):
        setting = as_overrides({"Global.max_bad_sample_ratio": math.ceil(100 * lost / count) / 100})
        raise Refusal(
            f"Only {count - lost:,} of the {count:,} images in {place} are usable. {left_out.commonest()}"
            + f" {setting} would go on without them." * (lost < count)
        )


def _photos(labels: LabelSet, label_order: str | None, left_out: Findings, noted: Findings) -> Iterator[Photo]:
    for place, rows in labels.parts:
        written: list[Any] = [json.loads(label) if labels.has_boxes else label for label in labels.table.labels(rows)]
        texts = [box["transcription"] for boxes in written for box in boxes] if labels.has_boxes else written
        restore = restorer_for(texts, place, label_order)
        if restore:
            logger.info("%s has its labels in display order. If not, use -o Global.label_order=logical", place)
        for row, label in zip(rows, written):
            sample = labels[row]
            try:
                yield _PhotoCheck(sample.image, sample.source, restore, noted).photo(label)
            except Unusable as problem:
                left_out.add(problem.cause, sample.source, problem.detail)


@dataclass(frozen=True)
class _PhotoCheck:
    """The checks that need a photo's pixels, or that matter only where crops are cut from it."""

    path: str
    source: str
    restore: Callable[[str], str] | None  # puts a text in logical order
    noted: Findings

    def photo(self, label: Any) -> Photo:
        """`label` is a crop's text, or a photo's boxes, as they are written."""
        if re.search("[\t\r\n]", self.path):
            raise Unusable(Cause.UNREADABLE_IMAGE, f"a label file cannot hold the path {self.path!a}")
        try:
            pixels = images.decode(self.path)
        except images.ImageError as error:
            raise Unusable(Cause.UNREADABLE_IMAGE, f"{Path(self.path).name}: {error}") from error
        height, width = pixels.shape[:2]
        is_crop = isinstance(label, str)
        if is_crop and normalize(label) in ("", IGNORED):
            raise Unusable(Cause.EMPTY_LABEL, f"{Path(self.path).name}: {label!a}")
        if is_crop:
            boxes = [Box(rectangle(0, 0, width, height), self._text(label, self.source), self.source)]
        else:
            boxes = self._without_repeats([self._box(written, (width, height)) for written in label])
        digest = hashlib.sha256(repr(pixels.shape).encode())
        digest.update(pixels.data)
        return Photo(self.path, self.source, (width, height), boxes, is_crop, digest.hexdigest())

    def _note(self, cause: Cause, source: str, detail: str) -> None:
        self.noted.add(cause, source, f"{Path(self.path).name}: {detail}")

    def _text(self, written: str, source: str) -> str:
        marks = DIRECTION_MARKS if has_right_to_left(written) else ""
        invisible = invisible_in(written).difference(marks)
        if invisible:
            self._note(Cause.INVISIBLE_CHARACTERS, source, ", ".join(map(name_of, sorted(invisible))))
        return normalize(self.restore(written) if self.restore else written, keep=marks)

    def _box(self, written: dict[str, Any], size: tuple[int, int]) -> Box:
        box = box_of(written, self.source)
        text = written["transcription"]
        if box.is_ignored or is_set(written.get("difficult")):
            return box._replace(text=None, is_ignored=True)
        if is_outside(box.points, size):
            self._note(Cause.BOX_OUTSIDE, box.source, f"it is {size[0]} x {size[1]}, and {text!r} is at {box.points}")
            return box._replace(text=None, is_ignored=True)
        is_bent = is_curved(box.points)
        if edges_cross(box.points):
            self._note(Cause.CROSSED_EDGES, box.source, repr(text))
            box = box._replace(points=cv2.convexHull(np.array(box.points, np.float32))[:, 0].tolist())
        if not box.text:
            cause = Cause.TEXTLESS_BOX
        elif len(text.strip().splitlines()) > 1:
            cause = Cause.MULTILINE_BOX
        elif is_bent:
            cause = Cause.CURVED_BOX
        else:
            return box._replace(text=self._text(text, box.source))
        self._note(cause, box.source, f"{text!r} at {box.points[0]}")
        return box._replace(text=None)

    def _without_repeats(self, boxes: list[Box]) -> list[Box]:
        kept = dict(enumerate(boxes))
        outlines = [{"points": box.points, "index": index} for index, box in kept.items() if not box.is_ignored]
        for pair in repeats(outlines):
            first, second = (each["index"] for each in pair)
            texts = {boxes[first].text, boxes[second].text} - {None}
            detail = f"{boxes[first].text!r} and {boxes[second].text!r}"
            self._note(Cause.RELABELLED_BOX if len(texts) > 1 else Cause.REPEATED_BOX, boxes[second].source, detail)
            kept.pop(second, None)
            if first in kept and len(texts) > 1:
                kept[first] = kept[first]._replace(text=None, is_ignored=True)
            elif first in kept and texts and not kept[first].is_ignored:
                kept[first] = kept[first]._replace(text=texts.pop())
        return list(kept.values())


def _note_duplicates(photos: list[Photo], noted: Findings) -> None:
    firsts: dict[str, Photo] = {}
    for photo in photos:
        first = firsts.setdefault(photo.digest, photo)
        if sorted(str(box.text) for box in first.texts) != sorted(str(box.text) for box in photo.texts):
            noted.add(Cause.RELABELLED, photo.source, f"{Path(photo.path).name} is the same image as {first.place}")
