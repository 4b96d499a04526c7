"""What a user can do about each thing that reading the labels finds."""

from __future__ import annotations

from ...causes import Cause
from .findings import Finding
from .image_paths import suggest_data_dirs
from .label_set import LabelSet
from .pairing import parts_of
from .settings import LabelSettings
from .wrong_files import CUT_CROPS, NEEDS_BOXES

REMEDIES = {
    Cause.DETECTION_LABEL: CUT_CROPS,
    Cause.DAMAGED_FILE: "Save it again from the tool that made it.",
    Cause.OTHER_SIZE: "It was turned or cropped after it was labelled, or is another. Restore it, or label it again.",
    Cause.UNTYPED: "That is what PPOCRLabel writes in place of a text. Type the text, and export again.",
    Cause.SEVERAL_LINES: "A recogniser reads one line. Cut a crop for each.",
    Cause.DEGENERATE_POLYGON: "A box needs three corners or more, in pixels and in their order around it.",
    Cause.CROSSED_EDGES: (
        "The model is taught only part of such a box, and the metric passes over it. List the corners in their order "
        "around the box: top left, top right, bottom right, bottom left."
    ),
    Cause.REPEATED_BOX: "The metric counts one of the two as missed. Remove it.",
    Cause.RELABELLED_BOX: "One of the two is likely wrong, and the metric counts it as missed. Remove it.",
    Cause.LABELLED_TWICE: "Remove the label that is out of date.",
}


def add_remedies(labels: LabelSet, settings: LabelSettings, paths: list[str], strangers: str) -> None:
    """`paths` are those that were read. `strangers` has sentences about the files in them that are no labels."""
    key = settings.key
    remedies = {
        **REMEDIES,
        Cause.UNLABELLED: strangers.rstrip(),
        Cause.UNDECODABLE: f"Save the whole file as UTF-8, or name its encoding in {key('encoding')}.",
        Cause.EXTRA_COLUMN: f"If it is part of the label, use {settings.override('extra_columns', False)}",
        Cause.NO_LABEL: f"A line is an image's path, a tab and the label; {key('delimiter')} sets another.",
    }
    if settings.has_databases:
        remedies[Cause.NO_LABEL] = "The database has no label-NNNNNNNNN for these. Its num-samples may be too high."
    if Cause.MISSING_IMAGE in labels.left_out:
        remedies[Cause.MISSING_IMAGE] = _for_missing_images(labels.left_out[Cause.MISSING_IMAGE], settings, paths)
    if Cause.BAD_BOXES in labels.left_out:
        remedies[Cause.BAD_BOXES] = _for_bad_boxes(labels.left_out[Cause.BAD_BOXES])
    for findings in (labels.left_out, labels.altered, labels.doubtful):
        for cause, finding in findings.items():
            finding.remedy = remedies.get(cause, "")


def _for_bad_boxes(finding: Finding) -> str:
    form = 'A label reads [{"transcription": "text", "points": [[x, y], ...]}, ...].'
    details = [detail for _, detail in finding.places[:20]]
    if "corners" in details[0]:
        return "Each line of such a file reads x1,y1,x2,y2,x3,y3,x4,y4,text."
    return form if any("[" in detail for detail in details) else f"{NEEDS_BOXES} {form}"


def _for_missing_images(finding: Finding, settings: LabelSettings, paths: list[str]) -> str:
    if settings.has_databases:
        return "The database has a label for these, and no image-NNNNNNNNN."
    if settings.data_dir is None:
        return "Keep the images beside their labels, under the names that the labels give, or name their folder too."
    names = [name for _, name in finding.places[:: max(1, len(finding.places) // 5)]][:5]
    folders = suggest_data_dirs(names, settings.data_dir, paths)
    if folders:
        setting = settings.override("data_dir", folders[0])
        which = " in the first" if len(folders) > 1 else ""
        return f"They do exist under {' or '.join(folders)}: {setting} finds them{which}."
    bare_names = [parts_of(name)[-1] for name in names]
    folders = suggest_data_dirs(bare_names, settings.data_dir, paths) if bare_names != names else []
    if folders:
        return f"Files of these names are in {' or '.join(folders)}: correct the folders in the label file."
    start = f"Paths in a label file start from {settings.key('data_dir')}, which is {settings.data_dir or 'unset'}."
    garbled = f" If the names look garbled, name the label file's encoding in {settings.key('encoding')}."
    return start if "".join(names).isascii() else start + garbled
