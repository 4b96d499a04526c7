"""Makes a direction classifier for photos that have upside-down text, with no labels but the texts.

A recogniser's backbone already tells upright characters from others, so one linear layer on it is all that is fitted.
"""

from __future__ import annotations

import dataclasses
import itertools
import logging
from typing import Iterator, Sequence

import numpy as np
import paddle

from ppocr.inference.preprocessing import Preprocessing
from ppocr.training.build import build_network
from ppocr.training.config import Config, shipped
from ppocr.training.config.reader import load_config
from ppocr.training.resolve import resolve_for_inference
from ppocr.training.trained import Trained

from . import crops
from .photos import Photo
from .reading import Classifier, Recogniser

logger = logging.getLogger("ppocr")

MOST_TEXTS, FEWEST_UPSIDE_DOWN = 300, 3
WIDTH_STEP, NARROWEST, WIDEST = 32, 96, 640
WEIGHT_DECAY, NEWTON_STEPS = 30, 12
UPRIGHT_BIAS = 1  # in log-odds. Most lines are upright, so a doubtful one is left as it is


@dataclasses.dataclass(frozen=True)
class Line:
    pixels: np.ndarray
    text: str


def lines_in(photos: Sequence[Photo]) -> Iterator[Line]:
    for photo in filter(lambda photo: photo.texts, photos):
        pixels = photo.pixels()
        yield from (Line(crops.cut(pixels, box.points), box.text) for box in photo.texts)


def fit_classifier(trained: Trained, train: Sequence[Photo], tune: Sequence[Photo]) -> Trained | None:
    """None if the photos need none, or if it would cost the recogniser texts of the tuning photos."""
    preprocessing = Preprocessing.of(trained.config)
    channels, height, _ = preprocessing.line_shape or [0] * 3
    if channels != 3 or preprocessing.has_fixed_width or trained.config["Architecture"].get("Transform"):
        return None  # its backbone cannot take the lines that `paddleocr` gives a classifier
    logger.info("Looking for upside-down text.")
    recogniser = Recogniser(trained)
    upright = _upright_lines(recogniser, list(itertools.islice(lines_in(train), MOST_TEXTS)))
    if not upright:
        return None
    ratio = np.median([line.shape[1] / line.shape[0] for line in upright])
    width = int(np.clip(round(ratio * height / WIDTH_STEP) * WIDTH_STEP, NARROWEST, WIDEST))
    fitted = _fit(trained, upright, [3, height, width])
    classifier = Classifier(fitted)
    turned = [line for line in itertools.islice(lines_in(tune), MOST_TEXTS) if classifier.is_upside_down(line.pixels)]
    gain = sum(_reads(recogniser, line, True) - _reads(recogniser, line, False) for line in turned)
    logger.info("A direction classifier turns %d tuning texts, which changes those read by %+d.", len(turned), gain)
    return fitted if gain >= 0 else None


def _reads(recogniser: Recogniser, line: Line, is_turned: bool) -> bool:
    return recogniser.read_line(crops.turned(line.pixels) if is_turned else line.pixels)[0] == line.text


def _upright_lines(recogniser: Recogniser, lines: Sequence[Line]) -> list[np.ndarray]:
    """The lines that are read correctly one way up only, that way up. Empty if hardly any had to be turned."""
    is_read = [_reads(recogniser, line, False) for line in lines]
    upside_down = [line for line, read in zip(lines, is_read) if not read and _reads(recogniser, line, True)]
    logger.info("%d of %d training texts are read correctly only when turned.", len(upside_down), len(lines))
    if len(upside_down) < FEWEST_UPSIDE_DOWN:
        return []
    upright = [line.pixels for line, read in zip(lines, is_read) if read and not _reads(recogniser, line, True)]
    return upright + [crops.turned(line.pixels) for line in upside_down]


def _fit(recogniser: Trained, upright: Sequence[np.ndarray], shape: list[int]) -> Trained:
    config, _ = resolve_for_inference(_recipe(recogniser.config["Architecture"]["Backbone"], shape))
    model, post_process = build_network(config)
    model.backbone.set_state_dict(recogniser.model.backbone.state_dict())
    model.eval()
    fitted = Trained(config, model, post_process, recogniser.location, None)
    lines = [*upright, *map(crops.turned, upright)]
    features = np.array(list(map(Classifier(fitted).features, lines)))
    weights, bias = logistic_regression(features, np.repeat([0, 1], len(upright)))
    model.head.fc.weight.set_value(paddle.to_tensor(np.outer(weights, [0, 1]), "float32"))
    model.head.fc.bias.set_value(paddle.to_tensor([UPRIGHT_BIAS, bias], "float32"))
    return fitted


def logistic_regression(features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and the bias. Newton's method needs no learning rate, and one pass of the backbone."""
    mean, spread = features.mean(axis=0, dtype=np.float64), features.std(axis=0, dtype=np.float64)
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
    config["Architecture"]["Backbone"] = dict(backbone)
    for mode in ("Train", "Eval"):
        steps = {**Classifier.steps(shape), "ClsLabelEncode": None, "KeepKeys": {"keep_keys": ["image", "label"]}}
        config[mode]["dataset"]["transforms"] = [{name: arguments} for name, arguments in steps.items()]
    return config
