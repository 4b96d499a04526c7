"""Warns where the data's numbers show a likely mistake. Looks at samples of the data, so it is quick on any size."""

from __future__ import annotations

import hashlib
import json
import logging
import math
import os
import random
import statistics
import unicodedata
from collections import Counter, defaultdict
from typing import Any, Iterator

import numpy as np

from ...config import Config
from ...config.advice import as_overrides
from ...runtime import logs
from ...runtime.downloads import is_url
from ..labels.audit import listed_names
from ..labels.box_labels import IGNORED_TEXTS
from ..labels.databases import is_record
from ..labels.image_paths import locate
from ..section import Section
from . import crop_shapes, images, nothing_to_learn
from .batches import BatchSource
from .label_reader import LabelReader

logger = logging.getLogger("ppocr")

SAMPLED_IMAGES = 40
SAMPLED_LABELS = 500
COMPARED_SAMPLES = 200
MEASURED_CROPS = 200
SIZE_FACTOR = 3
NOTABLE_SHARE, MOST = 0.05, 0.5
# Arabic's ta marbuta and alef maqsura, and Hebrew's final forms, end words and never begin them.
FINAL_LETTERS = frozenset("\u0629\u0649\u05da\u05dd\u05df\u05e3\u05e5")


def warn_about_data(config: Config, train: BatchSource, evaluation: BatchSource | None) -> list[str]:
    """Logs the warnings, and returns them."""
    training, testing = _label_reader(train), _label_reader(evaluation)
    hindering = [message for source in (train, evaluation) for message in _faults_of(source)]
    others = [_overridden_batch_size(Section(config, "Train"))]
    if training and training.section.text_encoder:
        hindering.append(_reading_order(training))
    if training and testing:
        hindering += [_text_sizes(training, testing), _untaught_characters(train, evaluation)]
        others.append(_shared_images(training, testing))
    for reader in filter(None, (training, testing)):
        for share, message in _unreadable_crops(reader):
            (hindering if share > MOST else others).append(message)
    for message in filter(None, hindering + others):
        logger.warning(message, extra=logs.HINDERS_LEARNING if message in hindering else None)
    return list(filter(None, hindering + others))


def _faults_of(source: Any) -> Iterator[str | None]:
    reader = _label_reader(source)
    if reader is None:
        return
    yield nothing_to_learn.no_boxes(reader.section, source.audit)
    yield _boxes_outside(reader)
    if reader.section.is_training:
        yield nothing_to_learn.one_label(reader, [reader.table[row][1] for row in _drawn(reader, SAMPLED_LABELS)])
        yield nothing_to_learn.no_text_in_targets(reader, source.audit)


def _untaught_characters(train: Any, evaluation: Any) -> str | None:
    taught, asked = train.audit.characters, evaluation.audit.characters
    untaught = Counter({character: count for character, count in asked.items() if character not in taught})
    if not taught or sum(untaught.values()) <= MOST * sum(asked.values()) or sum(taught.values()) < SAMPLED_LABELS:
        return None
    examples = ", ".join(repr(character) for character, _ in untaught.most_common(5))
    share = sum(untaught.values()) / sum(asked.values())
    return f"{share:.0%} of the characters in Eval's labels are in no training label, such as {examples}."


def _drawn(reader: LabelReader, count: int) -> list[int]:
    """For a share. Even steps could fall in with a pattern in the file."""
    return sorted(random.Random(0).sample(range(len(reader.table)), min(count, len(reader.table))))


def _unreadable_crops(reader: LabelReader) -> Iterator[tuple[float, str]]:
    rows, judge = _drawn(reader, MEASURED_CROPS), crop_shapes.CropJudge(reader.section)
    found = defaultdict(list)
    for row in rows if reader.section.text_encoder else ():
        size = _image_size(_path(reader, row))
        cause = judge(*size, reader.table[row][1]) if size else None
        if cause:
            found[cause].append(row)
    for cause, faulty in found.items():
        share, about = len(faulty) / len(rows), "about " * (len(rows) < len(reader.table))
        if share >= NOTABLE_SHARE:
            examples = ", ".join(map(reader.source, faulty[:3]))
            finding = f"{reader.section.mode}: {about}{share:.0%} of the samples are {cause}, such as {examples}."
            yield share, f"{finding} {crop_shapes.REMEDIES[cause]}"


def _boxes_outside(reader: LabelReader) -> str | None:
    section = reader.section
    if "DetLabelEncode" not in section.transform_names or section.arguments("DecodeImage").get("ignore_orientation"):
        return None
    rows, faulty = _drawn(reader, SAMPLED_IMAGES), []
    for row in rows:
        size, centres = _image_size(_path(reader, row)), [np.mean(each, 0) for each in _outlines(reader.table[row][1])]
        if size and not all(0 <= x <= size[0] and 0 <= y <= size[1] for x, y in centres):
            faulty.append(row)
    if len(faulty) <= MOST * len(rows):
        return None
    return (
        f"{section.mode}: {len(faulty)} of {len(rows)} lines checked have boxes outside their image, such as "
        f"{reader.source(faulty[0])}. The images may have been resized or rotated after labelling, or x and y swapped."
    )


