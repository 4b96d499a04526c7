"""What fine-tuning changes in a detection recipe: it trains at the scale at which the photos will be read."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..data.labels.reading import RunLabels
from ..data.photo_scale import photo_scale
from ..data.profile.profile import DataProfile
from ..data.section import Section
from .defaults import DETECTION, Defaults
from .editor import Editor

_AUGMENTATIONS = ("CopyPaste", "IaaAugment", "EastRandomCropData", "RandomCrop", "RandomPerspective", "ColorJitter")
_PIPELINE_RESIZE = {"limit_side_len": 64, "limit_type": "min"}  # paddleocr's default
SIZE_STEP = 32
LARGEST_CROP = np.array([640, 384])
# A crop is about this many text heights wide and high, or the whole photo if that is less.
CROP_IN_TEXT_HEIGHTS = np.array([16, 9.6])
SCALE_JITTER = 1.4
# A short run needs many updates more than it needs large batches.
BATCH_PIXELS = 200_000
SMALLEST_BATCH = 2


def adapt(editor: Editor, labels: RunLabels) -> Defaults:
    if not editor.has_transform("Train", "MakeBorderMap"):
        return DETECTION  # other detectors make their targets and their crops in one transform
    _drop_auxiliary_heads(editor)
    if editor.config.get("Eval"):
        resize = next((item for item in editor.transforms("Eval") if "DetResizeForTest" in item), None)
        if resize and not resize["DetResizeForTest"]:
            editor.put_transform("Eval", "DetResizeForTest", _PIPELINE_RESIZE, before="NormalizeImage")
    editor.remove_transforms("Train", _AUGMENTATIONS)
    if any(editor.has_transform("Train", name) for name in ("EastRandomCropData", "RandomCrop")):
        return DETECTION
    crop = _crop_for_the_data(editor, labels)
    editor.put_transform("Train", "CropAroundText", crop, before="MakeBorderMap")
    batch_size = max(BATCH_PIXELS // math.prod(crop["size"]), SMALLEST_BATCH)
    return replace(DETECTION, batch_size=min(batch_size, DETECTION.batch_size))


def _drop_auxiliary_heads(editor: Editor) -> None:
    """They speed up training from scratch, and no inference model has them."""
    if editor.get("Architecture.Head.aux_in_channels"):
        editor.set("Architecture.Head.aux_in_channels", 0)
    if not editor.get("Architecture.Head.aux_in_channels"):
        for key in [key for key in editor.config["Loss"] if key.startswith("aux_weight")]:
            editor.remove(f"Loss.{key}")


def _crop_for_the_data(editor: Editor, labels: RunLabels) -> dict[str, list]:
    resize = Section(editor.config, "Eval").arguments("DetResizeForTest") if editor.config.get("Eval") else None
    photos = DataProfile(labels.of(Section(editor.config, "Train"))).measured.values()
    scales = [1.0 if resize is None else photo_scale(resize, *photo.size) for photo in photos]
    sizes = [np.multiply(photo.size, scale) for photo, scale in zip(photos, scales)]
    text_heights = [height * scale for photo, scale in zip(photos, scales) for height in photo.text_heights]
    if not text_heights:
        return {"size": LARGEST_CROP.tolist(), "scale": [1, 1]}  # the data checks will say what is wrong
    largest = np.clip(CROP_IN_TEXT_HEIGHTS * np.median(text_heights), LARGEST_CROP / 2, LARGEST_CROP)
    sides = np.minimum(np.percentile(sizes, 75, axis=0), largest)
    low, high = np.percentile(scales, [25, 75])
    return {
        "size": [max(round(side / SIZE_STEP), 2) * SIZE_STEP for side in sides.tolist()],
        "scale": [round(float(low) / SCALE_JITTER, 3), round(float(high) * SCALE_JITTER, 3)],
    }
