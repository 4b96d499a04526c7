"""Finds the label files in folders, and tells each file's format."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter
from pathlib import Path
from typing import Callable, NamedTuple

from ...causes import Cause
from ...config.advice import as_overrides
from ...errors import Refusal
from ..section import DATABASE_FILE, DATABASES
from .findings import Findings
from .folders import Folders
from .formats import FORMATS, NAMES, label_files, lmdb
from .formats.adapter import Format, LabelFile
from .pairing import PPOCRLABELS, stem_of
from .settings import LabelKind, LabelSettings
from .wrong_files import known_content, never_labels, what_it_is

# Files that may hold labels in a format that is not read. A message says what they are.
OTHER_SUFFIXES = (".jsonl", ".cach", ".xlsx", ".xls", ".zip", ".box", ".hocr")
SUFFIXES = (*(suffix for each in FORMATS for suffix in each.suffixes), *OTHER_SUFFIXES)
_PREDICTIONS = re.compile(r"predicts.*\.txt|(system|det)_results\.txt")
WHAT_IS_READ = f"The labels can be: {NAMES}."


class Found(NamedTuple):
    file: LabelFile
    format: Format
    kind: LabelKind | None  # None if the file's start does not show it
    is_named: bool = False  # by the user, and not found in a folder

    @property
    def is_upstreams(self) -> bool:
        """Whether PaddleOCR reads this format too."""
        return self.format in (label_files.FORMAT, lmdb.FORMAT)

    @property
    def folder(self) -> str:
        return os.path.dirname(os.path.abspath(self.file.path))


def _recognised(file: LabelFile, start: str, formats: tuple[Format, ...] = FORMATS) -> Found | None:
    kinds = ((each, each.recognise(os.path.basename(file.path), start)) for each in formats)
    return next((Found(file, each, kind) for each, kind in kinds if kind), None)


def named_file(file: LabelFile) -> Found:
    """A file that the user has named is a label file of PaddleOCR's, unless it is plainly something else."""
    path = file.path
    settings = file.settings
    if settings.has_databases:
        return Found(file, lmdb.FORMAT, None, is_named=True)
    if not os.path.exists(path):
        remedy = f"Point {settings.key('label_file_list')} at yours."
        raise Refusal(
            f"{'The label file ' * (settings.data_dir is not None)}{path} does not exist (looked from {os.getcwd()}). "
            + ("Name the folder of labelled photos." if settings.data_dir is None else remedy)
        )
    try:
        start = file.start()
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from error
    found = _recognised(file, start)
    if never_labels(path) or (not found and known_content(start)):
        raise Refusal(f"{path} is {what_it_is(path, start)}. {WHAT_IS_READ}")
    return (found or Found(file, label_files.FORMAT, None))._replace(is_named=True)


def refuse_a_database(path: str, settings: LabelSettings) -> None:
    folder = os.path.dirname(path) if os.path.basename(path) == DATABASE_FILE else path
    if not settings.has_databases and os.path.isfile(os.path.join(folder, DATABASE_FILE)):
        overrides = as_overrides({settings.key("name"): DATABASES, settings.key("data_dir"): folder})
        raise Refusal(f"{path} is an LMDB database, not a label file. ppocr-train reads it with {overrides}")


