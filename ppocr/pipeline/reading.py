"""Runs the models on photos, step for step as the `paddleocr` pipeline does."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
import logging
from typing import Any, Callable, Iterator, Sequence, TypeVar

import cv2
import numpy as np
import paddle

from ppocr.inference.preprocessing import Preprocessing
from ppocr.modeling.blocks.folding import reparameterize
from ppocr.training.config import Config
from ppocr.training.data.loading.line_widths import WIDEST
from ppocr.training.errors import describe
from ppocr.training.runtime import device, process_settings
from ppocr.training.runtime.device_check import require_working_device
from ppocr.training.runtime.options import DeviceOptions
from ppocr.training.trained import Trained

from . import crops
from .photos import Photo
from .scoring import Reading
from .settings import Settings

logger = logging.getLogger("ppocr")

Result = TypeVar("Result")

LEAST_CONFIDENCE = 0.001  # a box in which nothing is read has a confidence of 0, and is no text


def on_device(section: Config, work: Callable[[], Result]) -> Result:
    """`section` is a config's Global. Work that does not fit in the GPU's memory is done again on the CPU."""
    device.select(DeviceOptions.read(section))
    require_working_device()
    if not device.is_cpu():
        try:
            return work()
        except Exception as error:
            if not device.is_out_of_memory(error):
                raise
            logger.warning("A photo does not fit in the GPU's memory, so the CPU reads them. %s", describe(error))
        device.release_memory()
        paddle.set_device("cpu")
    process_settings.keep_freed_memory()
    return work()


def _merged(trained: Trained) -> Any:
    """A copy with its branches and BatchNorm merged as in an export, which reads faster."""
    model = copy.deepcopy(trained.model)
    reparameterize(model)
    model.eval()  # the merged layers are new
    return model


def _predict(network: Any, prepare: Callable[[bytes], Any], pixels: np.ndarray) -> tuple[Any, Config]:
    sample = prepare(pixels)
    with paddle.no_grad():
        return network(paddle.to_tensor(sample["image"][None])), sample


def _digest(line: np.ndarray) -> bytes:
    """Answers are kept under it, since tuning finds the same box under many settings."""
    return hashlib.sha256(str(line.shape).encode() + line.tobytes()).digest()


class Detector:
    def __init__(self, trained: Trained) -> None:
        self._trained, self._preprocessing = trained, Preprocessing.of(trained.config)
        self._model = _merged(trained)

    @property
    def own_thresholds(self) -> dict[str, float]:
        return {name: getattr(self._trained.post_process, name) for name in Settings().thresholds}

    def boxes(self, pixels: np.ndarray, candidates: Sequence[Settings]) -> Iterator[list[Any]]:
        """Under each of the settings. The network runs once for neighbours of one size."""
        size, post_process = None, copy.copy(self._trained.post_process)
        for settings in candidates:
            if settings.size != size:
                size, steps = settings.size, {**self._preprocessing.steps, "DetResizeForTest": settings.size}
                prepare = dataclasses.replace(self._preprocessing, steps=steps).build()
                output, sample = _predict(self._model, prepare, pixels)
                output = {"maps": output["maps"].numpy()}
            vars(post_process).update(settings.thresholds, box_type="quad")
            yield post_process(output, sample["shape"][None])[0]["points"].tolist()


class Classifier:
    def __init__(self, trained: Trained) -> None:
        own = Preprocessing.of(trained.config)
        self._model = _merged(trained)
        self._prepare = dataclasses.replace(own, steps=self.steps(own.line_shape)).build()
        self._known: dict[bytes, bool] = {}

    @staticmethod
    def steps(shape: Any) -> dict[str, Config]:
        """`paddleocr` gives it stretched RGB lines, however it was trained."""
        return {"DecodeImage": {"img_mode": "RGB"}, "RecResizeImg": {"image_shape": list(shape), "padding": False}}

    def features(self, line: np.ndarray) -> np.ndarray:
        return _predict(self._model.backbone, self._prepare, line)[0].numpy()[0].mean(axis=(1, 2))

    def is_upside_down(self, line: np.ndarray) -> bool:
        key = _digest(line)
        if key not in self._known:
            self._known[key] = bool(_predict(self._model, self._prepare, line)[0].numpy().argmax())
        return self._known[key]


class Recogniser:
    def __init__(self, trained: Trained) -> None:
        self._trained, self._preprocessing = trained, Preprocessing.of(trained.config)
        self._model, self._prepare = _merged(trained), self._preprocessing.build()
        self._known: dict[bytes, tuple[str, float]] = {}

    def read_line(self, line: np.ndarray) -> tuple[str, float]:
        key = _digest(line)
        if key not in self._known:
            output, _ = _predict(self._model, self._prepare, self._fit(line))
            (self._known[key],) = self._trained.post_process(output)
        return self._known[key]

    def _fit(self, line: np.ndarray) -> np.ndarray:
        _, height, width = self._preprocessing.line_shape or [0] * 3
        if self._preprocessing.has_fixed_width or self._preprocessing.stretches:
            return cv2.resize(line, (width, height))
        return cv2.resize(line, (WIDEST, height)) if int(height * line.shape[1] / line.shape[0]) > WIDEST else line


@dataclasses.dataclass(frozen=True)
class Pair:
    detector: Detector | None  # None for crops
    recogniser: Recogniser
    classifier: Classifier | None = None

    def read_box(self, photo: Photo, pixels: np.ndarray, points: Any, is_other_way_up: bool = False) -> Reading:
        line = pixels if photo.is_crop else crops.cut(pixels, points)
        if bool(self.classifier and self.classifier.is_upside_down(line)) != is_other_way_up:
            line = crops.turned(line)
        return Reading(points, *self.recogniser.read_line(line))

    def read_under(self, photo: Photo, candidates: Sequence[Settings]) -> Iterator[list[Reading]]:
        pixels = photo.pixels()
        found = (
            self.detector.boxes(pixels, candidates) if self.detector else ([photo.boxes[0].points] for _ in candidates)
        )
        for boxes in found:
            readings = (self.read_box(photo, pixels, points) for points in boxes)
            yield [reading for reading in readings if reading.confidence >= LEAST_CONFIDENCE]

    def read(self, photos: Sequence[Photo], settings: Settings) -> list[list[Reading]]:
        return [next(self.read_under(photo, [settings])) for photo in photos]
