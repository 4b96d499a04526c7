"""What fine-tuning changes in a detection recipe: it trains at the scale at which the photos will be read."""

from __future__ import annotations

import numpy as np

from ..data.labels.reading import RunLabels
from ..data.profile.data_warnings import detector_scale
from ..data.section import Section
from . import survey
from .editor import Editor

_AUGMENTATIONS = ("CopyPaste", "IaaAugment", "EastRandomCropData", "RandomCrop", "RandomPerspective", "ColorJitter")
_PIPELINE_RESIZE = {"limit_side_len": 64, "limit_type": "min"}  # paddleocr's default
SIZE_STEP = 32
LARGEST_SIDE = 640
# A crop holds about this many lines of text, or the whole photo if that is less.
TEXT_HEIGHTS_PER_SIDE = 16
SCALE_JITTER = 1.4


def adapt(editor: Editor, labels: RunLabels) -> None:
    if not editor.has_transform("Train", "MakeBorderMap"):
        return  # other detectors make their targets and their crops in one transform
    _drop_auxiliary_heads(editor)
    if editor.config.get("Eval"):
        resize = next((item for item in editor.transforms("Eval") if "DetResizeForTest" in item), None)
        if resize and not resize["DetResizeForTest"]:
            editor.put_transform("Eval", "DetResizeForTest", _PIPELINE_RESIZE, before="NormalizeImage")
    editor.remove_transforms("Train", _AUGMENTATIONS)
    if not any(editor.has_transform("Train", name) for name in ("EastRandomCropData", "RandomCrop")):
        editor.put_transform("Train", "CropAroundText", _crop_for_the_data(editor, labels), before="MakeBorderMap")


def _drop_auxiliary_heads(editor: Editor) -> None:
    """They speed up training from scratch, and no inference model has them."""
    if editor.get("Architecture.Head.aux_in_channels"):
        editor.set("Architecture.Head.aux_in_channels", 0)
    if not editor.get("Architecture.Head.aux_in_channels"):
        for key in [key for key in editor.config["Loss"] if key.startswith("aux_weight")]:
            editor.remove(f"Loss.{key}")


def _crop_for_the_data(editor: Editor, labels: RunLabels) -> dict[str, list]:
    evaluation = Section(editor.config, "Eval") if editor.config.get("Eval") else None
    scales, sizes, text_heights = [], [], []
    for size, heights in survey.photos(labels.of(Section(editor.config, "Train"))):
        scales.append(detector_scale(evaluation, *size) if evaluation else 1.0)
        sizes.append(np.multiply(size, scales[-1]))
        text_heights += [height * scales[-1] for height in heights]
    if not text_heights:
        return {"size": [LARGEST_SIDE] * 2, "scale": [1, 1]}  # the data checks will say what is wrong
    largest = min(max(TEXT_HEIGHTS_PER_SIDE * np.median(text_heights), LARGEST_SIDE / 2), LARGEST_SIDE)
    sides = np.minimum(np.percentile(sizes, 75, axis=0), largest)
    low, high = np.percentile(scales, [25, 75])
    return {
        "size": [max(round(side / SIZE_STEP), 2) * SIZE_STEP for side in sides.tolist()],
        "scale": [round(float(low) / SCALE_JITTER, 3), round(float(high) * SCALE_JITTER, 3)],
    }
