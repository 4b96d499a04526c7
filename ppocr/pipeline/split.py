"""Splits by photo, so that no pixel of a scored photo is trained on."""

from __future__ import annotations

import hashlib
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import List, Mapping, Sequence

from ppocr.training.config import Config
from ppocr.training.data.profile.duplicates import Image, find_groups
from ppocr.training.errors import Refusal

from .photos import Photo, read_photos

logger = logging.getLogger("ppocr")

HELD_OUT_SHARE = 0.15  # for validation, and again for tuning
MOST_FOR_VALIDATION = 500
MOST_FOR_TUNING = 100
FEWEST_PHOTOS = 5

Group = List[Photo]


@dataclass(frozen=True)
class Split:
    train: list[Photo]
    tune: list[Photo]  # chooses the best checkpoints and the detector's settings
    val: list[Photo]  # gives the final score, and decides nothing
    halves: Sequence[list[Photo]] = ()  # of the training photos
    report: Sequence[str] = ()

    @property
    def are_crops(self) -> bool:
        return self.train[0].is_crop

    @property
    def parts(self) -> dict[str, list[Photo]]:
        return {"train": self.train, "tune": self.tune, "val": self.val}

    def counts(self) -> dict[str, int]:
        known = {box.text for photo in self.train for box in photo.texts}
        texts = [box.text for photo in self.val for box in photo.texts]
        sizes = {f"{name}_photos": len(photos) for name, photos in self.parts.items()}
        return {**sizes, "val_texts": len(texts), "val_texts_also_in_training": sum(text in known for text in texts)}


def read_and_split(
    locations: Sequence[Path],
    val_locations: Sequence[Path],
    seed: int,
    overrides: Config,
    earlier: Mapping[str, str] | None = None,
) -> Split:
    val, val_report = read_photos(val_locations, overrides) if val_locations else ([], [])
    photos, report = read_photos(locations, overrides, [*val_locations, *(Path(photo.path) for photo in val)])
    place = ", ".join(map(str, locations))
    if val and val[0].is_crop != photos[0].is_crop:
        raise Refusal(f"One of {place} and --val holds photos, and the other crops. Give one kind.")
    split = replace(split_photos(photos, val, seed, earlier or {}, place), report=report + val_report)
    logger.info(
        "Split into %(train_photos)d images for training, %(tune_photos)d for tuning and %(val_photos)d for "
        "validation. %(val_texts_also_in_training)d of the %(val_texts)d validation texts also occur in training.",
        split.counts(),
    )
    return split


def split_photos(photos: list[Photo], val: list[Photo], seed: int, earlier: Mapping[str, str], place: str) -> Split:
    """Copies of a photo, and the crops of one, are in the same part and the same half.

    `val` are the user's own validation photos. `earlier` gives, by digest, the part that a photo had in an earlier
    round and keeps. `place` names the photos in messages.
    """
    groups = _without_copies_of(val, _grouped(photos + val), earlier, place)
    with_text = [group for group in groups if _size(group)]
    if len(with_text) < FEWEST_PHOTOS:
        raise Refusal(
            f"{place} has {len(with_text)} different photo(s) with text{' beside those of --val' * bool(val)}, which "
            f"is too few to split into training, tuning and validation. Label at least {FEWEST_PHOTOS}; a model gains "
            "little from under 100."
        )
    # By content, so that a renamed folder or a corrected label leaves the split as it was.
    with_text.sort(key=lambda group: hashlib.sha256(f"{seed} {min(each.digest for each in group)}".encode()).digest())
    parts: dict[str, list[Photo]] = {"train": [], "tune": [], "val": list(val)}
    groups = with_text + [group for group in groups if not _size(group)]
    new = _place_earlier(groups, earlier, parts)
    held_out = max(round(HELD_OUT_SHARE * sum(map(_size, with_text))), 1)
    if not val:
        new = _fill(parts["val"], min(held_out, MOST_FOR_VALIDATION), new)
    new = _fill(parts["tune"], min(held_out, MOST_FOR_VALIDATION if photos[0].is_crop else MOST_FOR_TUNING), new)
    parts["train"] += [photo for group in new for photo in group]
    return Split(parts["train"], parts["tune"], parts["val"], _halves(parts["train"], groups))


def _halves(photos: list[Photo], groups: list[Group]) -> list[list[Photo]]:
    """Empty if the texts are all in one group."""
    wanted = set(map(id, photos))
    halves: list[list[Photo]] = [[], []]
    for group in groups:
        min(halves, key=len).extend(photo for photo in group if id(photo) in wanted)
    return halves if all(map(_size, halves)) else []


def _grouped(photos: list[Photo]) -> list[Group]:
    # In the order of their content, so that the groups do not depend on the files' names.
    ordered = sorted(photos, key=lambda photo: photo.digest)
    listed = list(map(_image, ordered))
    leaders = dict(zip(map(id, ordered), find_groups(listed)))
    groups: dict[int, Group] = {}
    for photo in photos:
        groups.setdefault(leaders[id(photo)], []).append(photo)
    return list(groups.values())


def _image(photo: Photo) -> Image:
    texts = [str(box.text) for box in photo.texts]
    return Image(photo.path, "".join(texts) if photo.is_crop else None, photo.digest, texts)


def _without_copies_of(val: list[Photo], groups: list[Group], earlier: Mapping[str, str], place: str) -> list[Group]:
    scored = set(map(id, val))
    kept = []
    left_out: list[Photo] = []
    for group in groups:
        if scored.isdisjoint(map(id, group)):
            kept.append(group)
        else:
            left_out += group
    for photo in left_out:
        if earlier.get(photo.digest, "val") != "val":
            raise Refusal(
                f"--val holds {photo.place} or a copy of it, which an earlier round used for training or tuning. Its "
                "score would be too good. Take it out of --val, or start again with another --out."
            )
    if len(left_out) > len(val):
        logger.warning("%d images of %s are in --val too, so they are not trained on.", len(left_out) - len(val), place)
    return kept


def _place_earlier(groups: list[Group], earlier: Mapping[str, str], parts: dict[str, list[Photo]]) -> list[Group]:
    """Puts each group that has an earlier photo into that photo's part, and returns the others."""
    new = []
    for group in groups:
        names = {earlier[photo.digest] for photo in group if photo.digest in earlier}
        if not names:
            new.append(group)
            continue
        for photo in group:
            if photo.digest in earlier or len(names) == 1:
                parts[earlier.get(photo.digest) or min(names)].append(photo)
            else:
                logger.warning(
                    "%s is left out, as a copy of photos in both %s.", photo.place, " and ".join(sorted(names))
                )
    return new


def _fill(part: list[Photo], wanted: int, groups: list[Group]) -> list[Group]:
    """Moves groups to the part while they fit, or else the smallest one. Returns the others."""
    room = wanted - _size(part)
    others = []
    for group in groups:
        if 0 < _size(group) <= room:
            room -= _size(group)
            part += group
        else:
            others.append(group)
    if not part:
        smallest = min(filter(_size, others), key=_size, default=[])
        part += smallest
        others = [group for group in others if group is not smallest]
    return others


def _size(photos: list[Photo]) -> int:
    """Photos with no text are not counted. They are only trained on."""
    return sum(bool(photo.texts) for photo in photos)
