"""Joins samples into a batch, as Paddle's default collate function does, in NumPy."""

from __future__ import annotations

import numbers
from typing import Any, Mapping, Sequence

import numpy as np

LARGE_BYTES = 1 << 16


def stack(values: Sequence[Any]) -> Any:
    first = values[0]
    if isinstance(first, np.ndarray):
        return np.stack(values)
    if isinstance(first, (numbers.Number, np.bool_)):
        return np.array(values)
    if isinstance(first, Mapping):
        return {key: stack([value[key] for value in values]) for key in first}
    if isinstance(first, (list, tuple)):
        return [stack(column) for column in _columns(values)]
    return np.stack([value.numpy() for value in values]) if hasattr(first, "numpy") else list(values)


def _columns(rows: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    if any(len(row) != len(rows[0]) for row in rows):
        raise ValueError("lists of different lengths")
    return list(zip(*rows))


class Stacker:
    """Gives what `stack` gives, but moves each large array into the batch as it arrives.

    The array is then still in the processor's cache, and the next sample reuses its memory.
    """

    def __init__(self, most_samples: int) -> None:
        self._samples: list[Any] = []
        self._most_samples = most_samples
        self._blocks: dict[int, np.ndarray] = {}  # by field, while every sample has fitted

    def add(self, sample: Any) -> None:
        fields = dict(enumerate(sample)) if isinstance(sample, (list, tuple)) else {}
        row = len(self._samples)
        if not row:
            self._blocks = {
                index: np.empty((self._most_samples, *value.shape), value.dtype)
                for index, value in fields.items()
                if isinstance(value, np.ndarray) and value.nbytes >= LARGE_BYTES
            }
        self._blocks = {index: block for index, block in self._blocks.items() if _fits(fields.get(index), block)}
        for index, block in self._blocks.items():
            block[row] = fields[index]
            fields[index] = block[row]
        self._samples.append(list(fields.values()) if self._blocks else sample)

    def batch(self) -> Any:
        if not self._blocks:
            return stack(self._samples) if self._samples else []
        return [
            self._blocks[index][: len(column)] if index in self._blocks else stack(column)
            for index, column in enumerate(_columns(self._samples))
        ]


def _fits(value: Any, block: np.ndarray) -> bool:
    return isinstance(value, np.ndarray) and (value.shape, value.dtype) == (block.shape[1:], block.dtype)
