"""3 × 3 convolution in half the multiplications: Winograd's F(4, 3), down the columns (Lavin and Gray, 2016).

Four rows of output are a *tile*. They come from six mixtures of six rows of input, each filtered along the row. Doing
the same across the rows would halve the products again, but NumPy's strided copies would cost as much as that saves.
"""

from __future__ import annotations

from typing import Iterator, Sequence

import numpy as np
import paddle

from .bridge import Gradients, Result, empty, to_tensor, view

TILE, MIXTURES = 4, 6
# Rows are taken in strips of about this many values, so that their mixtures stay in the cache.
STRIP_VALUES = 1 << 20

# The algorithm interpolates a polynomial at these points and at infinity.
_POINTS = np.array([0, 1, -1, 0.5, -2])


def _powers(count: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


_FROM_FILTERS, _FROM_TILES, _FROM_INPUTS = _powers(3), _powers(TILE), np.linalg.inv(_powers(MIXTURES)).T
# For each tap along a row, the inputs that it reads and the outputs that they feed.
_TAPS = [(slice(None, -1), slice(1, None)), (slice(None), slice(None)), (slice(1, None), slice(None, -1))]


def _strips(shape: Sequence[int]) -> Iterator[tuple[int, range]]:
    """Each strip's image, and the first row of each of its tiles."""
    batch, channels, height, width = shape
    step = TILE * max(1, STRIP_VALUES // (TILE * channels * width))
    for index in range(batch):
        for start in range(0, height, step):
            yield index, range(start, min(start + step, height), TILE)


def _mix(matrix: paddle.Tensor, image: np.ndarray, tiles: range) -> paddle.Tensor:
    """[mixture, channel, tile and column], from each tile's four rows or from those with the two beside them."""
    count = matrix.shape[1]
    tensor, gathered = empty([count, len(image), len(tiles), image.shape[2]])
    for target, first in zip(gathered, range(tiles.start - (count - TILE) // 2, tiles.stop + TILE)):
        above = int(first < 0)
        rows = image[:, first + TILE * above :: TILE][:, : len(tiles) - above]
        target[:, :above] = target[:, above + rows.shape[1] :] = 0
        target[:, above : above + rows.shape[1]] = rows
    return paddle.matmul(matrix, tensor.reshape([count, -1])).reshape([MIXTURES, len(image), -1])


def _unmix(matrix: paddle.Tensor, mixtures: paddle.Tensor, image: np.ndarray, tiles: range) -> None:
    rows = view(paddle.matmul(matrix, mixtures.reshape([MIXTURES, -1]), transpose_x=True))
    for first, values in enumerate(rows.reshape(TILE, len(image), len(tiles), -1), tiles.start):
        target = image[:, first::TILE][:, : len(tiles)]
        target[...] = values[:, : target.shape[1]]


def _mixed_filters(filters: np.ndarray) -> paddle.Tensor:
    """[mixture, tap along the row and output channel, input channel]."""
    rows = to_tensor(filters.transpose(2, 3, 0, 1).reshape(3, -1))
    return paddle.matmul(to_tensor(_FROM_FILTERS), rows).reshape([MIXTURES, -1, filters.shape[1]])


def winograd(x: paddle.Tensor, weight: paddle.Tensor) -> Result:
    """Stride 1 and "same" padding. Only the output's side is unfolded, so it suits a layer that does not widen."""
    batch, in_channels, height, width = x.shape
    out_channels, images = weight.shape[0], view(x)
    from_inputs, from_tiles = to_tensor(_FROM_INPUTS), to_tensor(_FROM_TILES)
    by_tap = (MIXTURES, 3, out_channels, -1, width)
    output, outputs = empty([batch, out_channels, height, width])
    filters = _mixed_filters(view(weight))
    for index, tiles in _strips(x.shape):
        products = view(paddle.matmul(filters, _mix(from_inputs, images[index], tiles))).reshape(by_tap)
        mixtures = to_tensor(products[:, 1])
        for tap in (0, 2):
            view(mixtures)[..., _TAPS[tap][1]] += products[:, tap, ..., _TAPS[tap][0]]
        _unmix(from_tiles, mixtures, outputs[index], tiles)

    def pullback(grad: paddle.Tensor, wanted: Sequence[bool]) -> Gradients:
        # The input's gradient is the same kind of convolution, with the filters upside down.
        x_grad, image_grads = empty(images.shape)
        flipped, grads = _mixed_filters(view(weight)[:, :, ::-1]), view(grad)
        flipped_grad = paddle.zeros_like(flipped)
        for index, tiles in _strips(images.shape):
            mixed = view(_mix(from_inputs, grads[index], tiles)).reshape(MIXTURES, out_channels, -1, width)
            columns, unfolded = empty([MIXTURES, 3 * out_channels, len(tiles) * width])
            unfolded = unfolded.reshape(by_tap)
            unfolded[:, 0, ..., -1] = unfolded[:, 2, ..., 0] = 0
            for tap, (source, place) in enumerate(_TAPS):
                unfolded[:, tap, ..., source] = mixed[..., place]
            if wanted[0]:
                _unmix(from_tiles, paddle.matmul(flipped, columns, transpose_x=True), image_grads[index], tiles)
            if wanted[1]:
                flipped_grad.add_(paddle.matmul(columns, _mix(from_tiles, images[index], tiles), transpose_y=True))
        rows = paddle.matmul(to_tensor(_FROM_FILTERS), flipped_grad.reshape([MIXTURES, -1]), transpose_x=True)
        return x_grad, to_tensor(view(rows).reshape(3, 3, out_channels, in_channels)[::-1].transpose(2, 3, 0, 1))

    return output, pullback
