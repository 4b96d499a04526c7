"""The part of a recipe's transforms that prepares an image for a trained model."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any, Callable, Sequence

import cv2
import numpy as np

from ppocr import data
from ppocr.training.compat import host
from ppocr.training.compat.families import member_configs, model_type
from ppocr.training.config import Config
from ppocr.training.errors import Refusal, describe

LINE_RESIZERS = ("RecResizeImg", "SVTRRecResizeImg", "ClsResizeImg", "SSLRotateResize")
_KEPT = ("DecodeImage", *LINE_RESIZERS, "DetResizeForTest", "NormalizeImage", "ToCHWImage")
_POOL_BY_HEIGHT = {"SVTRv2", "RepSVTR"}  # and a graph cannot hold a kernel of unknown size


@dataclass(frozen=True)
class Preprocessing:
    task: str  # rec, det or cls
    steps: dict[str, Config]  # each transform's arguments, in order
    has_fixed_width: bool  # the backbone has learnt a position for each column
    has_fixed_height: bool

    @classmethod
    def of(cls, config: Config) -> Preprocessing:
        """From the Eval section, or else from Train without its augmentation."""
        task = str(model_type(config))
        mode = "Eval" if config.get("Eval") else "Train"
        listed = config[mode]["dataset"]["transforms"] if config.get(mode) else []
        steps = {name: dict(arguments or {}) for item in listed for name, arguments in item.items() if name in _KEPT}
        if "DecodeImage" not in steps:
            raise Refusal("The config does not say how images are prepared: Eval.dataset.transforms needs DecodeImage.")
        if mode == "Eval":
            _require_known([name for item in listed for name in item])
        elif task == "det":
            steps = {"DecodeImage": steps["DecodeImage"], "DetResizeForTest": {}, **steps}
        elif config["Train"].get("sampler") and config["Global"].get("d2s_train_image_shape"):
            steps["RecResizeImg"] = {"image_shape": config["Global"]["d2s_train_image_shape"]}
        backbones = {(member.get("Backbone") or {}).get("name") for member in member_configs(config)}
        preprocessing = cls(task, steps, "SVTRNet" in backbones, task == "rec" or bool(backbones & _POOL_BY_HEIGHT))
        if not ("DetResizeForTest" in steps if task == "det" else preprocessing.line_shape):
            wanted = {"det": "DetResizeForTest", "cls": "ClsResizeImg"}.get(task, "RecResizeImg")
            raise Refusal(f"The config does not say how images are resized: Eval.dataset.transforms needs {wanted}.")
        return preprocessing

    @property
    def line_resizer(self) -> str | None:
        return next((name for name in self.steps if name in LINE_RESIZERS), None)

    @property
    def line_shape(self) -> list[int] | None:
        """Channels, height and width. None for a detector."""
        return self.steps[self.line_resizer].get("image_shape") if self.line_resizer else None

    @property
    def stretches(self) -> bool:
        """Whether a short line is stretched to the full width, and not padded."""
        name = str(self.line_resizer)
        return not self.steps[name].get("padding", name != "SSLRotateResize")

    @property
    def needs_input_shape(self) -> bool:
        """Whether `paddleocr` must be told to stretch each line to one width."""
        return self.task == "rec" and (self.stretches or self.has_fixed_width)

    @property
    def color(self) -> str:
        return self.steps["DecodeImage"].get("img_mode", "RGB")

    @property
    def input_shape(self) -> list[int | None]:
        """What the exported model takes, with None for each size that is free."""
        channels, height, width = self.line_shape or (3, None, None)
        if not self.has_fixed_height:
            return [None, channels, None, None]
        return [None, channels, height, width if self.has_fixed_width else None]

    def build(self) -> Callable[[np.ndarray], dict[str, Any]]:
        """From BGR pixels to the model's `image`, and for a detector its `shape`."""
        steps = copy.deepcopy(self.steps)
        del steps["DecodeImage"]
        if self.line_resizer == "RecResizeImg" and self.task == "rec":
            # A long line keeps its proportions, as it does in `paddleocr`.
            steps["RecResizeImg"]["eval_mode"] = not self.needs_input_shape
        if self.line_resizer == "SSLRotateResize":
            steps["SSLRotateResize"]["mode"] = "test"
        with host.building("Eval.dataset.transforms"):
            operators = data.create_operators([{name: arguments} for name, arguments in steps.items()])
        return lambda pixels: data.transform({"image": in_color(pixels, self.color)}, operators)


def in_color(pixels: np.ndarray, img_mode: str) -> np.ndarray:
    """BGR pixels as `DecodeImage` gives them in that mode."""
    if img_mode == "GRAY":
        return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if img_mode == "RGB" else pixels


def misfit(shape: Sequence[int], error: ValueError) -> Refusal:
    return Refusal(
        f"The model cannot take images of the shape {list(shape)}. Check image_shape in Eval.dataset.transforms. "
        f"{describe(error)}"
    )


def _require_known(names: list[str]) -> None:
    """Leaving out a transform that is not ours would quietly feed the model other pixels."""
    for name in names:
        if name not in data.TRANSFORMS and "Label" not in name:
            raise Refusal(
                f"Eval.dataset.transforms: {name} is not part of this project. Check its spelling, or use the scripts "
                "of the PaddleOCR checkout that has it."
            )
