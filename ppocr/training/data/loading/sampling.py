"""Decides which samples make up each batch of an epoch."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np

from ...errors import Refusal
from ..section import Section
from .options import DATA_KEYS
from .sample_seeds import derive_seed


@dataclass
class Task:
    """One batch, as a reader is asked for it."""

    epoch: int
    first_place: int  # of its first sample, in the epoch's order
    keys: list[Any]
    size: tuple[int, int] | None = None  # height and width, where the sampler sets them
    time_steps: int | None = None


@dataclass
class EpochPlan:
    epoch: int
    order: Any  # the samples' keys, in an array or a list
    starts: Sequence[int]
    batch_sizes: Sequence[int]
    image_sizes: Sequence[tuple[int, int]] | None = None

    def task(self, index: int) -> Task:
        start = self.starts[index]
        keys = self.order[start : start + self.batch_sizes[index]]
        size = self.image_sizes[index] if self.image_sizes else None
        return Task(self.epoch, start, keys.tolist() if isinstance(keys, np.ndarray) else keys, size)


def drawn_counts(files: list[range], ratios: list[float]) -> list[int]:
    return [round(len(rows) * ratio) for rows, ratio in zip(files, ratios)]


def draw_order(section: Section, epoch: int, files: list[range], ratios: list[float]) -> np.ndarray:
    # RandomState, unlike Generator, promises the same stream in every NumPy, so a run resumes on another machine.
    generator = np.random.RandomState(derive_seed(section.seed, epoch, "order") >> 32)
    drawn = []
    for rows, count in zip(files, drawn_counts(files, ratios)):
        chosen = np.arange(count) if count == len(rows) else np.sort(np.resize(generator.permutation(len(rows)), count))
        drawn.append(chosen + rows.start)
    order = np.concatenate(drawn)
    shuffles = section.sampler.get("is_training", True) if section.sampler else section.loader.get("shuffle", True)
    if section.is_training and shuffles:
        generator.shuffle(order)
    return order


def batch_size(section: Section) -> int:
    # Images keep their own size and number of boxes when a detector is evaluated, so they cannot be stacked.
    if not section.is_training and "polys" in section.field_names and "collate_fn" not in section.loader:
        return 1
    return int(section.loader.get("batch_size_per_card", 1))


def even_plan(section: Section, epoch: int, order: np.ndarray) -> EpochPlan:
    size = batch_size(section)
    whole, rest = divmod(len(order), size)
    drops_last = section.is_training and section.loader.get("drop_last")
    if drops_last and not whole:
        raise Refusal(
            f"An epoch has {len(order)} usable samples, fewer than one batch of {size}, and drop_last would leave "
            f"nothing to train on. Lower Train.loader.batch_size_per_card or set Train.loader.drop_last=false."
        )
    sizes = [size] * whole + ([rest] if rest and not drops_last else [])
    return EpochPlan(epoch, order, range(0, len(sizes) * size, size), sizes)


class MultiScale:
    """`MultiScaleSampler`: each batch has one of several image sizes, and larger images come in smaller batches."""

    def __init__(self, section: Section) -> None:
        options = section.sampler or {}
        self._seed = section.seed
        self._max_width = float(options.get("max_w", 480))
        self._follows_widths = bool(section.dataset.get("ds_width"))
        unknown = options.keys() - {*DATA_KEYS["sampler"], "seed"}
        if unknown:
            raise Refusal(f"Train.sampler has no option {', '.join(sorted(unknown))}.")
        try:
            self.scales = _scales(options)
        except (KeyError, IndexError, TypeError, ValueError, ZeroDivisionError) as error:
            raise Refusal(
                "Train.sampler needs scales such as [[320, 32], [320, 48]], each at least its divided_factor, and a "
                "first_bs of 1 or more."
            ) from error

    @property
    def widest_sizes(self) -> list[tuple[int, int]]:
        return [self._size(size, self._max_width) for size, _ in self.scales]

    def plan(self, epoch: int, order: np.ndarray, aspect_ratios: np.ndarray | None) -> EpochPlan:
        batches = []
        left = len(order)
        for size, count in itertools.cycle(self.scales):
            if left <= 0:
                break
            batches.append((size, min(count, left)))
            left -= count
        generator = np.random.RandomState(derive_seed(self._seed, epoch, "scales") >> 32)
        batches = [batches[index] for index in generator.permutation(len(batches))]
        starts = [0, *itertools.accumulate(count for _, count in batches)]
        placed = [(start, count, size) for start, (size, count) in zip(starts, batches)]
        if aspect_ratios is not None:
            order = order[np.argsort(aspect_ratios[order], kind="stable")]
            placed = [
                (start, count, self._size(size, aspect_ratios[order[start : start + count]].mean()))
                for start, count, size in (placed[index] for index in generator.permutation(len(placed)))
            ]
        return EpochPlan(epoch, order, [b[0] for b in placed], [b[1] for b in placed], [b[2] for b in placed])

    def _size(self, size: tuple[int, int], aspect_ratio: float) -> tuple[int, int]:
        if not self._follows_widths:
            return size
        height = size[0]
        return height, height * max(1, round(min(float(aspect_ratio), self._max_width / height)))


def _scales(options: dict[str, Any]) -> list[tuple[tuple[int, int], int]]:
    """(height, width) and batch size for each scale."""
    pairs = [(scale, scale) if isinstance(scale, int) else scale for scale in options["scales"]]
    first_count = int(options.get("first_bs", 128))
    first_width, first_height = pairs[0]
    if first_count < 1:
        raise ValueError(first_count)
    if not options.get("is_training", True):
        return [((first_height, first_width), first_count)]
    width_step, height_step = options.get("divided_factor", (8, 16))
    scales = []
    for width, height in pairs:
        width = int(width - width % width_step)
        height = int(height - height % height_step)
        same_pixels = max(1, first_width * first_height * first_count // (width * height))
        scales.append(((height, width), first_count if options.get("fix_bs", True) else same_pixels))
    return scales
