"""Warns where the data's numbers show a likely mistake. Looks at samples of the data, so it is quick on any size."""

from __future__ import annotations

import filecmp
import logging
import math
import random
import statistics
import unicodedata
from collections import Counter, defaultdict
from typing import Any, Iterator

import numpy as np

from ...config.advice import as_overrides
from ...runtime import logs
from ...runtime.downloads import is_url
from ..labels.boxes import text_outlines
from ..labels.databases import is_record
from ..labels.image_paths import locate_all
from ..section import Section
from . import crop_shapes, images, nothing_to_learn
from .datasets import Dataset, LabelDataset

logger = logging.getLogger("ppocr")

SAMPLED_IMAGES = 40
SAMPLED_LABELS = 500
COMPARED_SAMPLES = 200
MEASURED_CROPS = 200
SIZE_FACTOR = 3
NOTABLE_SHARE, MOST = 0.05, 0.5
# Arabic's ta marbuta and alef maqsura, and Hebrew's final forms, end words and never begin them.
FINAL_LETTERS = frozenset("\u0629\u0649\u05da\u05dd\u05df\u05e3\u05e5")


def warn_about_data(train: Dataset, evaluation: Dataset | None = None) -> list[str]:
    """Logs the warnings, and returns them."""
    training, testing = (each if isinstance(each, LabelDataset) and each.keys else None for each in (train, evaluation))
    datasets = list(filter(None, (training, testing)))
    hindering = [message for dataset in datasets for message in _faults_of(dataset)]
    others = [_overridden_batch_size(train.section)]
    if training and training.section.text_encoder:
        hindering.append(_reading_order(training))
    if training and testing:
        hindering += [_text_sizes(training, testing), _untaught_characters(training, testing)]
        others.append(_shared_images(training, testing))
    for dataset in datasets:
        for share, message in _unreadable_crops(dataset):
            (hindering if share > MOST else others).append(message)
    for message in filter(None, hindering + others):
        logger.warning(message, extra=logs.HINDERS_LEARNING if message in hindering else None)
    return list(filter(None, hindering + others))


def _faults_of(dataset: LabelDataset) -> Iterator[str | None]:
    yield nothing_to_learn.no_boxes(dataset)
    yield _boxes_outside(dataset)
    if dataset.section.is_training:
        labels = [dataset.table[row][1] for row in _drawn(dataset, SAMPLED_LABELS)]
        yield nothing_to_learn.one_label(dataset.section, labels)
        yield nothing_to_learn.no_text_in_targets(dataset)


def _untaught_characters(train: Dataset, evaluation: Dataset) -> str | None:
    taught, asked = train.audit.characters, evaluation.audit.characters
    untaught = Counter({character: count for character, count in asked.items() if character not in taught})
    if not taught or sum(untaught.values()) <= MOST * sum(asked.values()) or sum(taught.values()) < SAMPLED_LABELS:
        return None
    examples = ", ".join(repr(character) for character, _ in untaught.most_common(5))
    share = sum(untaught.values()) / sum(asked.values())
    return f"{share:.0%} of the characters in Eval's labels are in no training label, such as {examples}."


def _drawn(dataset: LabelDataset, count: int) -> list[int]:
    """For a share. Even steps could fall in with a pattern in the file."""
    return sorted(random.Random(0).sample(range(len(dataset.table)), min(count, len(dataset.table))))


def _unreadable_crops(dataset: LabelDataset) -> Iterator[tuple[float, str]]:
    rows, judge = _drawn(dataset, MEASURED_CROPS), crop_shapes.CropJudge(dataset.section)
    found = defaultdict(list)
    for row in rows if dataset.section.text_encoder else ():
        size = _image_size(dataset, row)
        cause = judge(*size, dataset.table[row][1]) if size else None
        if cause:
            found[cause].append(row)
    for cause, faulty in found.items():
        share, about = len(faulty) / len(rows), "about " * (len(rows) < len(dataset.table))
        if share >= NOTABLE_SHARE:
            examples = ", ".join(map(dataset.table.source, faulty[:3]))
            finding = f"{dataset.section.mode}: {about}{share:.0%} of the samples are {cause}, such as {examples}."
            yield share, f"{finding} {crop_shapes.REMEDIES[cause]}"


def _boxes_outside(dataset: LabelDataset) -> str | None:
    section = dataset.section
    if not section.has_boxes or section.ignores_orientation:
        return None
    rows, faulty = _drawn(dataset, SAMPLED_IMAGES), []
    for row in rows:
        size, outlines = _image_size(dataset, row), text_outlines(dataset.table[row][1])
        if size and not all(0 <= x <= size[0] and 0 <= y <= size[1] for x, y in (each.mean(0) for each in outlines)):
            faulty.append(row)
    if len(faulty) <= MOST * len(rows):
        return None
    return (
        f"{section.mode}: {len(faulty)} of {len(rows)} lines checked have boxes outside their image, such as "
        f"{dataset.table.source(faulty[0])}. The images may have been resized or rotated after labelling, or "
        "x and y swapped."
    )


def _spread(dataset: LabelDataset, count: int) -> range:
    return range(0, len(dataset.table), math.ceil(len(dataset.table) / count))


def _path(dataset: LabelDataset, row: int) -> str:
    return locate_all(dataset.section.data_dir, dataset.table[row][0])[0]


def _overridden_batch_size(section: Section) -> str | None:
    first, asked = (section.sampler or {}).get("first_bs"), section.loader.get("batch_size_per_card")
    if first is None or asked in (None, first):
        return None
    return (
        f"Train.loader.batch_size_per_card ({asked}) has no effect, because Train.sampler sets the batch size "
        f"({first}). Use -o Train.sampler.first_bs={asked}"
    )


