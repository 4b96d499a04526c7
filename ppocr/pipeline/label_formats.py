"""Finds the labels in a folder, and reads each format into entries that have not been checked yet."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from ppocr.training.config import Config
from ppocr.training.data.labels.box_labels import IGNORED
from ppocr.training.data.labels.image_paths import ImageFinder, looks_like_image
from ppocr.training.data.labels.label_files import LabelFile
from ppocr.training.data.labels.text_files import open_text
from ppocr.training.data.labels.wrong_files import is_box_list
from ppocr.training.data.section import Section
from ppocr.training.errors import Refusal

FORMATS = (
    "PPOCRLabel's Label.txt, a detection label file, LabelMe or X-AnyLabeling JSON, ICDAR's gt_*.txt, or crops with "
    "rec_gt.txt"
)
_ICDAR_LINE = re.compile(r"\s*((?:-?[\d.]+\s*,\s*){8})(.*)")
_ICDAR_RECTANGLE = re.compile(r'\s*((?:-?[\d.]+[,\s]+){4})"(.*)"\s*')  # the 2013 form: left, top, right, bottom
_OUTLINED_SHAPES = ("polygon", "rectangle", "rotation", "quadrilateral", "oriented_rectangle")
_SAMPLED_NAMES = 200


@dataclass(frozen=True)
class Entry:
    source: str  # the user's file, and the line if one line holds the whole entry
    name: str  # of the image, as the labels give it
    path: str | None  # where that image was found
    label: str | None  # a JSON list of boxes, or a crop's text
    is_crop: bool = False
    box_lines: Sequence[int] = ()  # where each box has a line of its own


def read_entries(location: Path, file_settings: Config, other: Path | None = None) -> list[Entry]:
    """`file_settings` has the keys of `Train.dataset` that say how a file is read. `other` is a file to pass over."""
    if location.is_file():
        return _label_file(location, location.name, file_settings)
    if not location.is_dir():
        raise Refusal(f"{location} does not exist (looked from {Path.cwd()}). Name the folder of labelled photos.")
    found = [path for path in _files_in(location) if not (other and other.exists() and path.samefile(other))]

    def label_files(paths: list[Path]) -> list[Entry]:
        return [entry for path in paths for entry in _label_file(path, _shown(path, location), file_settings)]

    def named(pattern: str) -> list[Path]:
        return [path for path in found if re.fullmatch(pattern, path.name, re.IGNORECASE)]

    photos, encoding = _Photos(named(r".*\.\w+")), file_settings.get("encoding")
    readers: list[Callable[[], list[Entry]]] = [
        lambda: label_files(named(r"Label\.txt")),
        lambda: _labelme(named(r".*\.json"), location, photos, encoding),
        lambda: [_icdar(path, location, photos, encoding) for path in named(r"gt_.*\.txt")],
        lambda: label_files(_only_box_list(named(r".*\.(txt|tsv|csv)"), location)),
        lambda: label_files(named(r"rec_gt\.txt")),
    ]
    entries = next(filter(None, (read() for read in readers)), None)
    if not entries:
        raise Refusal(
            f"{location} holds no labels. They can be {FORMATS}. In PPOCRLabel, choose File > Export Label. A label "
            "file of another name can be given in place of the folder."
        )
    return entries


def _files_in(top: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _shown(path: Path, top: Path) -> str:
    return path.relative_to(top).as_posix()


def _only_box_list(paths: list[Path], top: Path) -> list[Path]:
    def has_boxes(path: Path) -> bool:
        with open(path, "rb") as file:
            return re.search(rb"""\[\s*\{.*["']points["']""", file.read(4096).replace(b"\0", b"")) is not None

    lists = list(filter(has_boxes, paths))
    if len(lists) > 1:
        raise Refusal(
            f"{top} holds several label files: {', '.join(_shown(path, top) for path in lists[:6])}. Name one of them "
            "in place of the folder. --val takes a second one."
        )
    return lists


def _label_file(path: Path, shown: str, settings: Config) -> list[Entry]:
    section = Section({"Global": {}, "Train": {"dataset": settings}}, "Train")
    rows = list(LabelFile(str(path), section, ImageFinder(str(path.parent)), None).rows())
    find = _image_finder(path.parent, [name for _, name, _ in rows[:: len(rows) // _SAMPLED_NAMES + 1]])
    are_crops = not any(label and is_box_list(label) for _, _, label in rows)
    return [Entry(f"{shown}:{line}", name, find(name), label, are_crops) for line, name, label in rows]


def _image_finder(folder: Path, names: list[str]) -> Callable[[str], str | None]:
    """The way that finds the most images. PPOCRLabel's paths start with the name that the folder had at the time."""

    def way(base: Path, part: slice) -> Callable[[str], str | None]:
        finder = ImageFinder(str(base))

        def find(name: str) -> str | None:
            found = finder.find(name if part == slice(None) else "/".join(re.split(r"[\\/]", name)[part]))
            return os.path.abspath(base / found) if found and (base / found).is_file() else None

        return find

    whole, without_top, bare = slice(None), slice(1, None), slice(-1, None)
    above = Path(os.path.abspath(folder)).parent
    ways = [way(folder, whole), way(folder, without_top), way(above, whole), way(Path(), whole), way(folder, bare)]
    return max(ways, key=lambda find: sum(find(name) is not None for name in names))


class _Photos:
    """Finds the photo of a label file that is named after it: beside it, or else the only one of that name."""

    def __init__(self, paths: list[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = {}
        for path in paths:
            if looks_like_image(path.name):
                self._by_stem.setdefault(path.stem, []).append(path)

    def named(self, stem: str, label_file: Path) -> str | None:
        paths = self._by_stem.get(stem, [])
        for folder in label_file.parents:
            near = [path for path in paths if folder in path.parents]
            if near:
                return os.path.abspath(near[0]) if len(near) == 1 else None
        return None


def _lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    return open_text(str(path), encoding, "-o Train.dataset.encoding").lines()


def _icdar(path: Path, top: Path, photos: _Photos, encoding: str | None) -> Entry:
    stem, shown, boxes, numbers = path.stem[len("gt_") :], _shown(path, top), [], []
    for number, line in _lines(path, encoding) if path.stat().st_size else ():
        match = _ICDAR_RECTANGLE.fullmatch(line) or _ICDAR_LINE.fullmatch(line)
        if match:
            values = re.findall(r"-?[\d.]+", match[1])
            pairs = list(zip(values[::2], values[1::2]))
            boxes.append({"transcription": match[2], "points": _rectangle(pairs) if len(pairs) == 2 else pairs})
            numbers.append(number)
        elif line.strip(" \t,\x1a"):
            return Entry(f"{shown}:{number}", stem, photos.named(stem, path), line)
    return Entry(shown, stem, photos.named(stem, path), json.dumps(boxes), box_lines=numbers)


def _rectangle(opposite_corners: Sequence[Any]) -> list[Any]:
    (left, top), (right, bottom) = opposite_corners
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def _labelme(paths: list[Path], top: Path, photos: _Photos, encoding: str | None) -> list[Entry]:
    contents: dict[Path, Any] = {}
    for path in paths:
        if b'"shapes"' in path.read_bytes().replace(b"\0", b""):
            contents[path] = _shapes_and_image("\n".join(line for _, line in _lines(path, encoding)))
    key = _key_of_the_text([shape for content in contents.values() if content for shape in content[0]], top)
    entries = []
    for path, content in contents.items():
        shapes, name = content or ([], "")
        given = path.parent / name.replace("\\", "/")
        found = os.path.abspath(given) if os.path.isfile(given) else photos.named(path.stem, path)
        label = json.dumps([_box_of(shape, key) for shape in shapes]) if content else "a damaged JSON file"
        entries.append(Entry(_shown(path, top), name or path.stem, found, label))
    return entries


def _shapes_and_image(text: str) -> tuple[list[Config], str] | None:
    try:
        content = json.loads(text)
        return [dict(shape) for shape in content["shapes"]], str(content.get("imagePath") or "")
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def _key_of_the_text(shapes: list[Config], top: Path) -> str:
    """LabelMe's users write the text as the label. X-AnyLabeling keeps a class there, and the text beside it."""
    for key in ("description", "text"):
        if 2 * sum(bool(shape.get(key)) for shape in shapes) > len(shapes):
            return key
    if {str(shape.get("label")).lower() for shape in shapes} == {"text"}:
        raise Refusal(
            f"Every box in {top} is labelled 'text', and most have no description, so there is nothing to learn to "
            "read. Write each box's text as its label or its description."
        )
    return "label"


def _box_of(shape: Config, key: str) -> Config:
    points, kind = shape.get("points") or [], shape.get("shape_type") or "polygon"
    if kind == "rectangle" and isinstance(points, list) and [len(point) for point in points] == [2, 2]:
        points = _rectangle(points)
    is_difficult = shape.get("difficult") or (shape.get("flags") or {}).get("difficult")
    text = IGNORED if is_difficult or kind not in _OUTLINED_SHAPES else shape.get(key)
    return {"transcription": "" if text is None else text, "points": points}
