"""Loads the samples of label files and databases: `SimpleDataSet`, `MultiScaleDataSet` and `LMDBDataSet`."""

from __future__ import annotations

import functools
import itertools
import math
import random
from typing import Any, Callable, Iterator, Sequence

import cv2
import numpy as np

from ...causes import Cause
from ...compat import host
from ...config import Config
from ...errors import describe
from ..labels.findings import Unusable
from ..labels.image_paths import listed_names, locate
from ..labels.table import SampleTable
from ..section import Section
from . import images, line_widths
from .guards import Guard, Sample, guarded
from .line_views import VaryLine
from .readers import SampleReader, follows_shrink_schedule, transforms_for
from .sample_seeds import Seeder, derive_seed, globals_kept, seed_globals
from .sampling import Task, drawn_counts
from .text_crop import CropAroundText

PARTNER_ATTEMPTS = 10
_OUR_TRANSFORMS = {each.__name__: each for each in (CropAroundText, VaryLine)}


def build_transforms(section: Section, epoch: int = 1) -> list[Guard]:
    items = transforms_for(section, epoch)
    views = section.options.fine_tuning.line_views
    if views > 1 and section.is_training and section.text_encoder and "DecodeImage" in section.transform_names:
        place = section.transform_names.index("DecodeImage") + 1
        items = [*items[:place], {VaryLine.__name__: {"views": views}}, *items[place:]]
    with host.building(section.key("transforms")), globals_kept():
        seed_globals(derive_seed(section.seed, "transforms"))
        try:
            return guarded(_create(items, section))
        except Exception:
            for item in items:  # to name the one at fault
                with host.building(section.key(f"transforms.{next(iter(item))}")):
                    _create([item], section)
            raise


def _create(items: list[Config], section: Section) -> list[Any]:
    """Neighbours are built together, since geometric ones then resample an image only once."""
    transforms: list[Any] = []
    for is_ours, run in itertools.groupby(items, lambda item: next(iter(item)) in _OUR_TRANSFORMS):
        if is_ours:
            transforms += [_OUR_TRANSFORMS[name](**given or {}) for item in run for name, given in item.items()]
        else:
            transforms += host.create_operators(list(run), section.config["Global"])
    return transforms


