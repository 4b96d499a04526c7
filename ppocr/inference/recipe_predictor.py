"""A trained model, fed and decoded as its own recipe says, for `eval` and `infer_*`."""

from __future__ import annotations

import functools
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

import numpy as np

from ppocr.training.compat.families import members
from ppocr.training.errors import Refusal
from ppocr.training.runtime import device
from ppocr.training.trained import Trained

from .networks import Network, from_trained, task_of
from .preprocessing import Preprocessing
from .runners import run_layers

logger = logging.getLogger("ppocr")


class RecipePredictor:
    def __init__(self, trained: Trained, fast_paths: bool) -> None:
        self.preprocessing = Preprocessing.of(trained.config)
        self._prepare = self.preprocessing.build()
        self._run = runner_for(trained, fast_paths)
        self._decode = trained.post_process

    def predict(self, pixels: np.ndarray) -> Any:
        """The post-process's result for a batch of this one BGR image."""
        sample = self._prepare(pixels)
        output = self._run(sample["image"][None])
        if self.preprocessing.task == "det":
            return self._decode(output, sample["shape"][None])
        return self._decode(output)


def runner_for(trained: Trained, fast_paths: bool) -> Callable[[np.ndarray], Any]:
    """From a batch of prepared images to the output as the recipe's post-process takes it."""
    in_paddle = functools.partial(run_layers, trained.model)
    # A distillation model's post-process takes every member's outputs, and an ONNX graph here has one.
    if not (fast_paths and device.is_cpu() and "" in members(trained.model)):
        return in_paddle
    try:
        network = from_trained(trained)
    except Refusal:  # such as of a recipe that resizes nothing, which can still be evaluated
        logger.debug("The model cannot be converted", exc_info=True)
        return in_paddle

    def run(images: np.ndarray) -> Any:
        try:
            return _run_batch(network, images)
        except Exception:  # Paddle's errors, of a wrong size or a lack of memory, are the ones that callers know
            logger.debug("ONNX Runtime failed", exc_info=True)
        return in_paddle(images)

    return run


def _run_batch(network: Network, images: np.ndarray) -> Any:
    with ThreadPoolExecutor(network.threads) as pool:
        each = pool.map if network.threads > 1 else map  # Paddle's settings are the thread's own
        output = np.concatenate(list(each(network.runner, images[:, None])))
    return {"maps": output} if task_of(network.description) == "det" else output
