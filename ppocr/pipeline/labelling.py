"""Drafts the labels of unlabelled photos, for a person to check in PPOCRLabel.

That tool shows the lines of a folder's Cache.cach as drafts, and moves one to Label.txt once its photo is checked.
"""

from __future__ import annotations

import itertools
import json
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from ppocr.inference.reader import Reading
from ppocr.training.data.labels.folders import images_in
from ppocr.training.data.labels.reading import labelled_images
from ppocr.training.data.loading import images
from ppocr.training.errors import Refusal
from ppocr.training.runtime import files

from . import progress, reading
from .overrides import Overrides, checked_device
from .pipeline_file import Pipeline

logger = logging.getLogger("ppocr")

DRAFTS = "Cache.cach"
CHECKED = "fileState.txt"
_NOT_IN_A_LINE = re.compile("[\t\r\n\ud800-\udfff]")


@dataclass(frozen=True)
class Draft:
    photo: Path
    readings: list[Reading]


def label(folders: Sequence[Path], pipeline: Pipeline[Any], overrides: Overrides) -> list[Path]:
    """Returns the photos that got a draft. Each model is a location, or None for the default one."""
    for folder in folders:
        if not folder.is_dir():
            raise Refusal(f"{folder} is not a folder. Name a folder of photos.")
    drafts = []
    with progress.showing("Checking the photos and the models") as display:
        switches = checked_device(overrides)
        photos = _unlabelled(folders)
        for folder in dict.fromkeys(photo.parent for photo in photos):
            files.require_writable(folder, "PHOTOS")
        reader = reading.open_reader(pipeline, overrides, switches, are_crops=False)
        display.begin("Reading the photos", len(photos), len(photos))
        try:
            for photo in progress.counting(photos):
                try:
                    if _NOT_IN_A_LINE.search(_key(photo)):
                        raise images.ImageError(f"{DRAFTS} cannot hold its name")
                    drafts.append(Draft(photo, _in_reading_order(reader.read(images.decode(photo)))))
                except images.ImageError as error:
                    logger.warning("%s is left out: %s", photo, error)
        finally:  # a stop keeps what was read
            for folder, own in itertools.groupby(drafts, lambda draft: draft.photo.parent):
                _write(folder / DRAFTS, list(own))
    if not drafts:
        raise Refusal(f"No photo could be read, of {len(photos):,}. The warnings above say why.")
    logger.info(
        "%s photos have drafts. Open their folder in PPOCRLabel, and correct and check each.", f"{len(drafts):,}"
    )
    return [draft.photo for draft in drafts]


def _unlabelled(folders: Sequence[Path]) -> list[Path]:
    """A photo that was checked and has no text is in fileState.txt alone. Its draft would pass for checked."""
    labelled = labelled_images(folders)
    photos = sorted(map(Path, images_in(folders)), key=lambda photo: (photo.parent, photo.name))
    checked = {
        folder / re.split(r"[\\/]", line.partition("\t")[0])[-1]
        for folder in {photo.parent for photo in photos}
        for line in _lines(folder / CHECKED)
    }
    left = [photo for photo in photos if os.path.realpath(photo) not in labelled and photo not in checked]
    if not left:
        found = f"All {len(photos):,} photos have labels" if photos else "There are no photos"
        raise Refusal(f"{found} in {', '.join(map(str, folders))}. Add the photos that you want drafts for.")
    logger.info("%s of %s photos have no label.", f"{len(left):,}", f"{len(photos):,}")
    return left


def _in_reading_order(readings: list[Reading]) -> list[Reading]:
    """From the top down, and from the left within a row."""
    rows: list[list[Reading]] = []
    for each in sorted(readings, key=lambda each: each.points[0][1]):
        first = rows[-1][0].points if rows else None
        if first and each.points[0][1] < (first[0][1] + first[3][1]) / 2:
            rows[-1].append(each)
        else:
            rows.append([each])
    return [each for row in rows for each in sorted(row)]


def _key(photo: Path) -> str:
    return f"{photo.parent.name}/{photo.name}"


def _lines(path: Path) -> list[str]:
    try:
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape") if path.exists() else ""
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}.") from error
    return list(filter(None, re.split("\r?\n", text)))


def as_line(key: str, readings: Sequence[Reading]) -> str:
    """PPOCRLabel respells true, false and null wherever they occur, and then evaluates the line as Python."""

    def quoted(text: str) -> str:
        literal = json.dumps(text, ensure_ascii=False)
        return re.sub("(?<=tru)e|(?<=fals)e|(?<=nul)l", lambda match: f"\\u{ord(match[0]):04x}", literal)

    boxes = (
        f'{{"transcription": {quoted(each.text)}, "points": {json.dumps(each.points)}, "difficult": false}}'
        for each in readings
    )
    return f"{key}\t[{', '.join(boxes)}]"


def _write(path: Path, drafts: Sequence[Draft]) -> None:
    """Other photos' lines stay."""
    lines = {line.partition("\t")[0]: line for line in _lines(path)}
    lines.update({_key(draft.photo): as_line(_key(draft.photo), draft.readings) for draft in drafts})
    try:
        with files.atomic(path) as file:
            file.write("".join(f"{line}\n" for line in lines.values()).encode("utf-8", "surrogateescape"))
    except OSError as error:
        raise Refusal(f"{path} cannot be written. {files.explain(error, path.parent)}") from error
