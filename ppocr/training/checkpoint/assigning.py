"""Puts arrays into a model."""

from __future__ import annotations

from typing import Any

import paddle

from ..compat.paddle_files import Arrays
from ..errors import Refusal


def fits(array: Any, tensor: paddle.Tensor) -> bool:
    # Scalars had the shape [1] before Paddle 2.5.
    return array is not None and (list(array.shape) == list(tensor.shape) or array.size == tensor.size == 1)


@paddle.no_grad()
def assign(model: Any, arrays: Arrays) -> None:
    tensors = model.state_dict()
    for key, array in arrays.items():
        tensor = tensors[key]
        paddle.assign(paddle.to_tensor(array.reshape(tensor.shape)).astype(tensor.dtype), tensor)


def assign_all(model: Any, arrays: Arrays, name: object, remedy: str) -> None:
    """For a checkpoint of this very model: anything that is missing or of another shape is refused."""
    tensors = model.state_dict()
    misfits = [key for key, tensor in tensors.items() if not fits(arrays.get(key), tensor)]
    if misfits:
        key = misfits[0]
        there = f"has the shape {list(arrays[key].shape)}" if key in arrays else "is missing"
        raise Refusal(
            f"{name} does not fit this config's model: {len(misfits)} of {len(tensors)} tensors differ. {key} {there}, "
            f"and the model needs {list(tensors[key].shape)}. If only the head differs, the dictionary or "
            f"use_space_char is not the one it was trained with. {remedy}"
        )
    assign(model, {key: arrays[key] for key in tensors})
