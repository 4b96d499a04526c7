"""Tells whether two grey images are copies: laid over each other, they may differ in brightness and in nothing else."""

from __future__ import annotations

import math
from typing import Iterator, NamedTuple

import cv2
import numpy as np

FEATURE_PIXELS = 360**2  # the area at which a photo's features are found
FEATURES = 300
FEWEST_MATCHES = 8
ALIGNED_PIXELS = 320**2
COMPARED_PIXELS = 800**2
COMPARED_LINE_HEIGHT = 32
LEAST_OVERLAP = 0.5  # of the smaller image
# The largest difference in any small window, and the mean difference, as shares of the image's contrast.
MOST_LOCAL_DIFFERENCE = 0.18
MOST_MEAN_DIFFERENCE = 0.018
NOISE_ALLOWANCE = 40  # levels added to the contrast, since JPEG's noise is no less in a faint image
WINDOW = (7, 7)
UNALIGNED_MARGIN = 0.08
EDGE = 3  # pixels that are not compared
LEAST_CORRELATION = 0.5  # before the alignment is refined
MOST_DISTORTION = 1.15  # more than this comes from another viewpoint
_ALIGNMENT_ENDS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)


class Features(NamedTuple):
    """A photo's corners, described so that they are recognised at another angle, size or brightness."""

    points: np.ndarray  # x and y, as shares of the photo's width and height
    descriptors: np.ndarray  # 32 bytes each


def features_of(photo: np.ndarray) -> Features:
    small = cv2.normalize(_scaled(photo, math.sqrt(FEATURE_PIXELS / photo.size))[0], None, 0, 255, cv2.NORM_MINMAX)
    finder = cv2.ORB_create(FEATURES, nlevels=4, edgeThreshold=16, fastThreshold=5)
    corners, descriptors = finder.detectAndCompute(small, None)
    if descriptors is None:
        return Features(np.zeros((0, 2), np.float32), np.zeros((0, 32), np.uint8))
    # To the middle of the corner's pixel, which is larger at each level of the finder's pyramid.
    points = np.array([np.add(corner.pt, finder.getScaleFactor() ** corner.octave / 2) for corner in corners])
    return Features((points / small.shape[::-1]).astype(np.float32), descriptors)


def matching_points(first: Features, second: Features) -> tuple[np.ndarray, np.ndarray] | None:
    """The points that one rotation, scale and shift takes from the first photo to the second, if there are enough."""
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(first.descriptors, second.descriptors)
    if len(matches) < FEWEST_MATCHES:
        return None
    here = first.points[[match.queryIdx for match in matches]]
    there = second.points[[match.trainIdx for match in matches]]
    agree = cv2.estimateAffine2D(here, there, ransacReprojThreshold=0.01, maxIters=300)[1].ravel() > 0
    return (here[agree], there[agree]) if agree.sum() >= max(FEWEST_MATCHES, len(matches) / 4) else None


def are_same_photo(
    first: np.ndarray, second: np.ndarray, points: tuple[np.ndarray, np.ndarray], labels_differ: bool
) -> bool:
    """`points` are from `matching_points`. Where the labels differ, a faint difference in the pixels is enough."""
    here = np.column_stack([points[0] * first.shape[::-1] - 0.5, np.ones(len(points[0]))])
    mapping = np.linalg.lstsq(here, points[1] * second.shape[::-1] - 0.5, rcond=None)[0].T
    zoom = math.sqrt(COMPARED_PIXELS / first.size)
    most_local = MOST_LOCAL_DIFFERENCE / (2 if labels_differ else 1)
    return _agree(first, second, np.vstack([mapping, [0, 0, 1]]), zoom, most_local)


def are_same_line(first: np.ndarray, second: np.ndarray) -> bool:
    """For two crops that lie on their long sides, the same way up."""
    zoom = COMPARED_LINE_HEIGHT / len(first)
    return any(_agree(first, second, mapping, zoom, MOST_LOCAL_DIFFERENCE) for mapping in _line_mappings(first, second))


def _line_mappings(first: np.ndarray, second: np.ndarray) -> Iterator[np.ndarray]:
    """Guesses: that the second was resized, and that either was trimmed."""
    yield _resizing(first.shape, second.shape)
    growth = np.subtract(second.shape, first.shape)
    if growth.any() and (growth.min() >= 0 or growth.max() <= 0):
        small, large = sorted((first, second), key=np.size)
        x, y = cv2.minMaxLoc(cv2.matchTemplate(large, small, cv2.TM_CCOEFF_NORMED))[3]
        sign = 1 if small is first else -1
        yield np.array([[1.0, 0, sign * x], [0, 1, sign * y], [0, 0, 1]])


