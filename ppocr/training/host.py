"""The trainer's only door to the rest of `ppocr`, be it this project's or a PaddleOCR checkout's.

Hosts are forks, so this module asks what they can do and never which version they are. Imports are late because
loader workers need only a few of these, and copies are passed because upstream's builders edit their arguments.
"""

from __future__ import annotations

import contextlib
import copy
import importlib
import logging
from pathlib import Path
from typing import Any, Dict, Iterator

from .errors import Explained, Refusal, describe

Config = Dict[str, Any]

ROOT = Path(__file__).resolve().parents[2]


@contextlib.contextmanager
def building(section: str) -> Iterator[None]:
    """Turns a builder's exception into a refusal that names the config's section."""
    try:
        yield
    except (Explained, MemoryError):
        raise
    except Exception as error:
        logging.getLogger("ppocr").debug("Building %s failed", section, exc_info=True)
        raise Refusal(f"The config's {section} section cannot be built. {describe(error)}") from error


def optional(module: str, name: str) -> Any:
    """`name` from the host's `ppocr.<module>`, or None where the host has no such thing."""
    if not _has_module(module):
        return None
    return getattr(importlib.import_module(f"ppocr.{module}"), name, None)


def _has_module(module: str) -> bool:
    path = ROOT.joinpath("ppocr", *module.split("."))
    return path.is_dir() or path.with_suffix(".py").is_file()


def create_operators(transforms: list[Config], global_config: Config) -> list[Any]:
    from ppocr import data

    return data.create_operators(copy.deepcopy(transforms), copy.deepcopy(global_config))


def build_post_process(config: Config) -> Any:
    from ppocr import postprocess

    with building("PostProcess"):
        return postprocess.build_post_process(copy.deepcopy(config["PostProcess"]), copy.deepcopy(config["Global"]))


def build_model(config: Config) -> Any:
    from ppocr.modeling import architectures

    with building("Architecture"):
        return architectures.build_model(copy.deepcopy(config["Architecture"]))


def apply_to_static(model: Any, config: Config) -> Any:
    from ppocr.modeling import architectures

    with building("Global.to_static"):
        return architectures.apply_to_static(model, config, logging.getLogger("ppocr"))


def build_loss(config: Config) -> Any:
    from ppocr import losses

    with building("Loss"):
        return losses.build_loss(copy.deepcopy(config["Loss"]))


def build_metric(config: Config) -> Any:
    from ppocr import metrics

    with building("Metric"):
        return metrics.build_metric(copy.deepcopy(config["Metric"]))


def build_optimizer(config: Config, updates_per_epoch: int, model: Any) -> tuple[Any, Any, Any]:
    """The optimizer, its learning-rate schedule, and its weight-decay schedule or None."""
    from ppocr import optimizer

    with building("Optimizer"):
        built = optimizer.build_optimizer(
            copy.deepcopy(config["Optimizer"]),
            epochs=config["Global"]["epoch_num"],
            step_each_epoch=updates_per_epoch,
            model=model,
        )
    return built[0], built[1], (built[2] if len(built) > 2 else None)


def adopt_logger() -> None:
    """Keep the host's `get_logger` from adding a second set of handlers to ours."""
    initialised = optional("utils.logging", "logger_initialized")
    if initialised is not None:
        initialised["ppocr"] = True
