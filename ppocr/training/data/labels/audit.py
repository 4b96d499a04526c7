"""Checks every line of a section's label files before training, and keeps the usable ones."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from typing import Any, Callable, Iterable, Iterator, Mapping

import numpy as np

from ...causes import Cause
from ...errors import Refusal
from ..section import Section
from .box_labels import MAX_POLYGON_POINTS, TooManyPoints, check_boxes
from .findings import Audit, Unusable
from .image_paths import ImageFinder, suggest_data_dir
from .label_files import LabelFile, short_names
from .table import SampleTable, TableBuilder
from .text_labels import TextLabels, accepts

Note = Callable[[Cause, str], None]

LINES_AT_ONCE = 256


class Auditor:
    """`transforms` are the section's, by name. Their label encoder has the last word: a user may have edited it."""

    def __init__(self, section: Section, transforms: Mapping[str, Any]) -> None:
        self.audit = Audit(section.mode)
        self.label_files: list[LabelFile] = []
        self._section = section
        self._transforms = transforms
        encoder = transforms.get(section.text_encoder or "")
        self._text = TextLabels.measure(section, encoder) if encoder else None
        self._check_label = self._label_check()
        self._file, self._line = "", 0
        self._alterations: list[tuple[Cause, str]] = []

    def read(self) -> SampleTable:
        paths = self._section.label_files
        if not paths:
            raise Refusal(f"{self._section.key('label_file_list')} names no file. List your label files there.")
        table, finder = TableBuilder(), ImageFinder(self._section.data_dir)
        for path, self._file in zip(paths, short_names(paths)):
            label_file = LabelFile(path, self._section, finder, self._text.characters if self._text else None)
            self._read_file(label_file, finder, table)
            table.end_file(self._file)
            self.label_files.append(label_file)
        finder.forget_listings()
        if self._text:
            self._summarise_text(self._text)
        self._add_remedies()
        return table.finish()

    def fit_time_steps(self, table: SampleTable, steps: int, remedy: Callable[[int], str]) -> SampleTable:
        """Leaves out the labels that CTC cannot align. `remedy` is given the most steps that one of them needs."""
        self.audit.time_steps = steps
        needed = np.asarray(self._text.needed_steps if self._text else [])
        too_long = np.flatnonzero(needed > steps).tolist()
        if not too_long:
            return table
        for row in too_long:
            detail = f"{table[row][1]!r} needs {needed[row]} steps, the model has {steps}"
            self.audit.unusable.add(Cause.OVER_TIME_STEPS, table.source(row), detail)
        self.audit.unusable[Cause.OVER_TIME_STEPS].remedy = remedy(int(needed.max()))
        return table.only(needed <= steps)

    def _label_check(self) -> Callable[[str, Note], str]:
        if self._text:
            return self._text.check
        if "DetLabelEncode" in self._transforms:
            return self._check_boxes
        if "ClsLabelEncode" in self._transforms:
            return self._check_class
        return lambda label, note: label

    def _read_file(self, label_file: LabelFile, finder: ImageFinder, table: TableBuilder) -> None:
        peculiarities = dict.fromkeys(label_file.peculiarities)
        check_label, note, alterations = self._check_label, self._note, self._alterations
        for line, name, label in self._doubtful_rows(label_file, finder, table):
            self._line = line
            try:
                if label is None:
                    raise Unusable(Cause.NO_LABEL, repr(name))
                if not (name.isascii() and label.isascii()):
                    _check_decoded(name + label)
                found = finder.find(name) or self._find_listed(name, finder)
                if found is not name and not found.startswith("["):
                    peculiarities["backslashes in paths" if "\\" in name else "paths spelt otherwise on disk"] = None
                table.add(self._line, found, check_label(label, note))
            except Unusable as problem:
                self.audit.unusable.add(problem.cause, self._source, problem.detail)
                alterations.clear()
            except TooManyPoints as error:
                raise Refusal(
                    f"{label_file.path}:{self._line} has a polygon of {error} points, and the limit is "
                    f"{MAX_POLYGON_POINTS:,}. Simplify its outline."
                ) from error
            while alterations:
                cause, detail = alterations.pop(0)
                self.audit.altered.add(cause, self._source, detail)
        if peculiarities:
            self.audit.formats[label_file.path] = list(peculiarities)

    def _doubtful_rows(
        self, label_file: LabelFile, finder: ImageFinder, table: TableBuilder
    ) -> Iterator[tuple[int, str, str | None]]:
        """Stretches of flawless text lines go straight into the table, in half the time."""
        rows, text = label_file.rows(), self._text
        while stretch := list(itertools.islice(rows, LINES_AT_ONCE)):
            self.audit.lines += len(stretch)
            lines, names, labels = zip(*stretch)
            is_whole = None not in labels and "".join(names).isprintable()
            if text and is_whole and tuple(map(finder.find, names)) == names and text.take_if_flawless(labels):
                table.extend(lines, names, labels)
            else:
                yield from stretch

    @property
    def _source(self) -> str:
        return f"{self._file}:{self._line}"

    def _note(self, cause: Cause, detail: str) -> None:
        self._alterations.append((cause, detail))

    def _find_listed(self, name: str, finder: ImageFinder) -> str:
        """A line may list several images for one label, of which each epoch draws one."""
        listed = listed_names(name)
        found = [spelling for spelling in map(finder.find, listed or []) if spelling]
        if not listed or not found:
            raise Unusable(Cause.MISSING_IMAGE, listed[0] if listed else name)
        if len(found) < len(listed):
            self._note(Cause.MISSING_ALTERNATIVE, name)
        return json.dumps(found)

    def _check_boxes(self, label: str, note: Note) -> str:
        try:
            return check_boxes(label, note)
        except Unusable:
            if accepts(self._transforms["DetLabelEncode"], label, "polys"):
                return label
            raise

    def _check_class(self, label: str, note: Note) -> str:
        for spelling in (label, label.strip()):
            if accepts(self._transforms["ClsLabelEncode"], spelling):
                return spelling
        classes = self._section.arguments("ClsLabelEncode").get("label_list")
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
            Cause.NO_LABEL: lambda: f"A line is an image's path, a tab and the label; {key('delimiter')} sets another.",
            Cause.UNDECODABLE: lambda: f"Save the whole file as UTF-8, or name its encoding in {key('encoding')}.",
            Cause.UNKNOWN_CLASS: lambda: "List every class in Global.label_list, in quotes.",
            Cause.BAD_BOXES: lambda: 'A label reads [{"transcription": "text", "points": [[x, y], ...]}, ...].',
        }
        for cause in remedies.keys() & self.audit.unusable.keys():
            self.audit.unusable[cause].remedy = remedies[cause]()

    def _missing_image_remedy(self) -> str:
        section = self._section
        places = self.audit.unusable[Cause.MISSING_IMAGE].places
        names = [name for _, name in places[:: max(1, len(places) // 5)]][:5]
        folder = suggest_data_dir(names, section.data_dir, section.label_files)
        if folder:
            return f"They do exist under {folder}: set {section.key('data_dir')} to that."
        bare_names = [name.replace("\\", "/").rpartition("/")[2] for name in names]
        folder = suggest_data_dir(bare_names, section.data_dir, section.label_files) if bare_names != names else ""
        if folder:
            return f"Files of these names are in {folder}: correct the folders in the label file."
        start = f"Paths in a label file start from {section.key('data_dir')}, which is {section.data_dir or 'unset'}."
        garbled = f" If the names look garbled, name the label file's encoding in {section.key('encoding')}."
        return start if "".join(names).isascii() else start + garbled

    def _length_remedy(self) -> str:
        assert self._text
        extra = self._text.max_text_length - self._text.longest
        tokens = f", as {extra} of its {self._text.max_text_length} places go to the head's own tokens" if extra else ""
        return (
            f"The limit is {self._text.longest} characters{tokens}. "
            f"-o Global.max_text_length={self._text.longest_seen + extra} would fit them all."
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


def listed_names(name: str) -> list[str] | None:
    if not name.startswith("["):
        return None
    try:
        names = json.loads(name)
    except (ValueError, RecursionError):
        return None
    return names if all(isinstance(entry, str) for entry in names) else None


def _check_decoded(line: str) -> None:
    try:
        line.encode()
    except UnicodeEncodeError as error:
        raise Unusable(Cause.UNDECODABLE, repr(line.encode("utf-8", "surrogateescape"))) from error
