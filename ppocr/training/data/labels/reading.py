"""The one reader of labels: files or folders in any format, to a `LabelSet`."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
from pathlib import Path
from typing import Callable, Iterable, Sequence

from ...causes import Cause
from ...compat import host
from ...config.advice import as_overrides
from ...errors import Refusal
from ..section import DATABASE_FILE, LABEL_FILE_DATASETS, Section
from .checking import Collector
from .discovery import WHAT_IS_READ, Found, Search, named_file, refuse_a_database
from .encoders import accepts
from .findings import Findings, Unusable
from .folders import Folders
from .formats import label_files
from .formats.adapter import MALFORMED, Entry, LabelFile
from .image_paths import ImageFinder, listed_names, looks_like_image
from .label_set import LabelSet
from .pairing import Finder, NamesakeFinder, finder_for, is_ppocrlabels, parts_of
from .remedies import add_remedies
from .settings import LabelKind, LabelSettings
from .table import source_of
from .wrong_files import what_it_is


class RunLabels:
    """The labels of one run. Each section's files are read when they are first asked for, and not again."""

    def __init__(self) -> None:
        self._sets: dict[tuple[str, ...], LabelSet] = {}

    def of(self, section: Section) -> LabelSet:
        """The config need not be resolved."""
        settings = LabelSettings.of(section)
        paths = section.label_files
        _require_label_files(section)
        key = (repr(dataclasses.replace(settings, mode="")), *paths)
        if key not in self._sets:
            reader = _Reader(settings, _box_encoder_test(section))
            for path, name in zip(paths, short_names(paths)):
                reader.read({path: name}, names_its_folder=True)
            self._sets[key] = reader.finish(paths)
        return self._sets[key]


def read_labels(paths: Sequence[str | Path], settings: LabelSettings, others: Iterable[str | Path] = ()) -> LabelSet:
    """`paths` are files or folders. `others` are files and folders inside them to pass over."""
    given = list(dict.fromkeys(map(str, paths)))
    reader = _Reader(settings)
    reader.read(dict(zip(given, short_names(given))), len(given) > 1, others)
    return reader.finish(given)


def labelled_images(folders: Iterable[str | Path]) -> set[str]:
    """The real paths of the photos that have a label, even one that cannot be used."""
    reader = _Reader(LabelSettings(kind=LabelKind.BOXES, needs_box_texts=False))
    tree = Folders(folders)
    reader.read_files(Search(tree, str, reader.settings, Findings()).found, tree)
    return set(map(os.path.realpath, reader.labelled))


def short_names(paths: list[str]) -> list[str]:
    """What messages call each file: its name, or its path where names repeat."""
    names = [os.path.basename(os.path.abspath(path)) for path in paths]
    return [name if names.count(name) == 1 else path for name, path in zip(names, paths)]


def _require_label_files(section: Section) -> None:
    if section.dataset.get("name") not in LABEL_FILE_DATASETS:
        raise Refusal(
            f"{section.key('name')} is {section.dataset.get('name')}, whose labels cannot be read ahead, as "
            "Global.fine_tune=true and an automatic dictionary need. Use label files or LMDB, or choose the settings "
            "yourself, with Global.fine_tune=as_written."
        )
    if not section.label_files and section.has_databases:
        raise Refusal(
            f"{section.key('data_dir')} is {section.data_dir or 'unset'}, and there is no LMDB database "
            f"({DATABASE_FILE}) in that folder or below it. For label files, use "
            f"{as_overrides({section.key('name'): 'SimpleDataSet'})}"
        )
    if not section.label_files:
        raise Refusal(f"{section.key('label_file_list')} names no file. List your label files there.")


def _box_encoder_test(section: Section) -> Callable[[str], bool]:
    @functools.lru_cache(None)
    def encoder() -> object:
        own = [transform for transform in section.dataset["transforms"] if "DetLabelEncode" in transform]
        with host.building(section.key("transforms.DetLabelEncode")):
            return host.create_operators(own, section.config["Global"])[0]

    return lambda label: section.has_boxes and accepts(encoder(), label, "polys")