class LabelReader(SampleReader):
    def __init__(
        self,
        section: Section,
        table: SampleTable,
        transforms: list[Guard] | None = None,
        encodable: Callable[[str], str] | None = None,
    ) -> None:
        super().__init__(section)
        self.table = table
        self._encodable = encodable
        self._data_dir = section.data_dir
        self._file_ranges = table.file_ranges
        self._transforms = transforms or []
        self._seeder = Seeder(transforms) if transforms else None
        self._built_for = 1

    def __reduce__(self) -> tuple[Any, ...]:
        # A spawned worker builds its own transforms, since not all can be pickled.
        return LabelReader, (self.section, self.table, None, self._encodable)

    def source(self, key: int) -> str:
        return self.table.source(key)

    def whole_labels(self, key: int) -> list[str]:
        return [self.table[key][1]] if self._encodable else []

    def prepare(self, epoch: int) -> Seeder:
        if self._seeder is None or (epoch != self._built_for and follows_shrink_schedule(self.section)):
            self._transforms = build_transforms(self.section, epoch)
            self._built_for = epoch
            self._seeder = Seeder(self._transforms)
        return self._seeder

    def read(self, key: int, task: Task, may_mix: bool) -> Any:
        sample = self._open(key)
        path = sample["img_path"]
        resize_index = self._resize_index() if task.size else None
        for index, transform in enumerate(self._transforms):
            try:
                if task.size and index == resize_index:
                    fit_to_size(sample, *task.size)
                    if transform.name == line_widths.RESIZER:
                        continue
                if self.observe:
                    self.observe(sample)
                if not hasattr(transform, "ext_data_num"):
                    sample = transform(sample)
                elif may_mix:
                    sample = self._mixed(sample, index)
            except images.ImageError as error:
                raise Unusable(Cause.UNREADABLE_IMAGE, f"{path}: {error}") from error
            except (Exception, SystemExit) as error:  # PaddleOCR's DetResizeForTest exits, with code 0, if it fails
                raise Unusable(Cause.FAILED, f"{transform.name} failed on {path}. {describe(error)}") from error
            if sample is None:
                raise Unusable(Cause.REJECTED, f"{transform.name} rejected {path}")
        return sample

    def _resize_index(self) -> int:
        """A batch's own size takes the resizer's place, or under a sampler comes before the last transform."""
        names = [transform.name for transform in self._transforms]
        return len(names) - 1 if self.section.sampler else names.index(line_widths.RESIZER)

    def _open(self, row: int) -> Sample:
        name, label = self.table[row]
        label = self._encodable(label) if self._encodable else label
        listed = listed_names(name)
        path = locate(self._data_dir, random.choice(listed) if listed else name)
        try:
            content = images.read_bytes(path)
        except images.ImageError as error:
            raise Unusable(Cause.UNREADABLE_IMAGE, f"{path}: {error}") from error
        return {"img_path": path, "filename": path, "label": label, "image": content, "ext_data": [], "epoch": 0}

    def _mixed(self, sample: Sample, index: int) -> Any:
        """Runs a transform that takes in other samples, as RecConAug and CopyPaste do."""
        transform = self._transforms[index]
        label = sample.get("label")
        usual = 1 if self.section.has_databases else 2  # PaddleOCR's defaults
        first_steps = self._transforms[: min(index, self.section.dataset.get("ext_op_transform_idx", usual))]
        partners: Sequence[Sample] = Partners(transform.ext_data_num, lambda: self._partner(first_steps))
        if transform.name != "RecConAug":  # which often needs none of them
            partners = list(partners)
            if len(partners) < transform.ext_data_num:
                return sample
        sample["ext_data"] = partners
        mixed = transform(sample)
        if isinstance(mixed, dict):
            mixed["ext_data"] = []  # MultiLabelEncode would copy them twice
            self.has_mixed = self.has_mixed or (isinstance(label, str) and mixed.get("label") != label)
        return mixed

    @functools.cached_property
    def _file_weights(self) -> list[int]:
        return list(itertools.accumulate(drawn_counts(self._file_ranges, self.section.ratios)))

    def _partner(self, first_steps: list[Guard]) -> Sample | None:
        for _ in range(PARTNER_ATTEMPTS):
            rows = random.choices(self._file_ranges, cum_weights=self._file_weights)[0]
            try:
                partner = self._open(random.choice(rows))
                for step in first_steps:
                    partner = partner and step(partner)
            except Exception:  # it is named when its own turn comes
                continue
            if partner and ("polys" not in partner or partner["polys"].shape[1] == 4):
                return partner
        self.notes[Cause.UNMIXED] += 1
        return None


class Partners(Sequence[Sample]):
    """A list of other samples, each loaded when it is first looked at."""

    def __init__(self, count: int, draw: Callable[[], Sample | None]) -> None:
        self._drawn: list[Sample] = []
        self._undrawn = filter(None, (draw() for _ in range(count)))

    def __iter__(self) -> Iterator[Sample]:
        yield from list(self._drawn)
        for partner in self._undrawn:
            self._drawn.append(partner)
            yield partner

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def fit_to_size(sample: Sample, height: int, width: int) -> None:
    """Scales to the height, pads or squeezes to the width, and maps pixels to [-1, 1], channels first."""
    image = sample["image"]
    used = min(width, math.ceil(height * (image.shape[1] / image.shape[0])))
    pixels = np.ascontiguousarray(cv2.resize(image, (used, height)).transpose(2, 0, 1), np.float32)
    pixels *= np.float32(2 / 255)
    canvas = np.zeros((3, height, width), np.float32)
    np.subtract(pixels, 1, out=canvas[:, :, :used])
    sample.update(image=canvas, valid_ratio=used / width)
