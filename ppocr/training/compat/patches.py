"""Every patch to Paddle and to a host, each with its reason and the versions that need it.

No patch tests a version number, because hosts are forks. "Paddle" below means 2.6.2 and 3.3.1 alike. Imports are
late, since the first patch must run before Paddle is imported.
"""

from __future__ import annotations

import contextlib
import importlib
import logging
import os
import sys
import types
import warnings
from typing import Any, Iterator

from ..runtime import process_settings
from . import host


def before_importing_paddle() -> None:
    # Paddle 2.6 exports a zlib of its own, and a module that binds to it (pyclipper) crashes on import.
    importlib.import_module("zlib")
    # A host's albumentations (PaddleOCR 3) would ask the network for news in every worker.
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
    # Paddle would wait ten seconds for other threads to free memory before each out-of-memory error. None here does.
    os.environ.setdefault("FLAGS_gpu_allocator_retry_time", "50")
    process_settings.choose_mkl_path()


def hide_paddles_notices() -> None:
    """Paddle prints these in runs that have nothing wrong."""
    warnings.filterwarnings("ignore", "No ccache found")  # from importing Paddle 3; nothing here is compiled
    warnings.filterwarnings("ignore", "When training, we now always track")  # from every BatchNorm2D
    # Of every recipe whose head has a weight decay of its own.
    logging.getLogger().addFilter(lambda record: "If regularizer of a Parameter" not in str(record.msg))


def adopt_hosts_logger() -> None:
    """PaddleOCR 2.7 to 3.7: `get_logger` would add a second set of handlers to ours."""
    initialised = host.optional("utils.logging", "logger_initialized")
    if initialised is not None:
        initialised["ppocr"] = True


@contextlib.contextmanager
def while_training() -> Iterator[None]:
    """Stands in for some of Paddle's functions, where a host's layers and losses look them up."""
    from .fast_paths import faster_functions
    from .warp_ctc import surviving_warp_ctc

    # Paddle: warp-ctc fails to load or to run on some GPUs, and several functions are slow on a CPU.
    with surviving_warp_ctc(), faster_functions():
        yield


def fix_transform(transform: Any) -> None:
    """PaddleOCR 2.7 to 3.7 with NumPy 2.4: EastRandomCropData calls int() on a one-element array, which is refused."""
    import numpy as np

    module: Any = sys.modules[type(transform).__module__] if type(transform).__name__ == "EastRandomCropData" else None
    select = getattr(module, "region_wise_random_select", None)
    if isinstance(select, types.FunctionType) and "int" not in select.__globals__:
        scope = {**select.__globals__, "int": lambda value: int(np.asarray(value).item())}
        module.region_wise_random_select = types.FunctionType(select.__code__, scope, argdefs=select.__defaults__)


def impose_reading_order(order: str | None) -> None:
    """PaddleOCR 2.7 to 3.7: a script builds its own decoder, which takes the order from the dictionary's path."""
    decoder_class = host.optional("postprocess.rec_postprocess", "BaseRecLabelDecode")
    if decoder_class is None:
        return
    initialise = decoder_class.__init__

    def in_order(decoder: Any, *arguments: Any, **named: Any) -> None:
        initialise(decoder, *arguments, **named)
        host.set_reading_order(decoder, order)

    decoder_class.__init__ = in_order


def drop_kept_terms(loss: Any) -> None:
    """PaddleOCR 2.7 to 3.7: MultiLoss keeps its last terms, and with them the graph of a pass that failed."""
    if isinstance(getattr(loss, "total_loss", None), dict):
        loss.total_loss = {}
