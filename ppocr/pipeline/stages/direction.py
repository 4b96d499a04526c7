"""Makes a direction classifier for photos that have upside-down text, with no labels but the texts.

A recogniser's backbone already tells upright characters from others, so one linear layer on it is all that is fitted.
"""

from __future__ import annotations

import itertools
import logging
import math
import pickle
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

import numpy as np
import paddle

from ppocr.inference import crops
from ppocr.inference.networks import from_trained
from ppocr.inference.predictors import Classifier, Recogniser
from ppocr.inference.preprocessing import Preprocessing
from ppocr.training.build import build_network
from ppocr.training.config import Config, shipped
from ppocr.training.config.reader import dump_config, load_config
from ppocr.training.resolve import resolve_for_inference
from ppocr.training.runtime import files
from ppocr.training.trained import Trained

from ..models import Model, identify
from ..photos import Photo
from ..scoring import is_loosely_equal
from .stage import LINE_SECONDS, START_SECONDS, Job, Stage, text_count

logger = logging.getLogger("ppocr")

MOST_TEXTS = 300
MOST_PER_PHOTO = 12
FEWEST_UPSIDE_DOWN = 3
WIDTH_STEP = 32
WIDTHS = (96, 640)
WEIGHT_DECAY = 30
NEWTON_STEPS = 12
UPRIGHT_BIAS = 1  # in log-odds. Most lines are upright, so a doubtful one is left as it is


class Crop(NamedTuple):
    pixels: np.ndarray
    text: str

    def turned(self) -> Crop:
        return Crop(crops.turned(self.pixels), self.text)


def run(job: Job) -> bool:
    """Returns whether it made a classifier."""
    shutil.rmtree(_folder(job), ignore_errors=True)
    with job.opening_models() as models:
        recogniser = models.predictor(job.starting["rec"])
        upright = _upright_lines(recogniser, _crops_in(job.split.train))
        fitted = _fit(job.starting["rec"].load(), upright) if upright else None
        if fitted is None:
            return False
        tuning = _crops_in(job.split.tune)
        are_turned = Classifier(from_trained(fitted)).are_upside_down([crop.pixels for crop in tuning])
        chosen = list(itertools.compress(tuning, are_turned))
        gain = sum(_are_read(recogniser, list(map(Crop.turned, chosen)))) - sum(_are_read(recogniser, chosen))
    logger.info("A direction classifier turns %d tuning texts, which changes those read by %+d.", len(chosen), gain)
    is_kept = gain >= -math.sqrt(len(chosen))  # the training texts speak for it, so chance must not decide
    if is_kept:
        files.write_text(_folder(job) / "config.yml", dump_config(fitted.config))
        arrays = {key: tensor.numpy() for key, tensor in fitted.model.state_dict().items()}
        with files.atomic(_folder(job) / "model.pdparams") as file:
            pickle.dump(arrays, file, protocol=4)
    return is_kept


def classifier_of(job: Job) -> Model | None:
    if "direction" not in job.steps.done or not job.result_of("direction"):
        return None
    return identify("cls", str(_folder(job) / "model"), recipe=_folder(job) / "config.yml")


def _folder(job: Job) -> Path:
    return job.data / "direction"


def _crops_in(photos: Sequence[Photo]) -> list[Crop]:
    """Some from each photo, since the texts of one tend to be the same way up."""

    def cut_all() -> Iterator[Crop]:
        for photo in filter(lambda photo: photo.texts, photos):
            pixels = photo.pixels()
            yield from (Crop(crops.cut(pixels, box.points), str(box.text)) for box in photo.texts[:per_photo])

    per_photo = min(math.ceil(MOST_TEXTS / len(photos)), MOST_PER_PHOTO)
    return list(itertools.islice(cut_all(), MOST_TEXTS))


def _are_read(recogniser: Recogniser, lines: Sequence[Crop]) -> list[bool]:
    readings = recogniser.read([line.pixels for line in lines])
    return [is_loosely_equal(line.text, text) for line, (text, _) in zip(lines, readings)]


