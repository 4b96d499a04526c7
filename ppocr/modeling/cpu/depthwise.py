"""Depthwise convolution with "same" padding, as one OpenCV filter per channel.

Each channel's images lie side by side on one *sheet*, with zeros between them. A strided convolution is the sum of
unstrided ones, one for each *phase* (every second row, say), so that no output is computed only to be dropped.
"""

from __future__ import annotations

from itertools import product, repeat
from typing import NamedTuple, Sequence

import cv2
import numpy as np
import paddle
from numpy.lib.stride_tricks import as_strided

from .bridge import Gradients, Result, dots, empty, row_sums, to_tensor, view

# Channels are taken in groups of about this many values, so that their sheets stay in the cache.
GROUP_VALUES = 1 << 17


class Phase(NamedTuple):
    pixels: tuple  # index of its part of the input
    taps: tuple  # index of its part of the filters
    top: int  # the tap that meets the output's own position
    left: int


def _axis_phases(size: int, kernel: int, stride: int) -> list[tuple[slice, slice, int]]:
    """Pixels, taps and anchor of each phase along one axis, without the taps that only ever meet padding."""
    centre, reach = kernel // 2, (size - 1) // stride
    phases = []
    for start in range(min(stride, size, centre + 1)):
        own = centre + start
        before = min(own // stride, reach)
        phases.append(
            (slice(start, None, stride), slice(own - before * stride, own + reach * stride + 1, stride), before)
        )
    return phases


class Sheets:
    """The layout [channel, row, image and column] for one convolution."""

    def __init__(self, shape: Sequence[int], kernel: Sequence[int], stride: Sequence[int]) -> None:
        self.batch, channels, height, width = shape
        self.height, self.width = (height - 1) // stride[0] + 1, (width - 1) // stride[1] + 1
        self.gap = kernel[1] // 2
        self.phases = [
            Phase((..., rows, columns), (..., row_taps, column_taps), top, left)
            for (rows, row_taps, top), (columns, column_taps, left) in product(
                _axis_phases(height, kernel[0], stride[0]), _axis_phases(width, kernel[1], stride[1])
            )
        ]
        step = max(1, GROUP_VALUES // (self.batch * self.height * self.width))
        self.groups = [slice(start, start + step) for start in range(0, channels, step)]

    def images(self, sheets: np.ndarray, shape: Sequence[int]) -> np.ndarray:
        """A view of the sheets as [image, channel, row, column], cut to the given shape."""
        split = sheets.reshape(len(sheets), self.height, self.batch, -1)
        return split[:, : shape[2], :, : shape[3]].transpose(2, 0, 1, 3)

    def lay_out(self, images: np.ndarray) -> np.ndarray:
        sheets = np.zeros((images.shape[1], self.height, self.batch * (self.width + self.gap)), images.dtype)
        self.images(sheets, images.shape)[...] = images
        return sheets


def _correlate(
    sheets: np.ndarray, filters: np.ndarray, top: int, left: int, biases: Sequence[float] = ()
) -> np.ndarray:
    if filters[0].size == 1 and not biases:
        return sheets * filters
    result = np.empty_like(sheets)
    try:
        for sheet, taps, target, bias in zip(sheets, np.ascontiguousarray(filters), result, biases or repeat(0.0)):
            cv2.filter2D(sheet, -1, taps, target, (left, top), bias, cv2.BORDER_CONSTANT)
    except cv2.error as error:
        if "Insufficient memory" in str(error) or "alloc" in str(error):
            raise MemoryError(str(error)) from error
        raise
    return result


def _filter_gradient(sheets: np.ndarray, grads: np.ndarray, phase: Phase, result: np.ndarray) -> None:
    """Each tap's gradient is the dot product of the output's gradient with the shifted input."""
    channels, height, pitch = sheets.shape
    _, tap_rows, tap_columns = result.shape
    # The margins are for the shifts; they, and the gaps between rows, only ever contribute zeros.
    padded = np.zeros((channels, height * pitch + tap_columns - 1), sheets.dtype)
    padded[:, phase.left : phase.left + height * pitch] = sheets.reshape(channels, -1)
    shifted = as_strided(padded, (channels, tap_columns, height * pitch), (*padded.strides, padded.itemsize))
    flat_grads = grads.reshape(channels, 1, -1)
    for row in range(tap_rows):
        offset = (row - phase.top) * pitch
        start, stop = max(0, -offset), height * pitch - max(0, offset)
        result[:, row] = dots(shifted[..., start + offset : stop + offset], flat_grads[..., start:stop])


def depthwise(
    stride: Sequence[int], x: paddle.Tensor, weight: paddle.Tensor, bias: paddle.Tensor | None = None
) -> Result:
    """Kernel for odd filter sizes and strides of 1 or 2."""
    images, filters = view(x), view(weight)[:, 0]
    layout = Sheets(images.shape, filters.shape[1:], stride)
    output, outputs = empty([*images.shape[:2], layout.height, layout.width])
    biases = [] if bias is None else view(bias).tolist()
    for group in layout.groups:
        total, *others = (
            _correlate(layout.lay_out(images[:, group][pixels]), filters[group][taps], top, left, added)
            for (pixels, taps, top, left), added in zip(layout.phases, [biases[group], [], [], []])
        )
        for other in others:
            total += other
        outputs[:, group] = layout.images(total, outputs.shape)

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        grads = view(grad)
        x_grad, image_grads = empty(images.shape)
        weight_grad = paddle.zeros_like(weight)
        filter_grads = view(weight_grad)[:, 0]
        if len(layout.phases) < stride[0] * stride[1]:
            image_grads.fill(0)
        for group in layout.groups:
            grad_sheets = layout.lay_out(grads[:, group])
            for phase in layout.phases:
                if wanted[0]:
                    flipped = filters[group][phase.taps][:, ::-1, ::-1]
                    top, left = flipped.shape[1] - 1 - phase.top, flipped.shape[2] - 1 - phase.left
                    target = image_grads[:, group][phase.pixels]
                    target[...] = layout.images(_correlate(grad_sheets, flipped, top, left), target.shape)
                if wanted[1]:
                    sheets = layout.lay_out(images[:, group][phase.pixels])
                    _filter_gradient(sheets, grad_sheets, phase, filter_grads[group][phase.taps])
        sums = to_tensor(row_sums(grads.reshape(*grads.shape[:2], -1)).sum(axis=0)) if any(wanted[2:]) else None
        return x_grad, weight_grad, sums

    return output, pullback
