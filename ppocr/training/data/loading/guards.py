"""Wraps a host's transforms, so that unusual images and images with no text pass through them."""

from __future__ import annotations

import copy
import json
from typing import Any, Dict

import numpy as np

from ...compat import patches
from . import images

Sample = Dict[str, Any]

ONE_IGNORED_PIXEL = [[0, 0], [1, 0], [1, 1], [0, 1]]


def guarded(transforms: list[Any]) -> list[Guard]:
    guards: list[Guard] = []
    kind = Guard
    for transform in transforms:
        name = type(transform).__name__
        patches.fix_transform(transform)
        guards.append({"DecodeImage": Decoder, "DetLabelEncode": BoxEncoder}.get(name, kind)(transform))
        kind = BoxTransform if name == "DetLabelEncode" else kind
    return guards


class Guard:
    def __init__(self, transform: Any) -> None:
        self.transform = transform
        self.name = type(transform).__name__
        if hasattr(transform, "ext_data_num"):
            self.ext_data_num = transform.ext_data_num

    def __call__(self, sample: Sample) -> Any:
        return self.transform(sample)


class Decoder(Guard):
    def __call__(self, sample: Sample) -> Any:
        problem = images.ImageError("the file is damaged")
        try:
            if isinstance(sample["image"], bytes):
                sample["image"] = images.plain_bytes(
                    sample["image"], getattr(self.transform, "ignore_orientation", False)
                )
        except images.UnknownFormat as error:  # OpenCV, or a user's own decoder, may know it
            problem = error
        decoded = self.transform(sample)
        if decoded is None:
            raise problem
        return decoded


class BoxEncoder(Guard):
    """Upstream's rejects an image with no boxes. It is given one, so that it still makes all its keys."""

    def __call__(self, sample: Sample) -> Any:
        label = sample["label"]
        if not isinstance(label, str) or label.strip("[] \r\n"):
            return self.transform(sample)
        sample["label"] = json.dumps([{"transcription": "###", "points": ONE_IGNORED_PIXEL}])
        encoded = self.transform(sample)
        return encoded and {**encoded, "label": label, **_no_boxes()}


class BoxTransform(Guard):
    """A transform that cannot take an empty list of boxes gets one ignored pixel in its place."""

    def __call__(self, sample: Sample) -> Any:
        if not isinstance(sample, dict) or len(sample.get("polys", [None])):
            return self.transform(sample)
        sample.update(_no_boxes())
        try:
            result = self.transform(copy.copy(sample))
        except (IndexError, ValueError, AssertionError):
            result = None
        if result is not None:
            return result
        sample.update(polys=np.array([ONE_IGNORED_PIXEL], np.float32), texts=["###"], ignore_tags=np.ones(1, bool))
        result = self.transform(sample)
        if isinstance(result, dict) and all(result.get("ignore_tags", [False])):
            result.update(_no_boxes())
        return result


def _no_boxes() -> Sample:
    return {"polys": np.zeros((0, 4, 2), np.float32), "texts": [], "ignore_tags": np.zeros(0, bool)}
