"""Bends, stretches and tilts a text line (Luo et al., 2020, "Learn to Augment").

Control points on the top and bottom edges are moved at random, and the image follows them by moving least squares
(Schaefer et al., 2006). Points are complex numbers, x + iy, so that a similarity is one multiplication.
"""

from __future__ import annotations

import functools

import cv2
import numpy as np

# The warp is solved on a grid of this spacing, in pixels, and interpolated in between.
_GRID_STEP = 100


def distort(image: np.ndarray, segments: int) -> np.ndarray:
    """Corners move inwards, and the points between segments move in any direction."""
    reach = image.shape[1] // segments // 3
    anchors = _anchors(image, segments)
    moves = np.random.randint(reach, size=(len(anchors), 2)).astype(np.float64)
    moves[:4] *= [(1, 1), (-1, 1), (-1, -1), (1, -1)]
    moves[4:] -= reach / 2
    return _follow(image, anchors, anchors + moves @ (1, 1j))


def stretch(image: np.ndarray, segments: int) -> np.ndarray:
    """The boundaries between segments slide sideways."""
    reach = image.shape[1] // segments * 4 // 5
    anchors = _anchors(image, segments)
    moved = anchors.copy()
    moved[4:] += np.repeat(np.random.randint(reach, size=segments - 1) - reach / 2, 2)
    return _follow(image, anchors, moved)


def tilt(image: np.ndarray) -> np.ndarray:
    """Corners move towards the middle row."""
    anchors = _anchors(image, 1)
    return _follow(image, anchors, anchors + np.random.randint(image.shape[0] // 2, size=4) * (1j, 1j, -1j, -1j))


def _anchors(image: np.ndarray, segments: int) -> np.ndarray:
    """The corners, clockwise, then the top and bottom of each boundary between segments."""
    width = image.shape[1]
    down = image.shape[0] * 1j
    boundaries = [width // segments * index + y for index in range(1, segments) for y in (0, down)]
    return np.array([0, width, width + down, down, *boundaries])


@functools.lru_cache(maxsize=1024)
def _grid_axis(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The grid's positions along one side, and each pixel's weights on them."""
    nodes = np.append(np.arange(0, length - 1, _GRID_STEP), length - 1)
    # The last cell also holds the last pixel, so it is one wider than the distance between its nodes.
    edges = np.append(nodes[:-1], length)
    return nodes, np.array([np.interp(np.arange(length), edges, unit) for unit in np.eye(len(nodes))], np.float32)


def _solve(nodes: np.ndarray, anchors: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """Where each node comes from: the similarity that best takes `moved` to `anchors`, weighted by nearness."""
    offsets = moved - nodes[..., None]
    weights = 1 / (np.abs(offsets) ** 2 + 1e-9)
    # A node that lies on a control point follows it, except on the last, which the recipes' warp then leaves out.
    weights[offsets[..., -1] == 0, -1] = 0
    weights /= weights.sum(axis=-1, keepdims=True)
    centre = weights @ moved
    arms = moved - centre[..., None]
    weighted = weights * arms.conj()
    return weights @ anchors + (nodes - centre) * (weighted @ anchors) / (weighted * arms).sum(axis=-1)


def _follow(image: np.ndarray, anchors: np.ndarray, moved: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    columns, across = _grid_axis(width)
    rows, down = _grid_axis(height)
    nodes = columns + 1j * rows[:, None]
    shift = (_solve(nodes, anchors, moved) - nodes).astype(np.complex64)
    source_x = down.T @ (shift.real @ across)
    source_y = down.T @ (shift.imag @ across)
    source_x += np.arange(width, dtype=np.float32)
    source_y += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(image, source_x, source_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
