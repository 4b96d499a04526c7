"""Finds the copies of an image: identical, saved again, resized, brighter, turned or trimmed.

Each image gets a few candidates from an index, so the time is linear. Only its pixels then make one a copy.
"""

from __future__ import annotations

import functools
import hashlib
import re
import zlib
from collections import defaultdict
from typing import Callable, Hashable, Iterable, Iterator, NamedTuple, Sequence

import cv2
import numpy as np

from ...runtime.downloads import is_url
from ..loading import images
from . import alignment

CANDIDATES = 3  # for each image
# More images than this that look alike are one print that recurs, such as a stamp, and are not all joined.
MOST_COPIES = 50
FEWEST_VOTES = 0.1
OUTLINE = (24, 6)  # the width and height of the thumbnail by which crops are ranked
SEARCHED_CROPS = 1024  # to either side, among those with one text
LARGEST_SIDE = 1600
_CROP_NAME = re.compile(r"(.+)_crop_\d+\.\w+")  # PPOCRLabel's


class Image(NamedTuple):
    path: str
    text: str | None = None  # of a crop. None for a photo
    digest: Hashable = None  # of the pixels, where the caller has it
    box_texts: Sequence[str] = ()  # of a photo. They suggest which photos to compare, and how strictly


class Groups:
    """Items, numbered from 0, that are joined into groups."""

    def __init__(self, count: int, start: int = 0) -> None:
        self._start = start
        self._leaders = list(range(count))
        self._sizes = [1] * count

    def leader(self, item: int) -> int:
        """The first item of its group."""
        leaders = self._leaders
        while leaders[item] != item:
            leaders[item] = leaders[leaders[item]]
            item = leaders[item]
        return item

    def join(self, one: int, other: int) -> None:
        first, second = sorted((self.leader(one), self.leader(other)))
        if first != second:
            self._leaders[second] = first
            self._sizes[first] += self._sizes[second]

    def may_join(self, one: int, other: int) -> bool:
        first = self.leader(one)
        second = self.leader(other)
        is_wanted = not self._start or min(one, other) < self._start <= max(one, other)
        return is_wanted and first != second and self._sizes[first] + self._sizes[second] <= MOST_COPIES

    def leaders(self) -> list[int]:
        return list(map(self.leader, range(len(self._leaders))))


def find_copies(listed: Sequence[Image], start: int = 0) -> list[int]:
    """For each image, the index of the first one that it is a copy of, or its own.

    Nothing is downloaded. With `start`, the images from that index on are compared only with those before it.
    """
    groups = Groups(len(listed), start)
    firsts: dict[Hashable, int] = {}
    by_text: defaultdict[str | None, list[int]] = defaultdict(list)
    for index, image in enumerate(listed):
        first = firsts.setdefault(image.digest or _digest_of(image.path), index)
        groups.join(first, index)
        if not is_url(image.path) and (first == index or listed[first].text != image.text):
            by_text[image.text].append(index)
    for text, members in by_text.items():
        load = functools.lru_cache(4096 if text is not None else 16)(lambda index: _grey(listed[index]))
        if len(members) > 1 and text is None:
            _join_photos(members, [listed[index].box_texts for index in members], load, groups)
        elif len(members) > 1:
            _join_crops(members, load, groups)
    return groups.leaders()


def find_groups(listed: Sequence[Image]) -> list[int]:
    """As `find_copies`, but the crops of one photo are a group too. No split may part a group.

    Two photos are one only if every crop of either is in the other, so forms that share a heading stay apart.
    """
    copies = find_copies(listed)
    groups = Groups(len(listed))
    firsts: dict[str, int] = {}
    crops_of = defaultdict(list)
    photos_with = defaultdict(list)
    for index, image in enumerate(listed):
        name = _CROP_NAME.fullmatch(image.path) if image.text is not None else None
        photo = firsts.setdefault(name[1], index) if name else index
        groups.join(photo, index)
        crops_of[photo].append(index)
        photos_with[copies[index]].append(photo)

    def contains(photo: int, crops: list[int]) -> bool:
        looks = {copies[index] for index in crops_of[photo]}
        texts = {listed[index].text for index in crops_of[photo]}
        return all(copies[index] in looks or listed[index].text in texts for index in crops)

    for photo, crops in crops_of.items():
        shared = (photos_with[copies[index]] for index in crops if len(photos_with[copies[index]]) > 1)
        others = min(shared, key=len, default=[])[:MOST_COPIES]
        groups.join(photo, next((other for other in others if other != photo and contains(other, crops)), photo))
    return groups.leaders()


def _digest_of(path: str) -> Hashable:
    try:
        return path if is_url(path) else hashlib.sha256(images.read_bytes(path)).digest()
    except images.ImageError:
        return path


