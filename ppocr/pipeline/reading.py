"""Opens a pipeline's models, and reads labelled photos with them."""

from __future__ import annotations

import contextlib
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping, Sequence

from ppocr.inference.networks import Network, from_onnx, from_trained
from ppocr.inference.predictors import Classifier, Detector, Recogniser
from ppocr.inference.reader import Reader
from ppocr.inference.runners import require_onnx
from ppocr.training.config.shipped import VERSION
from ppocr.training.errors import Refusal
from ppocr.training.pretrained.assumed_dictionary import swapped_characters
from ppocr.training.pretrained.sources import locate
from ppocr.training.runtime import device, files
from ppocr.training.runtime.options import DeviceOptions

from . import progress, scoring
from .models import KINDS, Model, identify, locations_for
from .overrides import Overrides
from .photos import Photo
from .pipeline_file import Pipeline
from .scoring import Judged

logger = logging.getLogger("ppocr")

PREDICTORS = {"det": Detector, "rec": Recogniser, "cls": Classifier}


def judge(reader: Reader, photos: Sequence[Photo]) -> Judged:
    return [scoring.judge(photo, reader.read(photo.pixels())) for photo in progress.counting(photos)]


def require_own_dictionary(reader: Reader, judged: Judged) -> None:
    """Refuses a recogniser whose readings show that the dictionary that was taken for its own is not."""
    if reader.recogniser.network.has_dictionary:
        return
    swaps = swapped_characters(line.comparison[:2] for lines in judged for line in lines)
    if swaps:
        examples = ", ".join(f"{wanted!r} as {read!r}" for read, wanted in list(swaps.items())[:4])
        raise Refusal(
            f"--rec came without its dictionary, and was not trained with its recipe's: it keeps reading {examples}. "
            "Give its own as --rec-o Global.pretrained_dict_path=FILE."
        )


def open_reader(pipeline: Pipeline[Any], overrides: Overrides, switches: Mapping[str, Any], are_crops: bool) -> Reader:
    """Each model is a location, or None for the default one."""
    require_onnx()
    device.select(DeviceOptions.read(switches))
    given = {**pipeline.models, "det": None} if are_crops else pipeline.models
    predictors = {}
    for task, location in locations_for(given, are_crops).items():
        logger.info("The %s is %s", KINDS[task], location)
        own = overrides.get(task, ())
        network = _as_exported(task, location, own) or _network_of(identify(task, location, own))
        predictors[task] = PREDICTORS[task](network)
    return _reader_of(predictors, pipeline)


def _as_exported(task: str, location: str, overrides: Sequence[str]) -> Network | None:
    """On a CPU, an ONNX model runs as it is, which spares finding its recipe and rebuilding it."""
    source = locate(location, f"--{task}")
    is_changed = any(not item.startswith(("Train.", "Global.use_gpu")) for item in overrides)
    if is_changed or not (source.graph and device.is_cpu()):
        return None
    path = source.graph if source.is_onnx else source.graph.with_suffix(".onnx")
    return from_onnx(path, task) if path.is_file() else None


def _network_of(model: Model) -> Network:
    return replace(from_trained(model.load()), has_dictionary=model.has_dictionary)


def _reader_of(predictors: Mapping[str, Any], pipeline: Pipeline[Any]) -> Reader:
    models = predictors.get("det"), predictors["rec"], predictors.get("cls")
    return Reader(*models, pipeline.settings, pipeline.score_thresh, pipeline.batch_size)


class OpenModels(contextlib.AbstractContextManager):
    """Opens each model once, with the answers that it gave in earlier stages and rounds."""

    def __init__(self, folder: Path, are_crops: bool) -> None:
        self._folder = folder
        self._are_crops = are_crops
        self._opened: dict[Path, Any] = {}

    def predictor(self, model: Model) -> Any:
        path = self._folder / f"{model.task}-{model.fingerprint[:16]}-{VERSION}.json"
        if path not in self._opened:
            self._opened[path] = PREDICTORS[model.task](_network_of(model))
            with contextlib.suppress(OSError, ValueError):
                self._opened[path].answers.update(json.loads(path.read_bytes()))
        return self._opened[path]

    def reader(self, pipeline: Pipeline[Model]) -> Reader:
        used = {task: model for task, model in pipeline.models.items() if not (task == "det" and self._are_crops)}
        return _reader_of({task: self.predictor(model) for task, model in used.items()}, pipeline)

    def __exit__(self, *error: object) -> None:
        for path, predictor in () if any(error) else self._opened.items():
            files.write_text(path, json.dumps(predictor.answers))
