"""Writes a split as the label files and crops that the trainer reads."""

from __future__ import annotations

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Sequence

import cv2
import numpy as np

from ppocr.inference import crops
from ppocr.training.data.labels.boxes import as_label
from ppocr.training.runtime import files

from . import looseness
from .photos import Photo
from .split import Split

LOOSE_CROPS = 3  # of each training text, beside its labelled one. Each epoch draws one of them
MOST_CROPS = 3000  # unless the texts are more. Each costs a pass through the backbone, and many texts vary enough
_DERIVED_LINE = re.compile(r"\b(det|rec)_(train|tune)\.txt:(\d+)")

Outlines = Sequence[Sequence[Sequence[Any]]]  # for each text of each photo, the boxes to cut in place of its own
LineTest = Callable[[np.ndarray], bool]


def photo_list(photos: Sequence[Photo]) -> str:
    """A label file with absolute paths: a detector's for photos, and a recogniser's for crops."""
    labels = (photo.boxes[0].text if photo.is_crop else as_label(photo.boxes) for photo in photos)
    return "".join(f"{photo.path}\t{label}\n" for photo, label in zip(photos, labels))


def write_crops(
    folder: Path, part: str, photos: Sequence[Photo], outlines: Outlines = (), is_upside_down: LineTest | None = None
) -> None:
    """Writes rec_PART.txt and its crops."""
    (folder / "crops" / part).mkdir(parents=True, exist_ok=True)
    labels = cut_crops(lambda name, png: (folder / name).write_bytes(png), part, photos, outlines, is_upside_down)
    files.write_text(folder / f"rec_{part}.txt", labels)


def cut_crops(
    write: Callable[[str, bytes], object],
    part: str,
    photos: Sequence[Photo],
    outlines: Outlines = (),
    is_upside_down: LineTest | None = None,
) -> str:
    """Hands each crop's path and content to `write`, and returns their label file."""
    lines = []
    for number, photo in enumerate(photos):
        pixels = photo.pixels() if photo.texts else np.empty(0)
        for index, box in enumerate(photo.texts):
            shapes = outlines[number][index] if outlines else [box.points]
            cuts = [pixels] if photo.is_crop else [crops.cut(pixels, points) for points in shapes]
            if is_upside_down and is_upside_down(cuts[0]):
                cuts = list(map(crops.turned, cuts))
            cuts.sort(key=lambda crop: crop.shape[0] / crop.shape[1])  # the trainer sizes a batch by the first
            names = [f"crops/{part}/{number:05}_{index}{f'_{each}' * bool(each)}.png" for each in range(len(cuts))]
            for name, crop in zip(names, cuts):
                write(name, cv2.imencode(".png", crop)[1].tobytes())
            lines.append(f"{json.dumps(names) if len(names) > 1 else names[0]}\t{box.text}\n")
    return "".join(lines)


def loose_outlines(photos: Sequence[Photo], offsets: Sequence[np.ndarray], seed: int) -> Outlines:
    """For each text, some boxes that are off as the detector's were on other photos, and its own if there is room."""
    draw = random.Random(seed).sample
    count = min(max(MOST_CROPS // sum(len(photo.texts) for photo in photos), 1), LOOSE_CROPS + 1)

    def outlines(points: Any, size: Sequence[int]) -> list[Any]:
        loose = [looseness.loosened(points, each, size) for each in draw(offsets, min(LOOSE_CROPS, len(offsets)))]
        return [points, *loose][-count:]

    return [[outlines(box.points, photo.size) for box in photo.texts] for photo in photos]


@dataclass(frozen=True)
class UsersPlaces:
    """Rewrites a line of our label files, where a message names one, as the user's photo and line."""

    places: dict[tuple[str, str], list[str]]

    @classmethod
    def of(cls, split: Split) -> UsersPlaces:
        places = {}
        for part, photos in split.parts.items():
            places["det", part] = [photo.place for photo in photos]
            places["rec", part] = [f"{box.source} ({Path(each.path).name})" for each in photos for box in each.texts]
        return cls(places)

    def __call__(self, message: str) -> str:
        def place(match: re.Match[str]) -> str:
            line = int(match[3])
            return "".join(self.places[match[1], match[2]][line - 1 : line]) or match[0]

        return _DERIVED_LINE.sub(place, message)
