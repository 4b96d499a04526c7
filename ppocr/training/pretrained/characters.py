"""Carries each character's head weights over from one dictionary to another."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

import numpy as np

from ..errors import Refusal
from .inference.blocks import blocks_of
from .sources import ModelSource


class Layout(NamedTuple):
    """Where a tensor keeps its classes: special ones, then the dictionary's, then more special ones."""

    axis: int
    leading: int


_CTC = Layout(-1, 1)
_LAYOUTS = {
    r"(^|\.)(head|ctc_head)\.fc2?\.(weight|bias)$": _CTC,
    r"(head|sar_head)\.decoder\.embedding\.weight$": Layout(0, 0),
    r"(head|sar_head)\.decoder\.prediction\.(weight|bias)$": Layout(-1, 0),
    r"(head|gtc_head)\.embedding\.embedding\.weight$": Layout(0, 4),
    r"(head|gtc_head)\.tgt_word_prj\.weight$": Layout(-1, 4),
}


def layout_of(key: str) -> Layout | None:
    return next((layout for pattern, layout in _LAYOUTS.items() if re.search(pattern, key)), None)


def has_space_class(source: ModelSource, entries: Sequence[str]) -> bool | None:
    """Whether the CTC head has a class after those of its dictionary. None if its size does not tell."""
    if source.checkpoint:
        arrays = source.checkpoint.weights()
        classes = next((array.shape[-1] for key, array in arrays.items() if layout_of(key) == _CTC), 0)
    else:
        kernels = (block.expression.widest_kernel() for block in reversed(blocks_of(source.read_graph())))
        classes = next((len(kernel.kernel()) for kernel in kernels if kernel), 0)
    return {1: False, 2: True}.get(classes - len(entries))


def carry_over(
    key: str, array: np.ndarray, shape: Sequence[int], old: Sequence[str], new: Sequence[str], name: object
) -> np.ndarray:
    """`array` rearranged for the characters `new`, which include the space if the model has one."""
    layout = layout_of(key)
    assert layout is not None
    classes = np.moveaxis(array, layout.axis, 0)
    trailing = shape[layout.axis] - layout.leading - len(new)
    stored = len(classes) - layout.leading - trailing
    if stored not in (len(old), len(old) + 1):
        raise Refusal(
            f"{name} was trained on {stored:,} characters (going by {key}), but the dictionary taken for it has "
            f"{len(old):,}. Give the one that it was trained with as Global.pretrained_dict_path."
        )
    # The later of two equal lines wins, as in the label encoders.
    row_of = {character: layout.leading + row for row, character in enumerate([*old, " "][:stored])}
    # A new character scores the mean of the old classes, less a margin, so it never outbids the best of them.
    newcomer = classes.mean(axis=0) - (1.0 if array.ndim == 1 else 0.0)
    rows = [classes[row_of[character]] if character in row_of else newcomer for character in new]
    arranged = np.stack([*classes[: layout.leading], *rows, *classes[layout.leading + stored :]])
    return np.ascontiguousarray(np.moveaxis(arranged, 0, layout.axis), array.dtype)
