"""Checks every line of a section's label files before training, and keeps the usable ones."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from typing import Any, Callable, Iterable, Iterator, Mapping

import numpy as np

from ...causes import Cause
from ...config.advice import as_overrides
from ...errors import Refusal
from ..section import DATABASE_FILE, Section
from . import wrong_files
from .box_labels import MAX_POLYGON_POINTS, TooManyPoints, check_boxes
from .databases import Database
from .findings import DOUBTFUL, Audit, Unusable
from .image_paths import ImageFinder, listed_names, suggest_data_dirs
from .label_files import LabelFile, open_labels, short_names
from .table import SampleTable, TableBuilder
from .text_labels import TextLabels, accepts

Note = Callable[[Cause, str], None]

LINES_AT_ONCE = 256
MOST_CLASSES = 12  # that a remedy offers to add
REMEDIES = {
    Cause.DETECTION_LABEL: wrong_files.CUT_CROPS,
    Cause.LOWERCASED: "The label encoder knows no capitals. -o Global.character_dict_path=auto can keep them.",
    Cause.DEGENERATE_POLYGON: "A box needs three corners or more, in pixels and in their order around it.",
    Cause.CROSSED_EDGES: (
        "The model is taught only part of such a box, and the metric passes over it. List the corners in their order "
        "around the box: top left, top right, bottom right, bottom left."
    ),
    Cause.REPEATED_BOX: "The metric counts one of the two as missed. Remove it.",
    Cause.RELABELLED_BOX: "One of the two is likely wrong, and the metric counts it as missed. Remove it.",
}


class Auditor:
    """`transforms` are the section's, by name. Their label encoder has the last word: a user may have edited it."""

    def __init__(self, section: Section, transforms: Mapping[str, Any]) -> None:
        self.audit = Audit(section.mode)
        self.label_files: list[LabelFile | Database] = []
        self._section = section
        self._transforms = transforms
        encoder = transforms.get(section.text_encoder or "")
        self.text = TextLabels.measure(section, encoder) if encoder else None
        self._check_label = self._label_check()
        self.audit.has_boxes = self._check_label == self._check_boxes
        self._reads_crops = bool(section.text_encoder) or "ClsLabelEncode" in transforms
        self._unknown_classes: set[str] = set()

    def read(self) -> SampleTable:
        paths = self._section.label_files
        if not paths and self._section.has_databases:
            raise Refusal(
                f"{self._section.key('data_dir')} is {self._section.data_dir or 'unset'}, and there is no LMDB "
                f"database ({DATABASE_FILE}) in that folder or below it. For label files, use "
                f"{as_overrides({self._section.key('name'): 'SimpleDataSet'})}"
            )
        if not paths:
            raise Refusal(f"{self._section.key('label_file_list')} names no file. List your label files there.")
        table, finder = TableBuilder(), ImageFinder(self._section.data_dir)
        for path, file in zip(paths, short_names(paths)):
            label_file = open_labels(path, self._section, finder, self.text.characters if self.text else None)
            if self.text:
                self.text.start_file((label for _, _, label in label_file.rows() if label), path)
            self._read_file(label_file, file, finder, table)
            table.end_file(file)
            self.label_files.append(label_file)
        finder.forget_listings()
        if self.text:
            self._summarise_text(self.text)
        self._add_remedies()
        return table.finish()

    def fit_time_steps(self, table: SampleTable, steps: int, remedy: Callable[[int], str]) -> SampleTable:
        """Leaves out the labels that CTC cannot align. `remedy` is given the most steps that one of them needs."""
        self.audit.time_steps = steps
        needed = np.asarray(self.text.needed_steps if self.text else [])
        too_long = np.flatnonzero(needed > steps).tolist()
        if not too_long:
            return table
        for row in too_long:
            detail = f"{table[row][1]!r} needs {needed[row]} steps, the model has {steps}"
            self.audit.unusable.add(Cause.OVER_TIME_STEPS, table.source(row), detail)
        self.audit.unusable[Cause.OVER_TIME_STEPS].remedy = remedy(int(needed.max()))
        return table.only(needed <= steps)

    def _label_check(self) -> Callable[[str, Note], str]:
        if self.text:
            return self.text.check
        if "DetLabelEncode" in self._transforms:
            return self._check_boxes
        if "ClsLabelEncode" in self._transforms:
            return self._check_class
        return lambda label, note: label

    def _read_file(self, label_file: LabelFile | Database, file: str, finder: ImageFinder, table: TableBuilder) -> None:
        peculiarities = dict.fromkeys(label_file.peculiarities)
        notes: list[tuple[Cause, str]] = []  # of one line, which count only if it is usable

        def note(cause: Cause, detail: str) -> None:
            notes.append((cause, detail))

        for line, name, label in self._doubtful_rows(label_file, finder, table):
            try:
                if label is None:
                    raise Unusable(Cause.NO_LABEL, repr(name))
                if self._reads_crops and wrong_files.is_box_list(label):
                    raise Unusable(Cause.DETECTION_LABEL, repr(label[:60]))
                if line in label_file.extra_columns:
                    note(Cause.EXTRA_COLUMN, label_file.extra_columns[line])
                if not (name.isascii() and label.isascii()):
                    _check_decoded(name + label)
                found = finder.find(name) or _find_listed(name, finder, note)
                if found is not name and not found.startswith("["):
                    peculiarities["backslashes in paths" if "\\" in name else "paths spelt otherwise on disk"] = None
                table.add(line, found, self._check_label(label, note))
            except Unusable as problem:
                self.audit.unusable.add(problem.cause, f"{file}:{line}", problem.detail)
                notes.clear()
            except TooManyPoints as error:
                raise Refusal(
                    f"{label_file.path}:{line} has a polygon of {error} points, and the limit is "
                    f"{MAX_POLYGON_POINTS:,}. Simplify its outline."
                ) from error
            while notes:
                cause, detail = notes.pop(0)
                (self.audit.doubtful if cause in DOUBTFUL else self.audit.altered).add(cause, f"{file}:{line}", detail)
        if peculiarities:
            self.audit.formats[label_file.path] = list(peculiarities)

    def _doubtful_rows(
        self, label_file: LabelFile | Database, finder: ImageFinder, table: TableBuilder
    ) -> Iterator[tuple[int, str, str | None]]:
        """Stretches of flawless text lines go straight into the table, in half the time."""
        rows, text = label_file.rows(), self.text
        while stretch := list(itertools.islice(rows, LINES_AT_ONCE)):
            self.audit.lines += len(stretch)
            lines, names, labels = zip(*stretch)
            is_whole = None not in labels and "".join(names).isprintable() and not label_file.extra_columns
            is_whole = is_whole and not any(map(wrong_files.is_box_list, labels))
            if text and is_whole and tuple(map(finder.find, names)) == names and text.take_if_flawless(labels):
                table.extend(lines, names, labels)
            else:
                yield from stretch
            label_file.extra_columns.clear()

    def _check_boxes(self, label: str, note: Note) -> str:
        try:
            return check_boxes(label, note, self.audit.boxes)
        except Unusable:
            if accepts(self._transforms["DetLabelEncode"], label, "polys"):
                self.audit.boxes[False] += 1
                return label
            raise

    def _check_class(self, label: str, note: Note) -> str:
        for spelling in (label, label.strip()):
            if accepts(self._transforms["ClsLabelEncode"], spelling):
                if spelling != label:
                    note(Cause.TRIMMED, repr(label))
                self.audit.classes[spelling] += 1
                return spelling
        classes = self._section.arguments("ClsLabelEncode").get("label_list")
        if len(self._unknown_classes) <= MOST_CLASSES:
            self._unknown_classes.add(label.strip())
        raise Unusable(Cause.UNKNOWN_CLASS, f"{label!r} is not one of {classes}")

    def _summarise_text(self, text: TextLabels) -> None:
        audit = self.audit
        audit.characters = text.character_counts()
        audit.unknown_characters = Counter({c: n for c, n in audit.characters.items() if c not in text.characters})
        counts = np.bincount(np.asarray(text.needed_steps, np.int64))
        audit.needed_steps = Counter({int(steps): int(counts[steps]) for steps in np.flatnonzero(counts)})
        audit.longest_label = text.longest

    def _add_remedies(self) -> None:
        key = self._section.key
        remedies: dict[Cause, Callable[[], str]] = {
            Cause.MISSING_IMAGE: self._missing_image_remedy,
            Cause.OVER_MAX_LENGTH: self._length_remedy,
            Cause.NO_KNOWN_CHARACTER: self._dictionary_remedy,
            Cause.NO_LABEL: self._no_label_remedy,
            Cause.UNDECODABLE: lambda: f"Save the whole file as UTF-8, or name its encoding in {key('encoding')}.",
            Cause.UNKNOWN_CLASS: self._class_remedy,
            Cause.BAD_BOXES: self._boxes_remedy,
        }
        for findings in (self.audit.unusable, self.audit.altered, self.audit.doubtful):
            for cause, finding in findings.items():
                finding.remedy = remedies[cause]() if cause in remedies else REMEDIES.get(cause, "")
        if Cause.EXTRA_COLUMN in self.audit.altered:
            setting = as_overrides({key("extra_columns"): False})
            self.audit.altered[Cause.EXTRA_COLUMN].remedy = f"If it is part of the label, use {setting}"

    def _other_kind_of_file(self) -> str:
        return next(filter(None, map(wrong_files.what_it_is, self._section.label_files)), "")

    def _no_label_remedy(self) -> str:
        if self._section.has_databases:
            return "The database has no label-NNNNNNNNN for these. Its num-samples may be too high."
        form = f"A line is an image's path, a tab and the label; {self._section.key('delimiter')} sets another."
        return self._other_kind_of_file() + form

    def _class_remedy(self) -> str:
        if len(self._unknown_classes) > MOST_CLASSES:
            return "There are so many different labels that this may be a recognition label file."
        listed = map(str, self._section.arguments("ClsLabelEncode").get("label_list") or ())
        classes = list(dict.fromkeys([*listed, *sorted(self._unknown_classes)]))
        settings = as_overrides({"Global.label_list": classes, "Architecture.Head.class_dim": len(classes)})
        return f"List every class in Global.label_list, in quotes: {settings} does."

    def _boxes_remedy(self) -> str:
        form = 'A label reads [{"transcription": "text", "points": [[x, y], ...]}, ...].'
        has_lists = any("[" in detail for _, detail in self.audit.unusable[Cause.BAD_BOXES].places[:20])
        return form if has_lists else f"{wrong_files.NEEDS_BOXES} {form}"

    def _missing_image_remedy(self) -> str:
        section = self._section
        if section.has_databases:
            return "The database has a label for these, and no image-NNNNNNNNN."
        places = self.audit.unusable[Cause.MISSING_IMAGE].places
        names = [name for _, name in places[:: max(1, len(places) // 5)]][:5]
        folders = suggest_data_dirs(names, section.data_dir, section.label_files)
        if folders:
            setting = as_overrides({section.key("data_dir"): folders[0]})
            which = " in the first" if len(folders) > 1 else ""
            return f"They do exist under {' or '.join(folders)}: {setting} finds them{which}."
        bare_names = [name.replace("\\", "/").rpartition("/")[2] for name in names]
        folders = suggest_data_dirs(bare_names, section.data_dir, section.label_files) if bare_names != names else []
        if folders:
            return f"Files of these names are in {' or '.join(folders)}: correct the folders in the label file."
        start = f"Paths in a label file start from {section.key('data_dir')}, which is {section.data_dir or 'unset'}."
        garbled = f" If the names look garbled, name the label file's encoding in {section.key('encoding')}."
        return self._other_kind_of_file() + (start if "".join(names).isascii() else start + garbled)

    def _length_remedy(self) -> str:
        assert self.text
        extra = self.text.max_text_length - self.text.longest
        tokens = f", as {extra} of its {self.text.max_text_length} places go to the head's own tokens" if extra else ""
        return (
            f"The limit is {self.text.longest} characters{tokens}. "
            f"-o Global.max_text_length={self.text.longest_seen + extra} would fit them all."
        )

    def _dictionary_remedy(self) -> str:
        return (
            f"The dictionary is {self._section.config['Global'].get('character_dict_path') or 'digits and a to z'}; "
            "-o Global.character_dict_path=auto builds one from the training labels."
            + encoding_remedy(self._section, self.audit.unknown_characters)
        )


def encoding_remedy(section: Section, unknown_characters: Iterable[str]) -> str:
    """A sentence to append. A wrong encoding, of the labels or of the dictionary, spares ASCII."""
    if "".join(unknown_characters).isascii():
        return ""
    return (
        f" If a file was read in the wrong encoding, name the right one in {section.key('encoding')} for the labels, "
        "or in Global.character_dict_encoding for the dictionary."
    )


def _find_listed(name: str, finder: ImageFinder, note: Note) -> str:
    """A line may list several images for one label, of which each epoch draws one."""
    listed = listed_names(name)
    found = [spelling for spelling in map(finder.find, listed or []) if spelling]
    if not listed or not found:
        raise Unusable(Cause.MISSING_IMAGE, listed[0] if listed else name)
    if len(found) < len(listed):
        note(Cause.MISSING_ALTERNATIVE, name)
    return json.dumps(found)


def _check_decoded(line: str) -> None:
    try:
        line.encode()
    except UnicodeEncodeError as error:
        raise Unusable(Cause.UNDECODABLE, repr(line.encode("utf-8", "surrogateescape"))) from error