def _label_reader(source: BatchSource | None) -> LabelReader | None:
    reader = getattr(source, "reader", None)
    return reader if isinstance(reader, LabelReader) and len(reader.table) else None


def _spread(reader: LabelReader, count: int) -> range:
    return range(0, len(reader.table), math.ceil(len(reader.table) / count))


def _path(reader: LabelReader, row: int) -> str:
    name = reader.table[row][0]
    return locate(reader.section.data_dir, (listed_names(name) or [name])[0])


def _overridden_batch_size(section: Section) -> str | None:
    first, asked = (section.sampler or {}).get("first_bs"), section.loader.get("batch_size_per_card")
    if first is None or asked in (None, first):
        return None
    return (
        f"Train.loader.batch_size_per_card ({asked}) has no effect, because Train.sampler sets the batch size "
        f"({first}). Use -o Train.sampler.first_bs={asked}"
    )


def _shared_images(training: LabelReader, testing: LabelReader) -> str | None:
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
        f"Eval's {testing.source(shared[0][0])} and Train's {training.source(shared[0][1])}. The metric will be "
        "better than on new images; keep the two sets apart."
    )


def _same_image(first: str, second: str) -> bool:
    if is_url(first) or is_url(second):
        return first == second
    try:
        if is_record(first) or is_record(second):
            return images.read_bytes(first) == images.read_bytes(second)
        return os.path.getsize(first) == os.path.getsize(second) and (
            os.path.samefile(first, second) or _digest(first) == _digest(second)
        )
    except (OSError, images.ImageError):
        return False


def _digest(path: str) -> bytes:
    return hashlib.sha256(images.read_bytes(path)).digest()


def _text_sizes(training: LabelReader, testing: LabelReader) -> str | None:
    heights = [list(_text_heights(reader)) for reader in (training, testing)]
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


def _resize_by(reader: LabelReader, factor: float) -> dict[str, Any]:
    """The settings of DetResizeForTest that would scale its present result."""

    def rounded(side: float) -> int:
        return 32 * max(round(side * factor / 32), 1)

    section = reader.section
    shape = section.arguments("DetResizeForTest").get("image_shape")
    if shape:
        return {"image_shape": [rounded(side) for side in shape]}
    sizes = filter(None, (_image_size(_path(reader, row)) for row in _spread(reader, SAMPLED_IMAGES)))
    long_side = statistics.median(max(size) * detector_scale(section, *size) for size in sizes)
    return {"limit_side_len": rounded(long_side), "limit_type": "resize_long"}


def _text_heights(reader: LabelReader) -> Iterator[float]:
    """For a detector, as the model sees the text; for a recogniser, in the image file."""
    section = reader.section
    has_boxes = "DetLabelEncode" in section.transform_names
    for row in _spread(reader, SAMPLED_IMAGES) if has_boxes or section.text_encoder else ():
        size = _image_size(_path(reader, row))
        if size and not has_boxes:
            yield min(size)
        elif size:
            scale = detector_scale(section, *size)
            yield from (scale * np.ptp(points, 0).min() for points in _outlines(reader.table[row][1]))


def _outlines(label: str) -> list[np.ndarray]:
    try:
        texts = [box for box in json.loads(label) if box["transcription"] not in IGNORED_TEXTS]
        return [np.array(box["points"], float).reshape(-1, 2) for box in texts]
    except (ValueError, TypeError, KeyError):  # a format that an edited encoder reads
        return []


def _image_size(path: str) -> tuple[int, int] | None:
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


def _reading_order(reader: LabelReader) -> str | None:
    """CTC reads left to right, so its labels must be in the order on the page: reversed, for Arabic and Hebrew."""
    votes: Counter[str] = Counter()
    example = ""
    for row in _spread(reader, SAMPLED_LABELS):
        for word in reader.table[row][1].split():
            if len(word) > 1 and unicodedata.bidirectional(word[len(word) // 2]) in ("R", "AL"):
                is_typed = word[-1] in FINAL_LETTERS or word.startswith("\u0627\u0644")
                votes["typed"] += is_typed
                votes["reversed"] += word[0] in FINAL_LETTERS or word.endswith("\u0644\u0627")
                example = example or (reader.source(row) if is_typed else "")
    if reader.section.text_encoder not in ("CTCLabelEncode", "MultiLabelEncode"):
        return None
    if votes["typed"] < 3 or votes["typed"] < 3 * votes["reversed"]:
        return None
    return (
        f"Right-to-left labels such as {example} are in typing order, but a CTC model reads from left to right and "
        "learns them poorly. Store them in display order (python-bidi's get_display does that)."
    )
