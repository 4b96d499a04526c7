"""Checks the entries of label files, and collects them into a `LabelSet`. Nothing here depends on a model."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
import re
from collections import Counter
from typing import Callable, Iterable

import numpy as np
from PIL import Image

from ...causes import Cause
from ...errors import Refusal
from .boxes import (
    IGNORED,
    IGNORED_TEXTS,
    MAX_POLYGON_POINTS,
    PLACEHOLDERS,
    TooManyPoints,
    check_boxes,
    is_box_list,
    written_box,
)
from .findings import Unusable
from .formats.adapter import Entry, LabelFile, Shape, one_line
from .image_paths import ImageFinder, listed_names, locate_all
from .label_set import LabelSet
from .orientation import Header, moved
from .pairing import Finder
from .settings import LabelKind, LabelSettings
from .table import TableBuilder, source_of
from .text_files import has_bad_bytes

LINES_AT_ONCE = 256
MOST_SHOWN = 1000  # of the samples that are left out for each cause
_PPOCRLABELS_CROP = re.compile(r"_crop_\d+\.\w+$")
_UNTYPED = frozenset([*PLACEHOLDERS, IGNORED])


class Collector:
    """`accepts_boxes` has the last word on a label that is no list of boxes: a user may have edited the encoder."""

    def __init__(self, settings: LabelSettings, accepts_boxes: Callable[[str], bool] | None = None) -> None:
        self.table = TableBuilder()
        self.labels = LabelSet(data_dir=settings.data_dir or "")  # its findings are filled in place
        self.kind = settings.kind or LabelKind.OTHER
        self._count = 0
        self._settings = settings
        self._accepts_boxes = accepts_boxes
        self._notes: list[tuple[Cause, str]] = []  # of one entry, which count only if it is usable

    def finish(self) -> LabelSet:
        return dataclasses.replace(self.labels, table=self.table.finish(), kind=self.kind, count=self._count)

    def add(
        self, file: LabelFile, entries: Iterable[Entry], find: ImageFinder | Finder, holds: LabelKind | None
    ) -> None:
        """`holds` is the kind of the file's labels, where that is known."""
        is_misplaced = self.kind is LabelKind.TEXTS and holds is LabelKind.BOXES
        find_one = find.find if isinstance(find, ImageFinder) else find
        remaining = iter(entries)
        while stretch := list(itertools.islice(remaining, LINES_AT_ONCE)):
            self._count += len(stretch)
            if is_misplaced or not (isinstance(find, ImageFinder) and self._take_if_plain(stretch, find)):
                for entry in stretch:
                    self._add_entry(file, entry, find_one, is_misplaced)
        self.table.origins.files.end(file.shown, len(self.table))
        for delimiter, question in file.unless_text.items():
            self.labels.unless_text.setdefault(delimiter, question)
        if file.aspect_ratios:
            self.labels.aspect_ratios[file.shown] = file.aspect_ratios

    def _take_if_plain(self, stretch: list[Entry], finder: ImageFinder) -> bool:
        """Does the work of `_add_entry` for many texts at once, if it would neither change nor note any of them."""
        lines, names, labels, _, _, extra_columns = zip(*stretch)
        if self.kind is LabelKind.BOXES or set(map(type, labels)) != {str} or any(extra_columns) or not all(labels):
            return False
        text = "".join(names + labels)
        if any(part in text for part in ("\t", "\r", "\n", "points")) or has_bad_bytes(text):
            return False
        if not _UNTYPED.isdisjoint(labels) or not finder.has_all(names):
            return False
        self.table.extend(lines, names, labels)
        return True

    def _add_entry(self, file: LabelFile, entry: Entry, find: Finder, is_misplaced: bool) -> None:
        source = source_of(file.shown, entry.line)
        self._notes = [(Cause.EXTRA_COLUMN, entry.extra_column)] if entry.extra_column else []
        name = self._find(entry.image, find)
        try:
            self.table.add(entry.line, name or "", self._checked(entry, name, is_misplaced))
        except Unusable as problem:
            self.labels.left_out.add(problem.cause, source, problem.detail)
            if self.labels.left_out[problem.cause].count <= MOST_SHOWN:
                image = name and locate_all(self.labels.data_dir, name)[0]
                self.labels.rejected[source] = (image, entry.label if isinstance(entry.label, str) else None)
            return
        except TooManyPoints as error:
            raise Refusal(
                f"{source_of(file.path, entry.line)} has a polygon of {error} points, and the limit is "
                f"{MAX_POLYGON_POINTS:,}. Simplify its outline."
            ) from error
        if name != entry.image and self._settings.data_dir is not None and "\\" in entry.image and not entry.size:
            file.peculiarities += {"backslashes in paths"} - set(file.peculiarities)
        self.labels.note(source, self._notes)

    def _note(self, cause: Cause, detail: str) -> None:
        self._notes.append((cause, detail))

    def _find(self, name: str, find: Finder) -> str | None:
        """A line may list several images for one label, of which each epoch draws one."""
        found = None if "\0" in name else find(name)
        listed = None if found else listed_names(name)
        if not listed:
            return found
        existing = list(filter(None, map(find, listed)))
        if len(existing) < len(listed):
            self._note(Cause.MISSING_ALTERNATIVE, name)
        return json.dumps(existing) if existing else None

    def _checked(self, entry: Entry, name: str | None, is_misplaced: bool) -> str:
        if isinstance(entry.label, Unusable):
            raise entry.label
        label = entry.label if isinstance(entry.label, str) else _as_json(entry.label)
        if self.kind is LabelKind.TEXTS and (is_box_list(label) or (is_misplaced and label.lstrip().startswith("["))):
            raise Unusable(Cause.DETECTION_LABEL, repr(label[:60]))
        if has_bad_bytes(line := f"{name or entry.image} {label}"):
            raise Unusable(Cause.UNDECODABLE, repr(re.sub("[\ud800-\udfff]", "\ufffd", line)))
        if name is None:
            raise Unusable(Cause.MISSING_IMAGE, (listed_names(entry.image) or [entry.image])[0])
        if self.kind is LabelKind.TEXTS:
            return _checked_text(label if entry.label else "", name)
        if self.kind is LabelKind.BOXES or not isinstance(entry.label, str):
            return self._checked_boxes(label, entry, locate_all(self.labels.data_dir, name)[0])
        return label

    def _checked_boxes(self, label: str, entry: Entry, image: str) -> str:
        counts: Counter[bool] = Counter()
        try:
            label = check_boxes(label, self._note, counts)
        except Unusable as problem:
            if not (isinstance(entry.label, str) and self._accepts_boxes and self._accepts_boxes(label)):
                raise Unusable(problem.cause, f"{entry.image}: {problem.detail}") from problem
            counts[False] += 1
        if entry.label and (entry.size or entry.is_as_stored):
            label = self._fitted(label, entry, image)
        self.labels.box_counts.update(counts)
        return label

    def _fitted(self, label: str, entry: Entry, image: str) -> str:
        """The boxes on the image as it is trained on, which the tool may have shown at another size or unturned."""
        try:
            header = Header.of(image)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            return label  # it is reported when it is loaded
        matrix = header.transform(entry.size, entry.is_as_stored, self._settings.ignores_orientation)
        sizes = ["{:g} x {:g}".format(*size) for size in (header.upright_size, entry.size or header.stored_size)]
        detail = "{} is {}, and was labelled as {}".format(os.path.basename(image), *sizes)
        if matrix is None:
            raise Unusable(Cause.OTHER_SIZE, detail)
        if np.allclose(matrix, np.eye(3)):
            return label
        self._note(Cause.MOVED_BOXES, detail + ", without its EXIF orientation" * (not (matrix.diagonal() > 0).all()))
        boxes = [{**box, "points": moved(box["points"], matrix)} for box in json.loads(label)]
        return json.dumps(boxes)


def _checked_text(label: str, image: str) -> str:
    text = one_line(re.split("[\r\n]", label)) if "\r" in label or "\n" in label else label
    if isinstance(text, Unusable):
        raise text
    if not text.strip("\t"):
        raise Unusable(Cause.EMPTY_LABEL, "nothing follows the image's name")
    if text in _UNTYPED and _PPOCRLABELS_CROP.search(image):
        raise Unusable(Cause.UNTYPED, repr(text))
    return text


def _as_json(shapes: list[Shape]) -> str:
    boxes = []
    for shape in shapes:
        text = IGNORED if shape.is_ignored or shape.text.strip() in IGNORED_TEXTS else shape.text
        boxes.append({**written_box(shape.points, text), **({"line": shape.line} if shape.line else {})})
    return json.dumps(boxes, ensure_ascii=False)
