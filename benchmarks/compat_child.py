"""What runs inside one training process: the checkout's tools/train.py, kept off the network."""

from __future__ import annotations

import importlib
import os
import random
import runpy
import sys
from pathlib import Path
from typing import Any, Callable

from compat_config import read_config
from compat_data import transform_names

NETWORK_EVENTS = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname"}
REFUSAL = "needs a download, which the sweep does not allow"
SEED = 1


def refuse_network(event: str, arguments: tuple) -> None:
    if event in NETWORK_EVENTS:
        raise RuntimeError(REFUSAL)


def reseed(*_: Any) -> None:
    import numpy as np
    import paddle

    random.seed(SEED)
    np.random.seed(SEED)
    paddle.seed(SEED)


def reseeding(function: Callable) -> Callable:
    def call(*arguments: Any, **options: Any) -> Any:
        reseed()
        return function(*arguments, **options)

    return call


def pin_randomness(config_path: Path) -> None:
    """Gives any trainer the same weights, samples and dropout, however it seeds itself."""
    import paddle

    architectures = importlib.import_module("ppocr.modeling.architectures")
    build_model = reseeding(architectures.build_model)

    def build_pinned_model(config: dict) -> Any:
        model = build_model(config)
        model.register_forward_pre_hook(reseed)
        return model

    vars(architectures)["build_model"] = build_pinned_model
    # A dropout mask belongs to a place in the batch, and samplers may order one batch differently.
    paddle.nn.functional.dropout = lambda x, *_, **__: x
    operators = importlib.import_module("ppocr.data.imaug")
    for name in set(transform_names(read_config(config_path)["Train"]["dataset"])):
        operator = getattr(operators, name)
        operator.__call__ = reseeding(operator.__call__)


def train(host: Path, config_path: Path, log_path: Path, first_loss: bool) -> None:
    if hasattr(os, "setsid"):
        os.setsid()  # Upstream kills its whole process group on a signal.
    with log_path.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.addaudithook(refuse_network)
    os.environ["PADDLE_EXTENSION_DIR"] = str(host.parent / "extensions")
    os.chdir(host)
    sys.path[:0] = [str(host / "tools"), str(host)]
    if first_loss:
        pin_randomness(config_path)
    sys.argv = [str(host / "tools" / "train.py"), "-c", str(config_path)]
    runpy.run_path(sys.argv[0], run_name="__main__")
