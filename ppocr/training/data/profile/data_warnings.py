"""Warns where the data's numbers show a likely mistake. Looks at samples of the data, so it is quick on any size."""

from __future__ import annotations

import logging
import statistics
from collections import Counter, defaultdict
from typing import Any, Iterator

from ...config.advice import as_overrides
from ...runtime import logs
from ...text.direction import look_typed
from ..loading import crop_shapes
from ..loading.datasets import Dataset, LabelDataset
from ..photo_scale import photo_scale
from ..section import Section
from . import nothing_to_learn
from .profile import DataProfile

logger = logging.getLogger("ppocr")

SAMPLED_LABELS = 500
SIZE_FACTOR = 3
NOTABLE_SHARE = 0.05
MOST = 0.5


def warn_about_data(train: Dataset, evaluation: Dataset | None = None) -> list[str]:
    """Logs the warnings, and returns them."""
    datasets = [each for each in (train, evaluation) if isinstance(each, LabelDataset) and each.keys]
    profiles = [DataProfile(dataset.audit.labels) for dataset in datasets]
    hindering: list[str | None] = []
    others = [_overridden_batch_size(train.section)]
    for dataset, profile in zip(datasets, profiles):
        hindering += _faults_of(dataset, profile)
        for share, message in _unreadable_crops(dataset.section, profile):
            (hindering if share > MOST else others).append(message)
    if len(datasets) == 2:
        hindering.append(_text_sizes(datasets[0].section, profiles[0], datasets[1].section, profiles[1]))
        hindering.append(_untaught_characters(datasets[0].audit.characters, datasets[1].audit.characters))
        others.append(_shared_images(*profiles))
    messages = list(filter(None, hindering + others))
    for message in messages:
        logger.warning(message, extra=logs.HINDERS_LEARNING if message in hindering else None)
    return messages


def _faults_of(dataset: LabelDataset, profile: DataProfile) -> Iterator[str | None]:
    section = dataset.section
    yield nothing_to_learn.no_boxes(dataset)
    yield _boxes_outside(section, profile)
    if section.is_training:
        labels = [dataset.table[row][1] for row in profile.drawn(SAMPLED_LABELS)]
        yield nothing_to_learn.one_label(section, labels)
        yield nothing_to_learn.no_text_in_targets(dataset)
        yield _typing_order(section, labels)


def _untaught_characters(taught: Counter[str], asked: Counter[str]) -> str | None:
    untaught = Counter({character: count for character, count in asked.items() if character not in taught})
    if sum(untaught.values()) <= MOST * sum(asked.values()) or sum(taught.values()) < SAMPLED_LABELS:
        return None
    examples = ", ".join(repr(character) for character, _ in untaught.most_common(5))
    share = sum(untaught.values()) / sum(asked.values())
    return f"{share:.0%} of the characters in Eval's labels are in no training label, such as {examples}."


def _unreadable_crops(section: Section, profile: DataProfile) -> Iterator[tuple[float, str]]:
    if not section.text_encoder:
        return
    judge = crop_shapes.CropJudge(section)
    table = profile.labels.table
    found = defaultdict(list)
    for row, measured in profile.measured.items():
        found[judge(*measured.size, table[row][1])].append(row)
    about = "about " * (len(profile.measured) < len(table))
    for cause, faulty in found.items():
        share = len(faulty) / len(profile.measured)
        if cause and share >= NOTABLE_SHARE:
            examples = ", ".join(map(table.source, faulty[:3]))
            finding = f"{section.mode}: {about}{share:.0%} of the samples are {cause}, such as {examples}."
            yield share, f"{finding} {crop_shapes.REMEDIES[cause]}"


def _boxes_outside(section: Section, profile: DataProfile) -> str | None:
    if not section.has_boxes or section.ignores_orientation:
        return None
    faulty = [row for row, measured in profile.measured.items() if measured.outside]
    if len(faulty) <= MOST * len(profile.measured):
        return None
    return (
        f"{section.mode}: {len(faulty)} of {len(profile.measured)} lines checked have boxes outside their image, such "
        f"as {profile.labels.table.source(faulty[0])}. The images may have been resized or rotated after labelling, "
        "or x and y swapped."
    )


