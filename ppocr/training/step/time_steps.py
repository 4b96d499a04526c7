"""Measures how many time steps a CTC model gives an image."""

from __future__ import annotations

import contextlib
import functools
import logging
from typing import Any, Callable, Iterator

import paddle

from ..compat import norms
from ..compat.families import members
from ..config import Config
from ..errors import ComponentFailed, describe
from ..runtime import device
from .memory.wrapping import wrapped
from .passes import dynamic_graph
from .precision import Precision

logger = logging.getLogger("ppocr")


class _Measured(Exception):
    """Leaves the forward pass at the CTC head."""


def time_step_meter(model: Any, config: Config, precision: Precision) -> Callable[[tuple[int, ...]], int] | None:
    """The steps that the model gives an image of a shape in training mode. None if it has no CTC loss."""
    heads = [layer for layer in model.sublayers() if type(layer).__name__ == "CTCHead"]
    if not heads or "CTCLoss" not in str(config["Loss"]):
        return None

    @functools.lru_cache(maxsize=None)
    def measure(shape: tuple[int, ...]) -> int:
        steps = []

        def note(head: Any, forward: Any, features: paddle.Tensor, *_: Any, **__: Any) -> None:
            steps.append(features.shape[1])
            raise _Measured

        with contextlib.ExitStack() as stack:
            stack.enter_context(dynamic_graph(bool(config["Global"].get("to_static"))))
            for context in (paddle.no_grad(), precision.autocast(), wrapped(heads, note), _in_training_mode(model)):
                stack.enter_context(context)
            for member in members(model).values():
                with contextlib.suppress(_Measured), _explaining(shape):
                    member(paddle.zeros([2, *shape]))
        return min(steps)

    return measure


@contextlib.contextmanager
def _in_training_mode(model: Any) -> Iterator[None]:
    """But for BatchNorm, which would move its statistics, and with `use_sync_bn` wait for the other ranks."""
    was_training = model.training
    model.train()
    for norm in norms.norms_in(model):
        norm.training = False
    try:
        yield
    finally:
        model.train() if was_training else model.eval()


@contextlib.contextmanager
def _explaining(shape: tuple[int, ...]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, _Measured) or device.is_out_of_memory(error):
            raise
        logger.debug("The model failed on a blank image", exc_info=True)
        message = f"The first training step fails with {describe(error)}"
        raise ComponentFailed(message, "Train", shape) from error
