"""Compares a converted model with the one that it was made from."""

from __future__ import annotations

import contextlib
import logging
from pathlib import Path
from typing import Iterator, List, Tuple

import cv2
import numpy as np

from ppocr.training.errors import Explained, Refusal
from ppocr.training.runtime import device

from .. import runners
from ..preprocessing import Preprocessing
from ..runners import Runner
from . import paddle_format

logger = logging.getLogger("ppocr")

# Of the output's norm. Merging branches and fusing operators reorder float32 sums, which costs far less than this.
TOLERANCE = 1e-2

Probes = List[Tuple[np.ndarray, np.ndarray]]  # inputs, and the right outputs


class ExportFailed(Explained):
    pass


def probes_of(runner: Runner, preprocessing: Preprocessing) -> Probes:
    probes = [(images, runner(images)) for images in _probe_images(preprocessing)]
    if not all(np.isfinite(output).all() for _, output in probes):
        raise Refusal("The model's output is NaN or infinite: its run had diverged. Use an earlier checkpoint.")
    return probes


def _probe_images(preprocessing: Preprocessing) -> Iterator[np.ndarray]:
    """Two batches of different sizes. They show print, since on noise a detector's whole map is zero."""
    channels, height, width = preprocessing.line_shape or (3, 96, 160)
    _, _, fixed_height, fixed_width = preprocessing.input_shape
    generator = np.random.default_rng(0)
    for count, extra in ((1, 0), (2, 32)):
        pages = generator.normal(0.7, 0.1, (count, fixed_height or height + extra, fixed_width or width + extra))
        for page in pages:
            ink = np.zeros(page.shape, np.uint8)
            number = str(generator.integers(10**5))
            cv2.putText(ink, number, (8, len(page) // 2 + 8), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
            page -= ink / 160
        yield np.repeat(pages[:, None], channels, axis=1).astype(np.float32)


def require_same(name: str, runner: Runner, probes: Probes) -> float:
    """Returns the largest relative difference."""
    differences = []
    for images, expected in probes:
        found = runner(images)
        gap = np.linalg.norm(found - expected) if found.shape == expected.shape else np.inf
        differences.append(gap / max(float(np.linalg.norm(expected)), 1e-3))
    worst = float(np.max(differences))
    if not worst <= TOLERANCE:
        raise ExportFailed(
            f"The output of {name} differs from the model's by {worst:.1%}, so nothing was written. Try the other "
            "format (Global.export_with_pir), another version of Paddle, or a checkpoint that was trained for longer."
        )
    return worst


@contextlib.contextmanager
def making(name: str) -> Iterator[None]:
    """Explains the failure of a converter or a runtime."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Explained) or getattr(error, "errno", None) or device.is_out_of_memory(error):
            raise
        # The tracer puts the layers that it went through before the cause.
        cause = " ".join(str(error).rpartition("<--- HERE")[2].split())[-600:]
        raise ExportFailed(
            f"{name} could not be made and run, so nothing was written. {type(error).__name__}: {cause}"
        ) from error


def suits_onednn(graph: Path, preprocessing: Preprocessing) -> bool:
    """`paddleocr` turns oneDNN on by default. Its kernels refuse some graphs, and its fusions spoil others silently."""
    if not paddle_format.is_paddle_3():
        return False  # `paddleocr` needs Paddle 3, whose oneDNN cannot be tried from here and refuses our detectors
    if not paddle_format.has_onednn():
        return True
    try:
        probes = probes_of(runners.paddle_inference_runner(graph), preprocessing)
        require_same(graph.name, runners.paddle_inference_runner(graph, with_onednn=True), probes)
    except Exception:
        logger.debug("oneDNN failed", exc_info=True)
        return False
    return True
