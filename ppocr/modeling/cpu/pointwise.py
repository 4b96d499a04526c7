"""Activations, pooling and resizing whose stock kernels, or their gradients, go value by value."""

from __future__ import annotations

import math
from typing import Sequence

import cv2
import numpy as np
import paddle
import paddle.nn.functional as F

from .bridge import Gradients, Result, dots, empty, row_sums, to_tensor, view

# Several passes over this many values stay in the cache.
BLOCK_VALUES = 1 << 15
# Smaller exponentials soon become denormal numbers, which are slow in every later product.
LEAST_EXPONENT = -60.0


def hardswish(x: paddle.Tensor) -> Result:
    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        x_grad, results = empty(x.shape)
        values, grads, results = view(x).ravel(), view(grad).ravel(), results.ravel()
        for start in range(0, len(values), BLOCK_VALUES):
            block = slice(start, start + BLOCK_VALUES)
            slope = values[block] * (1 / 3)
            # Without comparisons, whose results NumPy is slow to convert: the correction is 0 between the corners.
            correction = np.trunc(slope.clip(-1, 1, out=slope))
            correction -= 1
            correction *= 0.5
            slope -= correction
            np.multiply(slope, grads[block], out=results[block])
        return (x_grad,)

    return F.hardswish(x), pullback


def gelu(x: paddle.Tensor) -> Result:
    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        x_grad = paddle.erf(x * math.sqrt(0.5))
        values, grads, results = view(x).ravel(), view(grad).ravel(), view(x_grad).ravel()
        for start in range(0, len(values), BLOCK_VALUES):
            block = slice(start, start + BLOCK_VALUES)
            # Twice the slope is 1 + erf + 2x times the normal density.
            slope = np.square(values[block])
            slope *= -0.5
            slope = cv2.exp(np.maximum(slope, LEAST_EXPONENT, out=slope)[None])[0]
            slope *= values[block]
            slope *= math.sqrt(2 / math.pi)
            slope += results[block]
            slope += 1
            slope *= 0.5
            np.multiply(slope, grads[block], out=results[block])
        return (x_grad,)

    return F.gelu(x), pullback


def exponentials(rows: np.ndarray, result: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fills `result`, which may be `rows`, with the softmax's numerators. Returns each row's peak and denominator."""
    peaks, totals = np.empty((2, len(rows), 1), rows.dtype)
    step = max(1, 2 * BLOCK_VALUES // rows.shape[1])
    for block in (slice(start, start + step) for start in range(0, len(rows), step)):
        peaks[block] = rows[block].max(axis=1, keepdims=True)
        shifted = np.subtract(rows[block], peaks[block], out=result[block])
        cv2.exp(np.maximum(shifted, LEAST_EXPONENT, out=shifted), shifted)
        totals[block, 0] = row_sums(shifted)
    return peaks, totals + 0 * peaks  # OpenCV need not pass on a NaN


def softmax_into(result: np.ndarray, logits: np.ndarray) -> None:
    rows, results = (each.reshape(-1, logits.shape[-1]) for each in (logits, result))
    step = max(1, 4 * BLOCK_VALUES // rows.shape[1])
    with np.errstate(all="ignore"):
        for block in (slice(start, start + step) for start in range(0, len(rows), step)):
            totals = exponentials(rows[block], results[block])[1]
            results[block] *= 1 / totals


def global_average(x: paddle.Tensor) -> Result:
    batch, channels, height, width = x.shape
    means = row_sums(view(x).reshape(batch, channels, 1, 1, -1)) / (height * width)

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        return (to_tensor(np.broadcast_to(view(grad) / (height * width), (batch, channels, height, width))),)

    return to_tensor(means), pullback


def scale_channels(x: paddle.Tensor, factors: paddle.Tensor) -> Result:
    """Factors are [image, channel, 1, 1], or the filters of a 1 x 1 depthwise convolution, [channel, 1, 1, 1]."""
    batch, channels, _, _ = x.shape
    values, scales = view(x).reshape(batch, channels, -1), view(factors).reshape(-1, channels, 1)

    def scaled(array: np.ndarray) -> paddle.Tensor:
        tensor, target = empty(x.shape)
        np.multiply(array, scales, out=target.reshape(array.shape))
        return tensor

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        grads = view(grad).reshape(values.shape)
        products = dots(grads, values).reshape(-1, scales.size).sum(axis=0)
        return scaled(grads), to_tensor(products.reshape(factors.shape))

    return scaled(values), pullback


def scale_and_shift(x: paddle.Tensor, scale: paddle.Tensor, bias: paddle.Tensor) -> Result:
    """By one number each."""

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        grads, values = (view(each).reshape(-1, x.shape[-1]) for each in (grad, x))
        sums = (rows.sum(dtype=np.float64, keepdims=True) for rows in (dots(grads, values), row_sums(grads)))
        return (paddle.scale(grad, factor), *map(to_tensor, sums))

    factor = view(scale).item()
    return paddle.scale(x, factor, view(bias).item()), pullback


def repeat_pixels(factor: int, x: paddle.Tensor) -> Result:
    """Nearest-neighbour upsampling by a whole factor."""
    batch, channels, height, width = x.shape
    output, outputs = empty([batch, channels, height * factor, width * factor])
    wide = np.stack([view(x)] * factor, axis=-1)
    outputs.reshape(-1, factor, width * factor)[...] = wide.reshape(-1, 1, width * factor)

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        rows = view(grad).reshape(batch, channels, height, factor, width * factor).sum(axis=3)
        x_grad = to_tensor(rows[..., ::factor])
        total = view(x_grad)
        for column in range(1, factor):
            total += rows[..., column::factor]
        return (x_grad,)

    return output, pullback
