"""Pairs labels with their images where no `data_dir` says how. An image that is gone is missing: never another's."""

from __future__ import annotations

import functools
import os
import re
import unicodedata
from pathlib import Path
from typing import Callable, Iterable, Sequence

from ...errors import Refusal
from .folders import Folders
from .image_paths import ImageFinder, looks_like_image, suggest_data_dirs
from .settings import LabelKind

Finder = Callable[[str], "str | None"]  # from an image's name in a label file to its absolute path

SAMPLED_NAMES = 200
PPOCRLABELS = {"label.txt": LabelKind.BOXES, "rec_gt.txt": LabelKind.TEXTS}
_AROUND_STEM = re.compile(r"^(poly_)?gt_|(\.(gt|alto|page|bin|nrm))?\.\w+$", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")  # Label Studio's


def parts_of(name: str) -> list[str]:
    return re.split(r"[\\/]+", name.strip())


def is_ppocrlabels(path: str) -> bool:
    return os.path.basename(path).lower() == "label.txt"


def finder_for(
    path: str, names: Sequence[str], data_dir: str | None, rivals: Sequence[str], searches_siblings: bool
) -> Finder:
    """For a file that labels many images. Those in and below its own folder come first, since a folder may have been
    renamed, and another have taken its name.

    No folder is searched that is nearer to one of `rivals`, the folders of all the label files.
    """
    folder = os.path.dirname(os.path.abspath(path))
    sampled = names[:: len(names) // SAMPLED_NAMES + 1]
    spellings: list[Callable[[str], str]] = [str, _without_top, _without_folders, _without_upload_prefix]
    # Two images must not become one. But PPOCRLabel names a photo anew when its folder is renamed.
    if not is_ppocrlabels(path):
        spellings = [spell for spell in spellings if len(set(map(spell, names))) == len(set(names))]
    relative = [name for name in sampled if not os.path.isabs(name)]
    inside = _best([_way(folder, spell) for spell in spellings], relative)
    inside = inside or _best([_way(folder, spell) for spell in spellings[1:]], sampled)
    if inside:
        return inside

    # PPOCRLabel keeps its files with their images, so a namesake elsewhere is another image.
    is_confined = os.path.basename(path) in ("Label.txt", "rec_gt.txt")

    @functools.lru_cache(None)
    def may_use(images: str) -> bool:
        return (not is_confined or _is_within(images, folder)) and not _has_nearer(images, folder, rivals)

    starts = filter(None, [data_dir, os.path.dirname(folder), os.getcwd()])
    found = _best([_way(start, str, may_use if is_confined else bool) for start in starts], sampled)
    for spell in () if found or is_ppocrlabels(path) else spellings:
        bases = map(os.path.abspath, suggest_data_dirs(list(map(spell, sampled[:20])), data_dir or folder, [path]))
        free = [base for base in bases if may_use(base) and (searches_siblings or _is_within(base, folder))]
        if free:
            return _way(_nearest(path, free), spell)
    return found or _way(folder, str)


def _is_within(path: str, folder: str) -> bool:
    return Path(folder) in (Path(path), *Path(path).parents)


def _has_nearer(images: str, labels: str, rivals: Iterable[str]) -> bool:
    """Whether a folder of images is nearer to another folder of labels than to this one."""
    return any(_nearness(rival, images) > _nearness(labels, images) for rival in rivals)


def _without_top(name: str) -> str:
    return "/".join(parts_of(name)[1:])


def _without_folders(name: str) -> str:
    return parts_of(name)[-1]


def _without_upload_prefix(name: str) -> str:
    return _UPLOAD_PREFIX.sub("", parts_of(name)[-1])


def _way(base: str, spell: Callable[[str], str], may_use: Callable[[str], bool] = bool) -> Finder:
    """An absolute path is taken as it is."""
    finder = ImageFinder(base)

    def find(name: str) -> str | None:
        found = finder.find(spell(name))
        path = os.path.abspath(os.path.join(base, found or ""))
        return path if os.path.isfile(path) and (os.path.isabs(name) or may_use(os.path.dirname(path))) else None

    return find


def _best(ways: list[Finder], names: Sequence[str]) -> Finder | None:
    counts = [sum(find(name) is not None for name in names) for find in ways]
    return ways[counts.index(max(counts))] if any(counts) else None


def _nearness(labels: str, folder: str) -> tuple[int, int]:
    """How many folders two paths share, and then how many words, as gt/train and images/train do."""
    shared = len(os.path.commonprefix([Path(labels).parts, Path(folder).parts]))
    words = [set(re.findall(r"[^\W_]+", " ".join(Path(path).parts[shared:]).lower())) for path in (labels, folder)]
    return shared, len(words[0] & words[1])


def _nearest(labels: str, folders: Sequence[str]) -> str:
    nearness = functools.partial(_nearness, os.path.splitext(os.path.abspath(labels))[0])
    best = [folder for folder in folders if nearness(folder) == max(map(nearness, folders))]
    if len(best) > 1:
        raise Refusal(
            f"Both {best[0]} and {best[1]} have images of the names in {labels}. Keep the labels in the folder of "
            "their images."
        )
    return best[0]


def stem_of(name: str) -> str:
    """What a label file's name shares with its image's: gt_1.txt, 1.gt.txt, 1.jpg.txt and 1.JPG all give 1."""
    stem = _AROUND_STEM.sub("", unicodedata.normalize("NFC", name))
    return stem_of(stem) if looks_like_image(stem) else stem


class NamesakeFinder:
    """For files that each label one image, and are named after it."""

    def __init__(self, folders: Folders, files: Sequence[str], lists: Sequence[str]) -> None:
        """`files` are all such files, by their absolute paths. `lists` are the folders of the other label files."""
        self._lists = lists
        self._stems: dict[str, set[str]] = {}  # of the files in each folder
        for folder, name in map(os.path.split, files):
            self._stems.setdefault(folder, set()).add(stem_of(name))
        self._images: dict[str, dict[str, list[str]]] = {}  # their names by stem, in each folder that has some
        for folder, names in folders.files.items():
            for name in filter(looks_like_image, names):
                self._images.setdefault(folder, {}).setdefault(stem_of(name), []).append(name)
        self._partners = {folder: self._partners_of(folder) for folder in self._stems}

    @staticmethod
    def name_for(path: str) -> str:
        """What to call the image of a file that does not name it."""
        return f"{stem_of(os.path.basename(path))}.*"

    def find(self, path: str, given_name: str) -> str | None:
        """`given_name` is the image's as the file gives it, which is stale if files were renamed or moved."""
        folder, name = os.path.split(os.path.abspath(path))
        given = os.path.abspath(os.path.join(folder, given_name.replace("\\", "/")))
        partners = self._partners[folder]
        holders = [partner for partner in partners if stem_of(name) in self._images[partner]]
        if folder not in holders and os.path.isfile(given):
            given_stem = stem_of(os.path.basename(given))
            is_anothers = given_stem != stem_of(name) and given_stem in self._stems[folder]
            if not is_anothers and (folder not in partners or os.path.dirname(given) == folder):
                return given
        if not holders:
            return None
        holder = holders[0] if len(holders) == 1 else _nearest(path, holders)
        return self._one_of(holder, self._images[holder][stem_of(name)], name, os.path.basename(given))

    def _one_of(self, folder: str, images: list[str], name: str, given_name: str) -> str | None:
        """Of 1.jpg, 1.png and gt_1.png, the one that the file names; no guess."""
        for chosen in (
            [image for image in images if image == given_name or name.startswith(image)],
            [image for image in images if name.startswith(os.path.splitext(image)[0] + ".")],
            [image for image in images if ".bin." in image],  # OCRopus keeps each line in two forms
            images,
        ):
            if len(chosen) == 1:
                return os.path.join(folder, chosen[0])
        return None

    def _partners_of(self, folder: str) -> list[str]:
        """The nearest folders with images that are named as this one's label files are, and are not another's."""
        stems = self._stems[folder]
        if not stems.isdisjoint(self._images.get(folder, ())):
            return [folder]
        sharing = [other for other, images in self._images.items() if not stems.isdisjoint(images)]
        best = max((_nearness(folder, other) for other in sharing), default=None)
        return [other for other in sharing if _nearness(folder, other) == best and not self._is_taken(other, folder)]

    def _is_taken(self, images: str, labels: str) -> bool:
        wanted = self._stems[labels] & self._images[images].keys()
        rivals = [folder for folder, stems in self._stems.items() if not wanted.isdisjoint(stems)]
        return not _is_within(labels, images) and _has_nearer(images, labels, [*rivals, *self._lists])
