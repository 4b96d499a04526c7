"""Layers that are a matrix product with some copying around it."""

from __future__ import annotations

from itertools import product
from typing import Sequence

import numpy as np
import paddle

from .bridge import Gradients, Result, empty, row_sums, to_tensor, view


def _overlaps(size: int, kernel: int) -> list[tuple[slice, slice]]:
    """For each tap along one axis, the inputs that it reads and the outputs that they feed."""
    overlaps = []
    for shift in range(-(kernel // 2), kernel // 2 + 1):
        count, source, place = max(0, size - abs(shift)), max(0, shift), max(0, -shift)
        overlaps.append((slice(source, source + count), slice(place, place + count)))
    return overlaps


def narrowing_convolution(x: paddle.Tensor, weight: paddle.Tensor) -> Result:
    """Stride 1 and "same" padding: multiply each image by all taps at once, then add each product into its place.

    Paddle unfolds the input, once in each of three products. This unfolds the output, which has fewer channels, twice.
    """
    batch, in_channels, height, width = x.shape
    out_channels, _, tap_rows, tap_columns = weight.shape
    overlaps = product(_overlaps(height, tap_rows), _overlaps(width, tap_columns))
    windows = [
        ((slice(None), tap, rows, columns), (..., out_rows, out_columns))
        for tap, ((rows, out_rows), (columns, out_columns)) in enumerate(overlaps)
    ]
    unfolded_shape = [out_channels, len(windows), height, width]
    images = x.detach().reshape([batch, in_channels, -1])

    def as_matrix() -> paddle.Tensor:
        return to_tensor(view(weight).swapaxes(0, 1).reshape(in_channels, -1))

    output, matrix = paddle.zeros([batch, out_channels, height, width], x.dtype), as_matrix()
    for index, target in enumerate(view(output)):
        products = view(paddle.matmul(matrix, images[index], transpose_x=True)).reshape(unfolded_shape)
        for source, place in windows:
            target[place] += products[source]
        del products

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        x_grad, image_grads = empty([batch, in_channels, height, width])
        matrix = as_matrix()
        matrix_grad = np.zeros((in_channels, out_channels, tap_rows, tap_columns), image_grads.dtype)
        columns = paddle.zeros([matrix.shape[1], height * width], x.dtype)
        unfolded = view(columns).reshape(unfolded_shape)
        for index, image_grad in enumerate(view(grad)):
            for source, place in windows:
                unfolded[source] = image_grad[place]
            if wanted[0]:
                image_grads[index] = view(paddle.matmul(matrix, columns)).reshape(in_channels, height, width)
            if wanted[1]:
                matrix_grad += view(paddle.matmul(images[index], columns, transpose_y=True)).reshape(matrix_grad.shape)
        return x_grad, to_tensor(matrix_grad.swapaxes(0, 1))

    return output, pullback


def linear(x: paddle.Tensor, weight: paddle.Tensor, bias: paddle.Tensor) -> Result:
    """Paddle's own spends as long on the bias and its gradient as on the products."""
    output = paddle.matmul(x, weight)
    np.add(view(output), view(bias), out=view(output))

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        in_features, out_features = weight.shape
        rows = grad.reshape([-1, out_features])
        return (
            paddle.matmul(grad, weight, transpose_y=True) if wanted[0] else None,
            paddle.matmul(x.reshape([-1, in_features]), rows, transpose_x=True) if wanted[1] else None,
            to_tensor(view(rows).sum(axis=0)) if wanted[2] else None,
        )

    return output, pullback


def channel_bias(x: paddle.Tensor, bias: paddle.Tensor) -> Result:
    """In place, so `x` must be a convolution's output that nothing else holds."""
    outputs = view(x)
    outputs += view(bias)[:, None, None]

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        return grad, to_tensor(row_sums(view(grad).reshape(*grad.shape[:2], -1)).sum(axis=0)) if wanted[1] else None

    return x.detach().unsqueeze(0).squeeze(0), pullback  # autograd would refuse the input itself
