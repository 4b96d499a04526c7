"""Layers that are a matrix product with some copying around it."""

from __future__ import annotations

from itertools import product
from typing import Sequence

import numpy as np
import paddle

from .bridge import Gradients, Result, empty, row_sums, to_tensor, view


def _axis_windows(size: int, kernel: int, stride: int, padding: int) -> tuple[int, list[tuple[slice, slice]]]:
    """The output's size along one axis, and for each tap the inputs that it carries over and where they land."""
    output_size = (size - 1) * stride + kernel - 2 * padding
    windows = []
    for shift in range(-padding, kernel - padding):
        first = max(0, -(shift // stride))
        count = max(0, min(size, (output_size - 1 - shift) // stride + 1) - first)
        start = first * stride + shift
        windows.append((slice(first, first + count), slice(start, start + count * stride, stride)))
    return output_size, windows


def transposed_convolution(
    stride: Sequence[int], padding: Sequence[int], x: paddle.Tensor, weight: paddle.Tensor
) -> Result:
    """Multiply each image by all taps at once, then add each tap's product into its place.

    Only the output side is ever unfolded, and one unfolding serves both gradients.
    """
    batch, in_channels, height, width = x.shape
    _, out_channels, tap_rows, tap_columns = weight.shape
    out_height, row_windows = _axis_windows(height, tap_rows, stride[0], padding[0])
    out_width, column_windows = _axis_windows(width, tap_columns, stride[1], padding[1])
    windows = [
        ((slice(None), tap, rows, columns), (..., out_rows, out_columns))
        for tap, ((rows, out_rows), (columns, out_columns)) in enumerate(product(row_windows, column_windows))
    ]
    unfolded_shape = [out_channels, len(windows), height, width]
    images, matrix = x.detach().reshape([batch, in_channels, -1]), weight.detach().reshape([in_channels, -1])

    output = paddle.zeros([batch, out_channels, out_height, out_width], "float32")
    for index, target in enumerate(view(output)):
        products = view(paddle.matmul(matrix, images[index], transpose_x=True)).reshape(unfolded_shape)
        for source, place in windows:
            target[place] += products[source]
        del products

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        x_grad, image_grads = empty([batch, in_channels, height, width])
        matrix_grad = paddle.zeros_like(matrix)
        columns = paddle.zeros([matrix.shape[1], height * width], "float32")
        unfolded = view(columns).reshape(unfolded_shape)
        for index, image_grad in enumerate(view(grad)):
            for source, place in windows:
                unfolded[source] = image_grad[place]
            if wanted[0]:
                image_grads[index] = view(paddle.matmul(matrix, columns)).reshape(in_channels, height, width)
            if wanted[1]:
                matrix_grad += paddle.matmul(images[index], columns, transpose_y=True)
        return x_grad, matrix_grad.reshape([in_channels, out_channels, tap_rows, tap_columns])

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
            to_tensor(view(rows).sum(axis=0)),
        )

    return output, pullback


def channel_bias(x: paddle.Tensor, bias: paddle.Tensor) -> Result:
    output, outputs = empty(x.shape)
    np.add(view(x), view(bias)[:, None, None], out=outputs)

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        return grad, to_tensor(row_sums(view(grad).reshape(*grad.shape[:2], -1)).sum(axis=0))

    return output, pullback
