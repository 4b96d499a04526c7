"""The scale at which a detector sees a photo, in fine-tuning and in reading alike."""

from __future__ import annotations

from typing import Any, Mapping

LARGEST_SIDE = 4000  # PaddleOCR shrinks any longer input to this


def photo_scale(resize: Mapping[str, Any], width: int, height: int) -> float:
    """The factor by which `DetResizeForTest` with these arguments scales a photo, before it rounds the sides."""
    long_side = max(width, height)
    if resize.get("image_shape"):
        return resize["image_shape"][0] / height
    if resize.get("limit_side_len"):
        limit = resize["limit_side_len"]
        factors = {"min": max(limit / min(width, height), 1), "max": min(limit / long_side, 1)}
        factor = factors.get(resize.get("limit_type", "min"), limit / long_side)
    elif resize.get("resize_long"):
        return resize["resize_long"] / long_side
    else:
        factor = max(736 / min(width, height), 1)
    return min(factor, resize.get("max_side_limit", LARGEST_SIDE) / long_side)