def _shared_images(training: LabelDataset, testing: LabelDataset) -> str | None:
    """Compares files that have the same name or the same label, which finds copies too."""
    rows = _spread(testing, COMPARED_SAMPLES)
    candidates = training.table.rows_like([testing.table[row] for row in rows])
    shared = [
        (row, twin)
        for row, others in zip(rows, candidates)
        for twin in [next((o for o in others if _same_image(_path(testing, row), _path(training, o))), None)]
        if twin is not None
    ]
    if not shared:
        return None
    return (
        f"{len(shared)} of {len(rows)} evaluation images checked are in the training data too, such as "
        f"Eval's {testing.table.source(shared[0][0])} and Train's {training.table.source(shared[0][1])}. "
        "The metric will be better than on new images; keep the two sets apart."
    )


def _same_image(first: str, second: str) -> bool:
    if is_url(first) or is_url(second):
        return first == second
    try:
        if is_record(first) or is_record(second):
            return images.read_bytes(first) == images.read_bytes(second)
        return filecmp.cmp(first, second, shallow=False)
    except (OSError, images.ImageError):
        return False


def _text_sizes(training: LabelDataset, testing: LabelDataset) -> str | None:
    heights = [list(_text_heights(dataset)) for dataset in (training, testing)]
    if not all(heights):
        return None
    in_training, in_testing = map(statistics.median, heights)
    if max(in_training, in_testing) < SIZE_FACTOR * min(in_training, in_testing):
        return None
    finding = (
        f"Text is typically {in_training:.0f} pixels high in training and {in_testing:.0f} in evaluation, so the "
        "metric may stay low."
    )
    if "DetResizeForTest" not in testing.section.transform_names or not in_testing:
        return f"{finding} Choose images so that the two are alike."
    settings = _resize_by(testing, in_training / in_testing)
    overrides = {testing.section.key(f"transforms.DetResizeForTest.{key}"): value for key, value in settings.items()}
    return f"{finding} To make the two alike, resize in the same way when you deploy, and use {as_overrides(overrides)}"


def _resize_by(dataset: LabelDataset, factor: float) -> dict[str, Any]:
    """The settings of DetResizeForTest that would scale its present result."""

    def rounded(side: float) -> int:
        return 32 * max(round(side * factor / 32), 1)

    section = dataset.section
    shape = section.arguments("DetResizeForTest").get("image_shape")
    if shape:
        return {"image_shape": [rounded(side) for side in shape]}
    sizes = filter(None, (_image_size(dataset, row) for row in _spread(dataset, SAMPLED_IMAGES)))
    long_side = statistics.median(max(size) * detector_scale(section, *size) for size in sizes)
    return {"limit_side_len": rounded(long_side), "limit_type": "resize_long"}


def _text_heights(dataset: LabelDataset) -> Iterator[float]:
    """For a detector, as the model sees the text; for a recogniser, in the image file."""
    section, has_boxes = dataset.section, dataset.section.has_boxes
    for row in _spread(dataset, SAMPLED_IMAGES) if has_boxes or section.text_encoder else ():
        size = _image_size(dataset, row)
        if size and not has_boxes:
            yield min(size)
        elif size:
            scale = detector_scale(section, *size)
            yield from (scale * np.ptp(points, 0).min() for points in text_outlines(dataset.table[row][1]))


def _image_size(dataset: LabelDataset, row: int) -> tuple[int, int] | None:
    path = _path(dataset, row)
    try:
        return None if is_url(path) else images.size_of(path)
    except images.ImageError:
        return None


def detector_scale(section: Section, width: int, height: int) -> float:
    """Roughly what the transforms do to an image's scale. Training's random scales average out near 1."""
    if "DetResizeForTest" not in section.transform_names:
        if "EastRandomCropData" not in section.transform_names:
            return 1
        # A crop is about half the image, and is scaled to fill the input.
        return 2 * max(section.arguments("EastRandomCropData").get("size") or [640]) / max(width, height)
    arguments = section.arguments("DetResizeForTest")
    if "image_shape" in arguments:
        return arguments["image_shape"][0] / height
    if "resize_long" in arguments and "limit_side_len" not in arguments:
        return arguments["resize_long"] / max(width, height)
    limit, kind = arguments.get("limit_side_len", 736), arguments.get("limit_type", "min")
    if kind == "min":
        return max(1, limit / min(width, height))
    return limit / max(width, height) if kind == "resize_long" else min(1, limit / max(width, height))


def _reading_order(dataset: LabelDataset) -> str | None:
    """CTC reads left to right, so its labels must be in the order on the page: reversed, for Arabic and Hebrew."""
    votes: Counter[str] = Counter()
    example = ""
    for row in _spread(dataset, SAMPLED_LABELS):
        for word in dataset.table[row][1].split():
            if len(word) > 1 and unicodedata.bidirectional(word[len(word) // 2]) in ("R", "AL"):
                is_typed = word[-1] in FINAL_LETTERS or word.startswith("\u0627\u0644")
                votes["typed"] += is_typed
                votes["reversed"] += word[0] in FINAL_LETTERS or word.endswith("\u0644\u0627")
                example = example or (dataset.table.source(row) if is_typed else "")
    if dataset.section.text_encoder not in ("CTCLabelEncode", "MultiLabelEncode"):
        return None
    if votes["typed"] < 3 or votes["typed"] < 3 * votes["reversed"]:
        return None
    return (
        f"Right-to-left labels such as {example} are in typing order, but a CTC model reads from left to right and "
        "learns them poorly. Store them in display order (python-bidi's get_display does that)."
    )
