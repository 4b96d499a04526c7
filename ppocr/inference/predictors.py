"""The three models of a pipeline, each fed as `paddleocr` feeds it. None runs twice on the same pixels."""

from __future__ import annotations

import hashlib
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, NamedTuple, Sequence

import cv2
import numpy as np

from ppocr.data.basic import NormalizeImage
from ppocr.data.resize import DetResizeForTest, fit_line
from ppocr.postprocess.db import DBPostProcess
from ppocr.postprocess.text import CTCLabelDecode
from ppocr.training.config import Config
from ppocr.training.data.photo_scale import LARGEST_SIDE
from ppocr.training.text.bidi_order import to_logical

from .export.description import STRETCHES
from .networks import Network
from .preprocessing import in_color

WIDEST_LINE = 3200
# A detector needs about 150 bytes for each pixel, so a larger input is read in strips that overlap by twice the margin.
MOST_PIXELS = 6_300_000
STRIP_MARGIN = 192
KEPT_MAP_BYTES = 200 << 20


class DetectorSettings(NamedTuple):
    """Under `paddleocr`'s names, and with its defaults."""

    limit_side_len: int = 64
    limit_type: str = "min"
    thresh: float = 0.3
    box_thresh: float = 0.6
    unclip_ratio: float = 1.5
    max_side_limit: int = LARGEST_SIDE

    @property
    def size(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("limit_side_len", "limit_type", "max_side_limit")}

    @property
    def thresholds(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("thresh", "box_thresh", "unclip_ratio")}

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self._asdict().items())


def _key(pixels: np.ndarray, *more: object) -> str:
    digest = hashlib.sha256(repr((pixels.shape, more)).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:32]


class _Predictor:
    def __init__(self, network: Network) -> None:
        self.network = network
        transforms = network.description["PreProcess"]["transform_ops"]
        self._steps: Config = {name: arguments or {} for item in transforms for name, arguments in item.items()}
        self._color = self._steps.get("DecodeImage", {}).get("img_mode", "RGB")
        self.answers: dict[str, Any] = {}  # plain values, which a caller may store and bring back

    def _normalized(self, pixels: np.ndarray) -> np.ndarray:
        """A batch of one image."""
        given = {name: self._steps["NormalizeImage"].get(name) for name in ("scale", "mean", "std")}
        return NormalizeImage(**given, order="hwc")({"image": pixels})["image"].transpose(2, 0, 1)[None]

    def _answer_all(self, answer: Callable[..., Any], questions: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Each question is the arguments of `answer`, with a line first."""
        keys = [_key(*question) for question in questions]
        new = {key: question for key, question in zip(keys, questions) if key not in self.answers}
        with ThreadPoolExecutor(self.network.threads) as pool:
            each = pool.map if self.network.threads > 1 else map  # Paddle's device is the thread's own
            self.answers.update(zip(new, each(lambda question: answer(*question), new.values())))
        return [self.answers[key] for key in keys]


class Detector(_Predictor):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._maps: dict[str, np.ndarray] = {}

    @property
    def own_thresholds(self) -> dict[str, Any]:
        """Those of its recipe."""
        given = self.network.description["PostProcess"]
        return {name: given[name] for name in DetectorSettings().thresholds if name in given}

    def boxes(self, pixels: np.ndarray, settings: DetectorSettings) -> list[Any]:
        return self.boxes_under(pixels, [settings])[0]

    def boxes_under(self, pixels: np.ndarray, candidates: Sequence[DetectorSettings]) -> list[list[Any]]:
        """The boxes under each of the settings, of which those with one size should be neighbours."""
        own = self.network.description["PostProcess"]
        fixed = {name: own[name] for name in ("max_candidates", "use_dilation", "score_mode") if name in own}
        photo = _key(pixels)
        size = None
        for settings in (each for each in candidates if f"{photo} {each}" not in self.answers):
            if settings.size != size:
                size = settings.size
                maps = self._map_of(DetResizeForTest(**size)({"image": in_color(pixels, self._color)})["image"])
            (result,) = DBPostProcess(**fixed, **settings.thresholds)({"maps": maps}, [pixels.shape])
            self.answers[f"{photo} {settings}"] = result["points"].tolist()
        return [self.answers[f"{photo} {settings}"] for settings in candidates]

    def _map_of(self, resized: np.ndarray) -> np.ndarray:
        key = _key(resized)
        maps = self._maps[key] if key in self._maps else self._run_in_strips(resized)
        if sum(each.nbytes for each in self._maps.values()) + maps.nbytes <= KEPT_MAP_BYTES:
            self._maps[key] = maps
        return maps

    def _run_in_strips(self, resized: np.ndarray) -> np.ndarray:
        height, width = resized.shape[:2]
        most_rows = height if height * width <= MOST_PIXELS else MOST_PIXELS // width - 2 * STRIP_MARGIN
        step = math.ceil(height / math.ceil(height / max(most_rows, STRIP_MARGIN)) / 32) * 32
        strips = []
        for top in range(0, height, step):
            first = max(top - STRIP_MARGIN, 0)
            maps = self.network.runner(self._normalized(resized[first : top + step + STRIP_MARGIN]))
            strips.append(maps[:, :, top - first : top - first + step])
        return np.concatenate(strips, axis=2)


class Classifier(_Predictor):
    def are_upside_down(self, lines: Sequence[np.ndarray]) -> list[bool]:
        return self._answer_all(lambda line: bool(self.output_for(line).argmax()), [(line,) for line in lines])

    def is_upside_down(self, line: np.ndarray) -> bool:
        return self.are_upside_down([line])[0]

    def output_for(self, line: np.ndarray) -> np.ndarray:
        resized = cv2.resize(in_color(line, self._color), tuple(self._steps["ResizeImage"]["size"]))
        return self.network.runner(self._normalized(resized))[0]


class Recogniser(_Predictor):
    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.characters = ["", *map(str, network.description["PostProcess"]["character_dict"]), " "]
        self._decode = CTCLabelDecode()
        self._decode.character = self.characters
        self._stretches = bool(network.description["PreProcess"].get(STRETCHES))
        self._channels, self._height, self._least_width = self._steps["RecResizeImg"]["image_shape"]

    def read(self, lines: Sequence[np.ndarray], batch_size: int = 1) -> list[tuple[str, float]]:
        """Each line's text, in logical order, and its confidence.

        `paddleocr` sorts lines by width and pads each batch to its widest, which changes some readings.
        """
        order = sorted(range(len(lines)), key=lambda index: lines[index].shape[1] / lines[index].shape[0])
        widths = {}
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            widths.update(dict.fromkeys(batch, self._width_for(lines[batch[-1]])))
        return self._answer_all(self._read_line, [(line, widths[index]) for index, line in enumerate(lines)])

    def _width_for(self, line: np.ndarray) -> int:
        if self._stretches:
            return self._least_width
        ratio = max(self._least_width / self._height, line.shape[1] / line.shape[0])
        return min(int(self._height * ratio), WIDEST_LINE)

    def output_for(self, line: np.ndarray, padded_width: int = 0) -> np.ndarray:
        """The probability of each of `characters` at each time step."""
        shape = self._channels, self._height, self._width_for(line)
        image, _ = fit_line(in_color(line, self._color), shape, padding=not self._stretches)
        image = np.pad(image, [(0, 0), (0, 0), (0, max(padded_width - image.shape[2], 0))])
        return self.network.runner(image[None])[0]

    def _read_line(self, line: np.ndarray, padded_width: int) -> tuple[str, float]:
        ((text, confidence),) = self._decode(self.output_for(line, padded_width)[None])
        return to_logical(text), confidence