def _agree(first: np.ndarray, second: np.ndarray, mapping: np.ndarray, zoom: float, most_local: float) -> bool:
    """`mapping` takes the first's pixels roughly to the second's. `zoom` scales the first for the comparison."""
    ratio = math.sqrt(abs(np.linalg.det(mapping)))
    if not 1 / 16 < ratio < 16:
        return False
    zoom = min(zoom, 1, ratio)  # neither is enlarged, since it would lack the other's detail
    first, to_first = _scaled(first, zoom)
    second, to_second = _scaled(second, zoom / ratio)
    refined = _refined(first, second, to_second @ mapping @ np.linalg.inv(to_first))
    if refined is None:
        return False
    overlap = _laid_over(_inner(second), refined, first.shape) & _inner(first) == 255
    if overlap.sum() <= LEAST_OVERLAP * min(np.count_nonzero(_inner(image)) for image in (first, second)):
        return False
    laid_over = _laid_over(second, refined, first.shape)
    return any(_follows_from(*pair, overlap, most_local) for pair in ((first, laid_over), (laid_over, first)))


def _refined(first: np.ndarray, second: np.ndarray, mapping: np.ndarray) -> np.ndarray | None:
    """The mapping to a fraction of a pixel. None if the images have too little in common to be aligned."""
    zoom = min(math.sqrt(ALIGNED_PIXELS / first.size), 1)
    first, to_first = _scaled(first, zoom)
    second, to_second = _scaled(second, zoom)
    start = (to_second @ mapping @ np.linalg.inv(to_first))[:2].astype(np.float32)
    if not cv2.computeECC(first, _laid_over(second, start, first.shape)) > LEAST_CORRELATION:
        return None
    # Only the middle is aligned, since the corners of a turned copy are filled with something else.
    top, left = (int(UNALIGNED_MARGIN * side) for side in first.shape)
    middle = first[top : len(first) - top, left : first.shape[1] - left]
    shift = np.array([[1, 0, left], [0, 1, top], [0, 0, 1]], np.float32)
    try:
        found = cv2.findTransformECC(middle, second, start @ shift, cv2.MOTION_AFFINE, _ALIGNMENT_ENDS, None, 3)[1]
    except cv2.error:
        return None
    found = found @ np.linalg.inv(shift)
    longer, shorter = np.linalg.svd(found[:, :2] @ np.linalg.inv(start[:, :2]), compute_uv=False)
    if longer > MOST_DISTORTION * shorter:
        return None
    return np.linalg.inv(to_second) @ np.vstack([found, [0, 0, 1]]) @ to_first


def _laid_over(image: np.ndarray, mapping: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, mapping[:2], shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _inner(image: np.ndarray) -> np.ndarray:
    """A mask of all but the image's edge."""
    mask = np.zeros_like(image)
    mask[EDGE:-EDGE, EDGE:-EDGE] = 255
    return mask


def _follows_from(image: np.ndarray, original: np.ndarray, overlap: np.ndarray, most_local: float) -> bool:
    """Whether one rising tone curve makes the image from the original. That covers gain, gamma and clipping."""
    ranks = np.linspace(0, 100, 65)
    levels = np.percentile(original[overlap], ranks) + 1e-6 * ranks  # np.interp needs them to rise strictly
    curve = np.interp(np.arange(256), levels, np.percentile(image[overlap], ranks))
    difference = np.abs(cv2.GaussianBlur((image - curve[original]) * overlap, (5, 5), 1))
    contrast = float(np.ptp(image[overlap])) + NOISE_ALLOWANCE
    is_close = difference[overlap].mean() < MOST_MEAN_DIFFERENCE * contrast
    return bool(is_close and cv2.blur(difference, WINDOW).max() < most_local * contrast)


def _scaled(image: np.ndarray, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """The image, and the mapping from its old pixels to its new ones."""
    shape = [max(round(side * zoom), 1) for side in image.shape]
    resized = cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    return resized, _resizing(image.shape, resized.shape)


def _resizing(old: tuple[int, ...], new: tuple[int, ...]) -> np.ndarray:
    y, x = np.divide(new, old)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