def _grey(image: Image) -> np.ndarray:
    """A crop is laid on its long side. An unreadable image is one black pixel, which matches nothing."""
    try:
        content = images.plain_bytes(images.read_bytes(image.path))
        grey = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
    except images.ImageError:
        grey = None
    if grey is None:
        return np.zeros((1, 1), np.uint8)
    while max(grey.shape) > LARGEST_SIDE and image.text is None:
        grey = cv2.pyrDown(grey)
    return np.ascontiguousarray(np.rot90(grey)) if image.text is not None and len(grey) > grey.shape[1] else grey


def _join_photos(
    members: list[int], texts: list[Sequence[str]], load: Callable[[int], np.ndarray], groups: Groups
) -> None:
    features = [alignment.features_of(load(index)) for index in members]
    by_looks = _photos_that_share(_feature_keys(features), len(members))
    by_texts = _photos_that_share([_text_keys(texts)], len(members))
    for first, second in sorted({*by_looks, *by_texts}):
        one = members[first]
        other = members[second]
        points = groups.may_join(one, other) and alignment.matching_points(features[first], features[second])
        labels_differ = len({*texts[first], *texts[second]}) > max(len(set(texts[first])), len(set(texts[second])))
        if points and alignment.are_same_photo(load(one), load(other), points, labels_differ):
            groups.join(one, other)


def _feature_keys(features: list[alignment.Features]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For every three bytes of a descriptor: their values, and the photo of each."""
    owners = np.repeat(np.arange(len(features)), [len(each.descriptors) for each in features])
    descriptors = np.concatenate([each.descriptors for each in features])
    for start in range(0, 30, 3):
        yield descriptors[:, start : start + 3] @ np.array([1, 1 << 8, 1 << 16], np.int64), owners


def _text_keys(texts: list[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    keys = np.array([zlib.crc32(ascii(text).encode()) for each in texts for text in each], np.int64)
    return keys, np.repeat(np.arange(len(texts)), list(map(len, texts)))


def _photos_that_share(tables: Iterable[tuple[np.ndarray, np.ndarray]], count: int) -> list[tuple[int, int]]:
    """The likeliest pairs. Each key that two photos share is a vote, which counts for less if others share it too."""
    ballots = []
    weights = []
    for all_keys, owners in tables:
        keys, photos = np.divmod(np.unique(all_keys * count + owners), count)
        sharers = np.searchsorted(keys, keys, "right") - np.searchsorted(keys, keys) - 1
        for step in range(1, CANDIDATES + 1):
            same = np.flatnonzero(keys[step:] == keys[:-step])
            ballots.append(photos[same] * count + photos[same + step])
            weights.append(1 / sharers[same] ** 2)
    pairs, places = np.unique(np.concatenate(ballots), return_inverse=True)
    votes = np.bincount(places, np.concatenate(weights))
    ranked = pairs[np.argsort(-votes, kind="stable")][: np.sum(votes >= FEWEST_VOTES)]
    offers = [0] * count
    chosen = []
    for first, second in (divmod(pair, count) for pair in ranked.tolist()):
        if min(offers[first], offers[second]) < CANDIDATES:
            chosen.append((first, second))
            offers[first] += 1
            offers[second] += 1
    return chosen


def _join_crops(members: list[int], load: Callable[[int], np.ndarray], groups: Groups) -> None:
    outlines = np.array([cv2.resize(load(index), OUTLINE, interpolation=cv2.INTER_AREA).ravel() for index in members])
    for first, second in sorted(set(_crops_with_like_outlines(outlines))):
        one = members[first]
        other = members[second]
        if groups.may_join(one, other):
            turns = load(other), cv2.rotate(load(other), cv2.ROTATE_180)
            if any(alignment.are_same_line(load(one), turned) for turned in turns):
                groups.join(one, other)


def _crops_with_like_outlines(outlines: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each crop with its nearest ones. In a crowd, those must also be far nearer than the rest."""
    rows = outlines - outlines.mean(1, keepdims=True, dtype=np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    order = np.arange(len(rows))
    if len(rows) > SEARCHED_CROPS:
        # Copies are neighbours along the direction in which the crops differ most. This sum ignores a half turn.
        even = rows + rows[:, ::-1]
        order = np.argsort(even @ np.linalg.eigh(np.cov(even.T))[1][:, -1], kind="stable")
    for start in range(0, len(rows), SEARCHED_CROPS):
        block = order[start : start + SEARCHED_CROPS]
        near = order[max(start - SEARCHED_CROPS, 0) : start + 2 * SEARCHED_CROPS]
        distances = 1 - np.maximum(rows[block] @ rows[near].T, rows[block] @ rows[near, ::-1].copy().T)
        distances[block[:, None] == near] = np.inf
        is_crowd = len(near) > MOST_COPIES + 1
        limits = np.partition(distances, MOST_COPIES)[:, MOST_COPIES] / 2 if is_crowd else np.full(len(block), np.inf)
        for _ in range(CANDIDATES):
            nearest = np.arange(len(block)), distances.argmin(1)
            is_near = distances[nearest] < limits
            yield from map(tuple, np.sort([block[is_near], near[nearest[1][is_near]]], axis=0).T.tolist())
            distances[nearest] = np.inf