class _Reader:
    def __init__(self, settings: LabelSettings, accepts_boxes: Callable[[str], bool] | None = None) -> None:
        self.settings = settings
        self.labelled: dict[str, str] = {}  # the images that were searched for and found, with their label files
        self._collector = Collector(settings, accepts_boxes)
        self._findings = self._collector.labels.doubtful
        self._in_data_dir = ImageFinder(settings.data_dir or "")
        self._strangers = ""
        self._folders: list[str] = []  # of the label files at hand
        self._real_folder = functools.lru_cache(None)(os.path.realpath)

    def finish(self, paths: list[str]) -> LabelSet:
        labels = self._collector.finish()
        add_remedies(labels, self.settings, paths, self._strangers)
        return labels

    def read(self, names: dict[str, str], names_its_folder: bool, others: Iterable[str | Path] = ()) -> None:
        """Files and folders, with what messages call them, as one entry of `label_file_list`."""
        for path in names:
            refuse_a_database(path, self.settings)
        tops = [path for path in names if os.path.isdir(path) and not self.settings.has_databases]

        def shown(path: str) -> str:
            top = next(top for top in tops if os.path.join(path, "").startswith(os.path.join(os.path.abspath(top), "")))
            inside = path[len(os.path.abspath(top)) :].replace(os.sep, "/").lstrip("/")
            return f"{names[top]}/{inside}".rstrip("/") if names_its_folder or not inside else inside

        found = [named_file(LabelFile(path, name, self.settings)) for path, name in names.items() if path not in tops]
        self._require_one_kind(found)
        tree = Folders(tops, [*others, *(each.file.path for each in found)])
        search = Search(tree, shown, self.settings, self._findings)
        images = tree.images()
        found += search.choose(self.settings.kind or next((each.kind for each in found), None))
        self._strangers = self._strangers or search.what_was_found()
        if not found:
            unread = [finding.summary(cause) + " " for cause, finding in self._findings.items()]
            raise Refusal(
                f"{', '.join(names)} holds no labels, and {len(images):,} images. {search.what_was_found()}"
                f"{''.join(unread)}{WHAT_IS_READ}"
            )
        self.labelled = {}
        self.read_files(found, tree)
        for path in images:
            if self._real(path) not in self.labelled:
                self._findings.add(Cause.UNLABELLED, shown(path), "no label file names it")
        table = self._collector.table
        table.origins.listed.end(", ".join(names.values()), len(table))

    def _require_one_kind(self, named: list[Found]) -> None:
        kinds = {found.kind: found.file.path for found in named if found.kind}
        if not self.settings.kind and len(kinds) > 1:
            raise Refusal(f"{kinds[LabelKind.BOXES]} labels photos, and {kinds[LabelKind.TEXTS]} crops. Give one kind.")

    def read_files(self, found: list[Found], tree: Folders) -> None:
        if not self.settings.kind:
            self._collector.kind = next((each.kind for each in found if each.kind), LabelKind.TEXTS)
        self._folders = list({each.folder for each in found})
        namesakes = self._namesakes(found, tree)
        for _, run in itertools.groupby(found, lambda each: each.format):
            files = list(run)
            entries = {each.file.path: self._entries(each) for each in files}
            parts: dict[str, list[Found]] = {}
            for each in files:
                parts.setdefault(each.folder if each.format.is_per_image else each.file.path, []).append(each)
            if files[0].format.settle:
                joined = {
                    place: [entry for each in part for entry in entries[each.file.path]]
                    for place, part in parts.items()
                }
                files[0].format.settle(joined, self.settings)
            for place, part in parts.items():
                for each in part:
                    self._add(each, entries[each.file.path], namesakes)
                self._end_part(place, part)

    def _namesakes(self, found: list[Found], tree: Folders) -> NamesakeFinder:
        """The images of files that label one each are in the given folders, beside those files, or in `data_dir`."""
        files = [os.path.abspath(each.file.path) for each in found if each.format.is_per_image]
        searched = Folders()
        searched.files.update(tree.files if files else {})
        for folder in set(map(os.path.dirname, files)) - tree.files.keys():
            searched.add_one(folder)
        if files and self.settings.data_dir and not any(map(looks_like_image, searched.paths())):
            searched.add(os.path.abspath(self.settings.data_dir))
        lists = [each.folder for each in found if not each.format.is_per_image]
        return NamesakeFinder(searched, files, lists)

    def _entries(self, found: Found) -> Iterable[Entry]:
        if found.is_upstreams:  # which may be too large to hold
            return found.format.read(found.file)
        try:
            return list(found.format.read(found.file))
        except (*MALFORMED, OSError) as error:
            reason = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
            problem = f"not valid as {found.format.name}: {reason}"
            if not found.format.is_per_image:
                raise Refusal(f"{found.file.path} is {problem}.") from error
            return [Entry(0, "", Unusable(Cause.DAMAGED_FILE, problem))]

    def _add(self, found: Found, entries: Iterable[Entry], namesakes: NamesakeFinder) -> None:
        file = found.file
        count = len(self._collector.table)
        if found.is_upstreams and found.is_named and self.settings.data_dir is not None and not self._has_moved(found):
            self._collector.add(file, entries, self._in_data_dir, found.kind)
        else:
            entries = list(entries)
            if found.format.is_per_image:
                find: Finder = functools.partial(namesakes.find, file.path)
                entries = [each._replace(image=each.image or namesakes.name_for(file.path)) for each in entries]
            else:
                names = [name for entry in entries for name in listed_names(entry.image) or [entry.image]]
                find = finder_for(file.path, names, self.settings.data_dir, self._folders, not found.is_upstreams)
            find = functools.lru_cache(None)(find)
            entries = [entry for entry in entries if self._is_first_label(file, entry, find)]
            self._collector.add(file, entries, lambda name: self._table_name(find(name)), found.kind)
        if not found.kind and found.format is label_files.FORMAT and len(self._collector.table) == count:
            self._refuse_unless_a_list(file)

    def _has_moved(self, found: Found) -> bool:
        """PPOCRLabel's paths start with the name that their folder had at the time, which another may have now."""
        if not is_ppocrlabels(found.file.path):
            return False
        names = [parts_of(line.partition("\t")[0]) for line in found.file.start().split("\n")]
        beside = ImageFinder(found.folder)
        stale = [name for name in names if len(name) == 2 and name[0] != os.path.basename(found.folder)]
        has_moved = any(beside.find(name[1]) for name in stale) and not any(beside.find("/".join(n)) for n in stale)
        if has_moved:
            found.file.peculiarities.append("a folder that was renamed, so the photos beside this file are used")
        return has_moved

    def _is_first_label(self, file: LabelFile, entry: Entry, find: Finder) -> bool:
        images = filter(None, map(find, listed_names(entry.image) or [entry.image]))
        others = {self.labelled.setdefault(self._real(image), file.shown) for image in images} - {file.shown}
        if others:
            detail = f"{min(others)} labels {entry.image} too"
            self._findings.add(Cause.LABELLED_TWICE, source_of(file.shown, entry.line), detail)
        return not others

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.normcase(os.path.join(self._real_folder(folder), name))

    def _table_name(self, path: str | None) -> str | None:
        """From `data_dir` where it can be, so that moving the data leaves its fingerprint as it was."""
        start = os.path.join(os.path.abspath(self.settings.data_dir or "."), "")
        if path and self.settings.data_dir is not None and path.startswith(start):
            return path[len(start) :].replace(os.sep, "/")
        return path

    def _refuse_unless_a_list(self, file: LabelFile) -> None:
        """For a file that gave no sample, and in whose start no line has an image's name and a label."""
        start = file.start()
        words = start.replace(",", " ").split()
        if words and "\t" not in start and not self.settings.delimiter and not any(map(looks_like_image, words)):
            raise Refusal(f"{file.path} is {what_it_is(file.path, start)}, and names no image. {WHAT_IS_READ}")

    def _end_part(self, place: str, part: list[Found]) -> None:
        table = self._collector.table
        table.origins.parts.end(place, len(table))
        recognised = part[0].file.peculiarities if part[0].is_upstreams else [part[0].format.name]
        if recognised:
            self._collector.labels.formats[place] = recognised