def _overridden_batch_size(section: Section) -> str | None:
    first = (section.sampler or {}).get("first_bs")
    asked = section.loader.get("batch_size_per_card")
    if first is None or asked in (None, first):
        return None
    return (
        f"Train.loader.batch_size_per_card ({asked}) has no effect, because Train.sampler sets the batch size "
        f"({first}). Use -o Train.sampler.first_bs={asked}"
    )


def _shared_images(training: DataProfile, testing: DataProfile) -> str | None:
    checked = testing.copies_in(training)
    shared = [(row, twin) for row, twin in checked.items() if twin is not None]
    if not shared:
        return None
    row, twin = shared[0]
    return (
        f"{len(shared)} of {len(checked)} evaluation images checked are in the training data too, as they are or "
        f"edited, such as Eval's {testing.labels[row].source} and Train's {training.labels[twin].source}. "
        "The metric will be better than on new images; keep the two sets apart."
    )


def _text_sizes(train: Section, training: DataProfile, evaluation: Section, testing: DataProfile) -> str | None:
    in_training = _typical_text_height(train, training)
    in_testing = _typical_text_height(evaluation, testing)
    if not (in_training and in_testing) or 1 / SIZE_FACTOR < in_training / in_testing < SIZE_FACTOR:
        return None
    finding = (
        f"Text is typically {in_training:.0f} pixels high in training and {in_testing:.0f} in evaluation, so the "
        "metric may stay low."
    )
    if "DetResizeForTest" not in evaluation.transform_names:
        return f"{finding} Choose images so that the two are alike."
    settings = _resize_by(evaluation, testing, in_training / in_testing)
    overrides = {evaluation.key(f"transforms.DetResizeForTest.{key}"): value for key, value in settings.items()}
    return f"{finding} To make the two alike, resize in the same way when you deploy, and use {as_overrides(overrides)}"


def _resize_by(section: Section, profile: DataProfile, factor: float) -> dict[str, Any]:
    """The settings of DetResizeForTest that would scale its present result."""

    def rounded(side: float) -> int:
        return 32 * max(round(side * factor / 32), 1)

    shape = section.arguments("DetResizeForTest").get("image_shape")
    if shape:
        return {"image_shape": [rounded(side) for side in shape]}
    sizes = [measured.size for measured in profile.measured.values()]
    long_side = statistics.median(max(size) * detector_scale(section, *size) for size in sizes)
    return {"limit_side_len": rounded(long_side), "limit_type": "resize_long"}


def _typical_text_height(section: Section, profile: DataProfile) -> float:
    """For a detector, as the model sees the text; for a recogniser, in the image file. 0 if there is none."""
    heights: list[float] = []
    if section.has_boxes:
        for each in profile.measured.values():
            scale = detector_scale(section, *each.size)
            heights += [scale * height for height in each.text_heights]
    elif section.text_encoder:
        heights = [min(each.size) for each in profile.measured.values()]
    return statistics.median(heights or [0])


def detector_scale(section: Section, width: int, height: int) -> float:
    """Roughly what the transforms do to an image's scale. Training's random scales average out near 1."""
    if "DetResizeForTest" in section.transform_names:
        return photo_scale(section.arguments("DetResizeForTest"), width, height)
    if "EastRandomCropData" in section.transform_names:
        # A crop is about half the image, and is scaled to fill the input.
        return 2 * max(section.arguments("EastRandomCropData").get("size") or [640]) / max(width, height)
    if "CropAroundText" in section.transform_names:
        return statistics.fmean(section.arguments("CropAroundText").get("scale") or [1])
    return 1


def _typing_order(section: Section, labels: list[str]) -> str | None:
    """CTC reads left to right, so it must be taught Arabic and Hebrew in the order on the page."""
    is_ctc = section.text_encoder in ("CTCLabelEncode", "MultiLabelEncode")
    if not is_ctc or section.options.text.reading_order == "logical" or not look_typed(labels):
        return None
    return (
        f"The right-to-left labels in {section.key('label_file_list')} are in typing order, but a CTC model reads "
        "from left to right and learns them poorly. Global.fine_tune=true puts them in order for it, and so does "
        f"{as_overrides({'Global.reading_order': 'logical'})}"
    )
