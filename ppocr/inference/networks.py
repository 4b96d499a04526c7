"""Opens a model for reading, with the fastest runner that the device has."""

from __future__ import annotations

import copy
import functools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

import numpy as np
import yaml

from ppocr.training.compat.onnx.running import Runner, cores, onnx_runner
from ppocr.training.compat.onnx.writing import DICTIONARY_KEY, to_onnx
from ppocr.training.config import Config
from ppocr.training.errors import describe
from ppocr.training.runtime import device
from ppocr.training.trained import Trained

from .export import checking
from .export.description import DESCRIPTION, LOADER, describe_model, usual_description
from .export.folder import merge
from .preprocessing import Preprocessing
from .runners import layers_runner

logger = logging.getLogger("ppocr")


@dataclass(frozen=True)
class Network:
    description: Config  # as in an export's inference.yml
    runner: Runner
    threads: int = 1  # that may call the runner at once
    has_dictionary: bool = True  # or else its recipe's was taken for its own


def from_trained(trained: Trained) -> Network:
    """On a GPU it runs as Paddle's layers, and on a CPU it is converted for ONNX Runtime."""
    preprocessing = Preprocessing.of(trained.config)
    description = describe_model(trained.config, preprocessing, trained.post_process)
    layers = copy.deepcopy(trained.model)
    merge(layers)

    @functools.lru_cache(maxsize=None)
    def on_the_cpu() -> Network:
        probes = checking.probes_of(layers_runner(layers), preprocessing)
        with checking.making("Its ONNX form"):
            network = _in_onnx_runtime(description, to_onnx(layers, preprocessing.input_shape))
            checking.require_same("its ONNX form", network.runner, probes)
        return network

    if not device.is_cpu():
        return Network(description, _with_fallback(layers_runner(layers), lambda: on_the_cpu().runner))
    try:
        return on_the_cpu()
    except checking.ExportFailed as error:  # an ONNX Runtime from before deformable convolutions, for one
        logger.warning("Paddle runs %s, which is slower than ONNX Runtime. %s", trained.location, error)
        return Network(description, layers_runner(layers))


def _with_fallback(on_the_gpu: Runner, on_the_cpu: Callable[[], Runner]) -> Runner:
    def run(images: np.ndarray) -> np.ndarray:
        try:
            return on_the_gpu(images)
        except Exception as error:
            if not device.is_out_of_memory(error):
                raise
            logger.warning("One photo does not fit in the GPU's memory, so the CPU reads it. %s", describe(error))
        device.release_memory()
        return on_the_cpu()(images)

    return run


def from_onnx(path: Path, task: str) -> Network | None:
    """Runs the file as it is. None if it needs its recipe, or is faulty, which loading it by a recipe explains."""
    import onnx

    try:
        content = path.read_bytes()
        model = onnx.load_model_from_string(content)
        output_shape = _shape_of(model.graph.output[0])
        if path.with_name(DESCRIPTION).is_file():
            description = yaml.load(path.with_name(DESCRIPTION).read_bytes(), LOADER)
        else:
            entries = {each.key: each.value for each in model.metadata_props}.get(DICTIONARY_KEY, "")
            characters = [line.rstrip("\r") for line in entries.split("\n") if line]
            description = usual_description(_shape_of(model.graph.input[0]), output_shape, characters)
        if not description or task_of(description) != task:
            return None
        if task == "rec" and output_shape[-1] - len(description["PostProcess"]["character_dict"]) not in (1, 2):
            return None
        return _in_onnx_runtime(description, content)
    except Exception:
        logger.debug("%s cannot run as it is", path, exc_info=True)
        return None


def _shape_of(value: Any) -> list[int]:
    """0 for a free size."""
    return [max(side.dim_value, 0) for side in value.type.tensor_type.shape.dim]


def task_of(description: Config) -> str:
    return {"DBPostProcess": "det", "CTCLabelDecode": "rec"}.get(description["PostProcess"].get("name"), "cls")


def _in_onnx_runtime(description: Config, model: bytes) -> Network:
    """The cores share a photo, and take a line each, since a line is too small to share."""
    if task_of(description) == "det":
        return Network(description, onnx_runner(model, cores()))
    return Network(description, onnx_runner(model), cores())