class Search:
    """The label files in some folders. `findings` gets those that are not read."""

    def __init__(
        self, folders: Folders, shown: Callable[[str], str], settings: LabelSettings, findings: Findings
    ) -> None:
        self.found: list[Found] = []
        self.strangers: dict[str, str] = {}  # the other files, with what they are
        self._findings = findings
        for path, reason in folders.unreadable.items():
            findings.add(Cause.UNREADABLE_FOLDER, shown(path), reason)
        unknown = []
        for path in folders.paths():
            if path.lower().endswith(SUFFIXES):
                unknown += self._examine(LabelFile(path, shown(path), settings))
        self._adopt(unknown, {stem_of(os.path.basename(path)) for path in folders.images()})
        self.found.sort(key=lambda found: Path(found.file.path).parts)

    def _examine(self, file: LabelFile) -> list[tuple[LabelFile, str]]:
        """Returns the file, with what it is, if it has no known format."""
        name = os.path.basename(file.path).lower()
        try:
            start = file.start()
        except OSError as error:
            self._findings.add(Cause.UNREADABLE_FOLDER, file.shown, error.strerror or str(error))
            return []
        formats = tuple(each for each in FORMATS if name.endswith(each.suffixes) and not never_labels(name))
        found = _recognised(file, start, formats)
        if not found and start.strip() and name in PPOCRLABELS:
            found = Found(file, label_files.FORMAT, PPOCRLABELS[name])
        if not found:
            return [(file, what_it_is(file.path, start))]
        if _PREDICTIONS.fullmatch(name):
            self._findings.add(Cause.UNREAD_FILE, file.shown, "PaddleOCR writes a model's results under this name")
        else:
            self.found.append(found)
        return []

    def _adopt(self, unknown: list[tuple[LabelFile, str]], images: set[str]) -> None:
        """A file that is named after an image has its neighbours' format: it is damaged, or empty for a background."""
        usual: dict[tuple[str, str], Found] = {}  # by folder, or by none, and by suffix
        for found in self.found:
            if found.format.is_per_image and found.kind is LabelKind.BOXES:
                suffix = os.path.splitext(found.file.path)[1].lower()
                usual[found.folder, suffix] = usual["", suffix] = found
        for file, content in unknown:
            folder, name = os.path.split(file.path)
            suffix = os.path.splitext(name)[1].lower()
            like = usual.get((folder, suffix)) or (usual.get(("", suffix)) if content == "empty" else None)
            if like and stem_of(name) in images:
                self.found.append(like._replace(file=file))
            else:
                self.strangers[file.shown] = content

    def choose(self, kind: LabelKind | None) -> list[Found]:
        """The files of one kind, PPOCRLabel's first. Photos win over crops, which are often cut from them."""
        if kind is None or kind not in {found.kind for found in self.found}:
            has_boxes = any(found.kind is LabelKind.BOXES and not _is_background(found) for found in self.found)
            has_crops = any(found.kind is LabelKind.TEXTS for found in self.found)
            kind = LabelKind.TEXTS if has_crops and not has_boxes else LabelKind.BOXES
        chosen = [found for found in self.found if found.kind is kind]
        folders = {found.folder for found in chosen}
        for found in self.found:
            is_their_export = _has_its_own_name(found) and found.folder in folders
            if found.kind is not kind and not is_their_export:
                self._findings.add(Cause.UNREAD_FILE, found.file.shown, f"the others have {kind.value}, and it has not")
        chosen = self._without_rivals(chosen)
        return sorted(chosen, key=lambda found: (not _has_its_own_name(found), FORMATS.index(found.format)))

    def _without_rivals(self, chosen: list[Found]) -> list[Found]:
        """Several lists in one folder may be a split or old versions, which must not be poured together."""
        lists = [found for found in chosen if not found.format.is_per_image]
        counts = Counter((found.folder, found.format) for found in lists)
        rivals = [found for found in lists if counts[found.folder, found.format] > 1 and not _has_its_own_name(found)]
        if rivals and len(rivals) == len(chosen):
            raise Refusal(
                f"{rivals[0].folder} holds several label files: {', '.join(each.file.shown for each in rivals[:6])}. "
                "Name those to use in place of the folder. --val takes others."
            )
        for found in rivals:
            self._findings.add(Cause.UNREAD_FILE, found.file.shown, "its folder has several: name it to use it")
        passed_over = {found.file.path for found in rivals}
        return [found for found in chosen if found.file.path not in passed_over]

    def what_was_found(self) -> str:
        """Sentences about some of the files that are in no known format."""
        sentences: dict[str, str] = {}  # one for each sort of file
        for name, content in self.strangers.items():
            sentences.setdefault(content[:14], f"{name} is {content}. ")
        return "".join(itertools.islice(sentences.values(), 4))


def _has_its_own_name(found: Found) -> bool:
    return os.path.basename(found.file.path).lower() in PPOCRLABELS


def _is_background(found: Found) -> bool:
    return found.format is label_files.FORMAT and not any("{" in line for _, line in found.file.text().lines())
