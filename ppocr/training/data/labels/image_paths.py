"""Finds the images that label files name."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Iterable, Iterator

from ...runtime.downloads import is_url
from . import databases

IMAGE_SUFFIX = r"\.(?i:jpe?g|jfif|png|bmp|gif|tiff?|webp|p[bgp]m|jp2|avif|hei[cf])"
IMAGE_NAME = re.compile(rf"{IMAGE_SUFFIX}(\"\s*\])?$")

# Listing a folder is far cheaper than asking for each file, once many of its files are wanted.
LOOKUPS_BEFORE_LISTING = 64
MAX_LISTED_NAMES = 2_000_000
MAX_FOLDERS_TRIED = 300


def looks_like_image(name: str) -> bool:
    return is_url(name) or IMAGE_NAME.search(name) is not None


def locate(data_dir: str, name: str) -> str:
    return name if is_url(name) else os.path.join(data_dir, name)


def listed_names(name: str) -> list[str] | None:
    if not name.startswith("["):
        return None
    try:
        names = json.loads(name)
    except (ValueError, RecursionError):
        return None
    return names if all(isinstance(entry, str) for entry in names) else None


def locate_all(data_dir: str, name: str) -> list[str]:
    """A line names one image, or a JSON list of them."""
    return [locate(data_dir, each) for each in listed_names(name) or [name]]


class ImageFinder:
    def __init__(self, data_dir: str) -> None:
        self.data_dir = data_dir
        self._listings: dict[str, frozenset[str]] = {}
        self._lookups: Counter[str] = Counter()
        self._listed_names = 0

    def find(self, name: str) -> str | None:
        """The spelling of `name` under which the image exists. Addresses are taken on trust."""
        if os.sep == "\\":
            name = name.replace("\\", "/")  # so that its folder can be listed
        if self.exists(name) or is_url(name):
            return name
        plain = name.strip(" \t\ufeff\xa0").replace("\\", "/")
        spellings = {plain: None, **{unicodedata.normalize(form, plain): None for form in ("NFC", "NFD")}}
        return next((other for other in spellings if other != name and (is_url(other) or self.exists(other))), None)

    def has_all(self, names: Iterable[str]) -> bool:
        """Whether each exists as it is spelt."""
        for name in names:
            folder, _, file_name = name.rpartition("/")
            if file_name not in self._listings.get(folder, ()) and self.find(name) != name:
                return False
        return True

    def exists(self, name: str) -> bool:
        if databases.MARK in name and databases.is_record(name):
            return databases.has_image(os.path.join(self.data_dir, name))
        folder, slash, file_name = name.rpartition("/")
        listing = self._listings.get(folder)
        if listing is not None and file_name in listing:
            return True
        # A listing cannot say no: the file system may ignore case.
        if not os.path.isfile(os.path.join(self.data_dir, name)):
            return False
        if listing is None and self._listed_names < MAX_LISTED_NAMES:
            self._count_lookup(folder, os.path.join(self.data_dir, folder + slash) or ".")
        return True

    def _count_lookup(self, folder: str, path: str) -> None:
        if len(self._lookups) > 100_000:
            self._lookups.clear()
        self._lookups[folder] += 1
        if self._lookups[folder] == LOOKUPS_BEFORE_LISTING:
            with contextlib.suppress(OSError), os.scandir(path) as entries:
                names = (entry.name for entry in entries if entry.is_file())
                self._listings[folder] = frozenset(itertools.islice(names, MAX_LISTED_NAMES - self._listed_names))
                self._listed_names += len(self._listings[folder])


def suggest_data_dirs(names: list[str], data_dir: str, label_files: list[str]) -> list[str]:
    """The nearest folders under which most of these missing images do exist."""
    for ring in _rings_of_folders(data_dir, label_files):
        found = {os.path.realpath(folder): str(folder) for folder in ring if _has_most(folder, names)}
        if found:
            return list(found.values())[:3]
    return []


def _has_most(folder: Path, names: list[str]) -> bool:
    finder = ImageFinder(str(folder))
    return 2 * sum(finder.find(name) is not None for name in names) > len(names)


def _rings_of_folders(data_dir: str, label_files: list[str]) -> Iterator[list[Path]]:
    named = list(dict.fromkeys([*(Path(path).parent for path in label_files), Path(data_dir)]))
    for ring in (named, [*(Path(os.path.normpath(folder / "..")) for folder in named), Path()]):
        yield ring
        for _ in range(2):
            ring = list(itertools.islice(itertools.chain.from_iterable(map(_subfolders, ring)), MAX_FOLDERS_TRIED))
            yield ring


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            found = [entry.name for entry in itertools.islice(entries, 2000) if entry.is_dir()]
    except OSError:
        return []
    return [folder / name for name in sorted(found) if not name.startswith(".")][:30]
