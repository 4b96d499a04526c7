"""Lists what is in the user's folders."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterable, Iterator

from .image_paths import looks_like_image

OUR_REPORT = "data_report.txt"
PREPARED_RECORD = ".ppocr-prepared"
# What shows that prepare_data or finetune wrote a folder. Its labels are not read with those that they came from.
_OUR_MARKS = ((PREPARED_RECORD,), (OUR_REPORT, "rec_tune.txt"), (OUR_REPORT, "steps.json"))
CROPS_FOLDER = "crop_img"  # PPOCRLabel's


class Folders:
    """The files in some folders and below them, by absolute paths. Links are followed, each folder once."""

    def __init__(self, tops: Iterable[str | Path] = (), excluded: Iterable[str | Path] = ()) -> None:
        self.files: dict[str, list[str]] = {}  # the sorted names in each folder
        self.unreadable: dict[str, str] = {}  # paths, with the reason
        self._excluded = set(map(os.path.realpath, excluded))
        self._has_excluded_images = any(map(looks_like_image, self._excluded))
        self._seen: set[str] = set()
        for top in tops:
            self.add(os.path.abspath(top))

    def add(self, top: str) -> None:
        above = set(map(str, Path(os.path.realpath(top)).parents))  # a link to one would bring in all that is there
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            real = os.path.realpath(folder)
            is_passed_over = real in above or real in self._excluded or _is_ours(real)
            if real not in self._seen and (folder == top or not is_passed_over):
                self._seen.add(real)
                waiting += reversed(self.add_one(folder))

    def add_one(self, folder: str) -> list[str]:
        """Lists one folder, and returns its subfolders."""
        names = self.files[folder] = []
        subfolders = []
        real = os.path.realpath(folder)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            self.unreadable[folder] = error.strerror or str(error)
            return []
        for entry in entries:
            is_excluded = os.path.join(real, entry.name) in self._excluded
            if entry.name.startswith((".", "__MACOSX")) or (is_excluded and not looks_like_image(entry.name)):
                continue
            if entry.is_symlink() and not os.path.exists(entry.path):
                self.unreadable[entry.path] = "a link to nothing"
            elif entry.is_dir():
                subfolders.append(entry.path)
            elif entry.is_file():
                names.append(entry.name)
        return subfolders

    def paths(self) -> Iterator[str]:
        return (os.path.join(folder, name) for folder, names in self.files.items() for name in names)

    def images(self) -> list[str]:
        """Without those that are excluded, and the crops that PPOCRLabel has cut."""
        images = filter(looks_like_image, self.paths())
        if self._has_excluded_images:
            images = filter(lambda path: os.path.realpath(path) not in self._excluded, images)
        return [path for path in images if os.path.basename(os.path.dirname(path)) != CROPS_FOLDER]


def _is_ours(folder: str) -> bool:
    return any(all(os.path.exists(os.path.join(folder, name)) for name in names) for names in _OUR_MARKS)


def images_in(folders: Iterable[str | Path]) -> list[str]:
    return sorted(Folders(folders).images())
