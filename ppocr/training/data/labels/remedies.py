"""The remedies that depend on how the labels were read."""

from __future__ import annotations

import os

from ...causes import Cause
from .findings import Finding
from .image_paths import suggest_data_dirs
from .label_set import LabelSet
from .pairing import parts_of
from .settings import LabelSettings


def add_remedies(labels: LabelSet, settings: LabelSettings, paths: list[str], strangers: str) -> None:
    """`paths` are those that were read. `strangers` has sentences about the files in them that are no labels."""
    key = settings.key
    no_label = f"A line is an image's path, a tab and the label; {key('delimiter')} sets another."
    if settings.has_databases:
        no_label = "The database has no label-NNNNNNNNN for these. Its num-samples may be too high."
    remedies = {
        Cause.UNLABELLED: strangers.rstrip,
        Cause.UNDECODABLE: lambda: f"Save the whole file as UTF-8, or name its encoding in {key('encoding')}.",
        Cause.EXTRA_COLUMN: lambda: f"If it is part of the label, use {settings.override('extra_columns', False)}",
        Cause.NO_LABEL: lambda: no_label,
        Cause.MISSING_IMAGE: lambda: _for_missing_images(labels.left_out[Cause.MISSING_IMAGE], settings, paths),
        Cause.BAD_BOXES: lambda: _for_bad_boxes(labels.left_out[Cause.BAD_BOXES]),
    }
    for findings in (labels.left_out, labels.altered, labels.doubtful):
        findings.advise(remedies)


def _for_bad_boxes(finding: Finding) -> str:
    form = 'A label reads [{"transcription": "text", "points": [[x, y], ...]}, ...].'
    details = [detail for _, detail in finding.places[:20]]
    if "corners" in details[0]:
        return "Each line of such a file reads x1,y1,x2,y2,x3,y3,x4,y4,text."
    if any("[" in detail for detail in details):
        return form
    return (
        "These are a recognition or classification file's labels, and a detector needs boxes: PPOCRLabel writes them "
        f"to Label.txt. {form}"
    )


def _for_missing_images(finding: Finding, settings: LabelSettings, paths: list[str]) -> str:
    if settings.has_databases:
        return "The database has a label for these, and no image-NNNNNNNNN."
    if settings.data_dir is None:
        return (
            "Keep the images beside their labels, under the names that the labels give. For a format that is not "
            "PaddleOCR's or PPOCRLabel's, it is enough to name their folder too. A Label.txt or rec_gt.txt takes "
            "no images from outside its folder: give it another name if they belong there."
        )
    names = [name for _, name in finding.places[:: max(1, len(finding.places) // 5)]][:5]
    folders = suggest_data_dirs(names, settings.data_dir, paths)
    if os.path.realpath(settings.data_dir) in map(os.path.realpath, folders):
        return (
            f"Images of these names are in {settings.key('data_dir')}, apart from the labels. If they are the right "
            f"ones, name the label file itself in {settings.key('label_file_list')}, and not its folder."
        )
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