def _upright_lines(recogniser: Recogniser, lines: Sequence[Crop]) -> list[np.ndarray]:
    """The lines that are read correctly one way up only, that way up. Empty if hardly any had to be turned."""
    are_read = _are_read(recogniser, lines)
    turned = [line.turned() for line, is_read in zip(lines, are_read) if not is_read]
    upside_down = list(itertools.compress(turned, _are_read(recogniser, turned)))
    logger.info("%d of %d training texts are read correctly only when turned.", len(upside_down), len(lines))
    if len(upside_down) < FEWEST_UPSIDE_DOWN:
        return []
    right = list(itertools.compress(lines, are_read))
    are_symmetric = _are_read(recogniser, list(map(Crop.turned, right)))
    upright = [line for line, is_symmetric in zip(right, are_symmetric) if not is_symmetric]
    return [line.pixels for line in upright + upside_down]


def _fit(recogniser: Trained, upright: Sequence[np.ndarray]) -> Trained | None:
    """None if its backbone cannot take the lines that `paddleocr` gives a classifier."""
    preprocessing = Preprocessing.of(recogniser.config)
    architecture = recogniser.config["Architecture"]
    channels, height, _ = preprocessing.line_shape or [0] * 3
    if channels != 3 or preprocessing.has_fixed_width or architecture.get("Transform"):
        return None
    ratio = np.median([line.shape[1] / line.shape[0] for line in upright])
    width = int(np.clip(round(ratio * height / WIDTH_STEP) * WIDTH_STEP, *WIDTHS))
    config, _ = resolve_for_inference(_recipe(architecture["Backbone"], [3, height, width]))
    model, post_process = build_network(config)
    model.backbone.set_state_dict(recogniser.model.backbone.state_dict())
    model.eval()
    fitted = Trained(config, model, post_process, recogniser.location, None)
    backbone = Classifier(from_trained(replace(fitted, model=model.backbone)))
    features = np.array(
        [backbone.output_for(line).mean(axis=(1, 2)) for line in [*upright, *map(crops.turned, upright)]]
    )
    weights, bias = logistic_regression(features, np.repeat([0, 1], len(upright)))
    model.head.fc.weight.set_value(paddle.to_tensor(np.outer(weights, [0, 1]), "float32"))
    model.head.fc.bias.set_value(paddle.to_tensor([UPRIGHT_BIAS, bias], "float32"))
    return fitted


def logistic_regression(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and the bias. Newton's method needs no learning rate, and one pass of the backbone."""
    mean = features.mean(axis=0, dtype=np.float64)
    spread = features.std(axis=0, dtype=np.float64)
    spread = np.maximum(spread, 0.01 * spread.mean() + 1e-12)  # a dead channel must not get a huge weight
    inputs = np.column_stack([(features - mean) / spread, np.ones(len(features))])
    weights = np.zeros(inputs.shape[1])
    for _ in range(NEWTON_STEPS):
        chances = (1 + np.tanh(inputs @ weights / 2)) / 2
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + WEIGHT_DECAY * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, inputs.T @ (chances - labels) + WEIGHT_DECAY * weights)
    return weights[:-1] / spread, float(weights[-1] - weights[:-1] / spread @ mean)


def _recipe(backbone: Config, shape: list[int]) -> Config:
    """The published classifier's, with another backbone and the input that `paddleocr` gives it."""
    config = load_config(shipped.recipes()["configs/cls/cls_mv3.yml"])
    del config["Global"]["save_model_dir"]  # or its folder would be taken for a run that has moved
    config["Architecture"]["Backbone"] = dict(backbone)
    for mode in ("Train", "Eval"):
        config[mode]["dataset"]["transforms"] = [
            {"DecodeImage": {"img_mode": "RGB"}},
            {"RecResizeImg": {"image_shape": list(shape), "padding": False}},
            {"ClsLabelEncode": None},
            {"KeepKeys": {"keep_keys": ["image", "label"]}},
        ]
    return config


STAGE = Stage(
    "direction",
    "Looking for upside-down text",
    run,
    inputs=lambda job: [job.labels_of("train", "tune"), job.starting["rec"].fingerprint],
    outputs=lambda job: list(_folder(job).glob("*.pdparams")),
    applies=lambda job: not job.split.are_crops,
    seconds=lambda job: START_SECONDS + 1.3 * LINE_SECONDS * min(text_count(job.split.train), MOST_TEXTS),
)
