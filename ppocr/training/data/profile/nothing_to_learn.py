"""Finds data that would train without an error and teach nothing, or on which no model could score."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ...causes import Cause
from ...config.advice import as_overrides
from ...errors import Refusal
from ..labels.boxes import IGNORED_TEXTS, PLACEHOLDERS
from ..loading.datasets import Dataset
from ..loading.sampling import Task
from ..section import Section

MOSTLY = 0.9
FEWEST_LABELS = 10  # fewer can be alike by chance
TRIED_TARGETS = 16
IGNORED_MEANS = 'The transcription ### (or *) means "ignored": it marks text that is neither taught nor scored.'


def require_some_text(dataset: Dataset) -> None:
    problem = no_boxes(dataset)
    if (
        problem
        and not dataset.audit.labels.box_counts[False]
        and dataset.section.options.loading.max_bad_sample_ratio < 1
    ):
        raise Refusal(f"{problem} To train all the same, use {as_overrides({'Global.max_bad_sample_ratio': 1})}")


def no_boxes(dataset: Dataset) -> str | None:
    section = dataset.section
    labels = dataset.audit.labels
    ignored = labels.box_counts[True]
    total = sum(labels.box_counts.values())
    if not labels.has_boxes or ignored < MOSTLY * total:
        return None
    key = section.key("label_file_list")
    outcome = "to learn from" if section.is_training else "to score"
    if not total:
        return f"No image in {key} has a box, so there is nothing {outcome}."
    share = f"All {total:,}" if ignored == total else f"{ignored:,} of the {total:,}"
    start = f"{share} boxes in {key} are ignored, so there is {'nothing' if ignored == total else 'little'} {outcome}."
    flaws = {**labels.altered, **labels.doubtful}
    for cause in (Cause.CROSSED_EDGES, Cause.DEGENERATE_POLYGON):
        if cause in flaws and 2 * flaws[cause].count > ignored:
            return f"{start} They enclose no area, being {flaws[cause].summary(cause)}"
    return f"{start} {IGNORED_MEANS} A detector does not read the transcription, so give real text any other."


def no_text_in_targets(dataset: Dataset) -> str | None:
    """Whatever the reason. The first sample usually settles it."""
    section = dataset.section
    names = section.field_names
    has_maps = {"shrink_map", "shrink_mask"} <= set(names) and "collate_fn" not in section.loader
    if not (has_maps and dataset.can_transform and dataset.audit.labels.box_counts[False]):
        return None
    for place, row in enumerate(np.linspace(0, len(dataset.keys) - 1, TRIED_TARGETS, dtype=int).tolist()):
        loaded = dataset.reader(Task(1, place, [row]))
        if not (loaded.sources and isinstance(loaded.fields, list)):
            return None
        if np.any(loaded.fields[names.index("shrink_map")]) and np.any(loaded.fields[names.index("shrink_mask")]):
            return None
    least = section.arguments("MakeShrinkMap").get("min_text_size", 8)
    return (
        f"None of {TRIED_TARGETS} training samples has any text left to learn from after {section.key('transforms')}. "
        f"A box is ignored if it lies outside the image, or ends up under MakeShrinkMap.min_text_size ({least}) pixels "
        "high. check_data draws the boxes as the model gets them."
    )


def one_label(section: Section, labels: list[str]) -> str | None:
    """`labels` are from across the section."""
    if len(labels) < FEWEST_LABELS or not (section.text_encoder or section.has_classes):
        return None
    counts = Counter(labels)
    label, count = counts.most_common(1)[0]
    key = section.key("label_file_list")
    if section.text_encoder and counts.keys() == {"0", "180"}:
        return f"Every label in {key} is 0 or 180. That is a direction classifier's label file, not a recogniser's."
    if count < (MOSTLY if section.text_encoder else 1) * len(labels):
        return None
    start = (
        f"{count / len(labels):.0%} of the labels in {key} are {label!r}, so the model can learn to give that alone."
    )
    if label in (*IGNORED_TEXTS, *PLACEHOLDERS):
        return f"{start} It stands for text that is ignored or was never typed: give each crop its own text."
    if label == "1" and section.text_encoder:
        return f"{start} If this is PPOCRLabel's fileState.txt, give its rec_gt.txt instead."
    return f"{start} Check that the label file has the right column."
