"""An exported model's inference.yml, and the call that loads it in `paddleocr`.

`paddleocr` knows fewer transforms and arguments than a recipe may hold, and passes over some that it does know. So the
file says the same in its terms, and the call carries the rest.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from ppocr.data.basic import NormalizeImage
from ppocr.data.resize import DetResizeForTest
from ppocr.training.config import Config

from ..preprocessing import Preprocessing

DESCRIPTION = "inference.yml"
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # a dictionary can have 18,000 entries
STRETCHES = "stretch_lines"  # our own key, for what `paddleocr` is told by `input_shape`
# `paddleocr` picks its code by the model's name, so a recipe without one borrows a name of the same task.
STAND_IN_NAMES = {"rec": "PP-OCRv5_mobile_rec", "det": "PP-OCRv5_mobile_det", "cls": "PP-LCNet_x0_25_textline_ori"}
_LOADERS = {"rec": "TextRecognition", "det": "TextDetection", "cls": "TextLineOrientationClassification"}
_BOX_SETTINGS = ("thresh", "box_thresh", "max_candidates", "unclip_ratio", "use_dilation", "score_mode", "box_type")


def model_name(config: Config, task: str) -> str:
    section = config["Global"]
    return str(section.get("model_name") or section.get("pdx_model_name") or STAND_IN_NAMES[task])


def describe_model(config: Config, preprocessing: Preprocessing, post_process: Any) -> Config:
    """The content of inference.yml."""
    content: Config = {"Global": {"model_name": model_name(config, preprocessing.task)}}
    if preprocessing.task == "rec":
        steps = _for_recognition(preprocessing)
        # `paddleocr` puts the blank in front and a space behind by itself.
        characters = post_process.character[1:]
        has_space = config["Global"].get("use_space_char") and characters[-1] == " "
        post = {"name": "CTCLabelDecode", "character_dict": characters[:-1] if has_space else characters}
    elif preprocessing.task == "det":
        steps = _for_detection(preprocessing)
        boxes = getattr(post_process, "post_process", post_process)
        post = {"name": "DBPostProcess", **{name: getattr(boxes, name) for name in _BOX_SETTINGS}}
    else:
        steps = _for_classification(preprocessing)
        labels = post_process.label_list
        post = {"Topk": {"topk": 1, "label_list": [str(label) for label in labels] if labels else None}}
    shapes = _tensorrt_shapes(preprocessing)
    content["Hpi"] = {
        "backend_configs": {
            "paddle_infer": {"trt_dynamic_shapes": {"x": shapes}},
            "tensorrt": {"dynamic_shapes": {"x": [list(shape) for shape in shapes]}},
        }
    }
    content["PreProcess"] = {"transform_ops": [{name: arguments} for name, arguments in steps.items()]}
    if preprocessing.needs_input_shape:
        content["PreProcess"][STRETCHES] = True
    return {**content, "PostProcess": post}


def usual_description(input_shape: list[int], output_shape: list[int], characters: list[str]) -> Config | None:
    """That of a graph which came alone, if it has the shapes of PP-OCR's detectors or recognisers. 0 is a free size."""
    steps: Config = {"DecodeImage": {"img_mode": "BGR"}}
    if input_shape[1:] == [3, 0, 0] and len(output_shape) == 4:
        steps["NormalizeImage"] = {}
        post: Config = {"name": "DBPostProcess"}
    elif input_shape[1:] == [3, 48, 0] and characters and output_shape[2:] == [len(characters) + 2]:
        steps["RecResizeImg"] = {"image_shape": [3, 48, 320]}
        post = {"name": "CTCLabelDecode", "character_dict": characters}
    else:
        return None
    return {"PreProcess": {"transform_ops": [steps]}, "PostProcess": post}


def _decoding(preprocessing: Preprocessing) -> Config:
    return {"DecodeImage": {"channel_first": False, "img_mode": preprocessing.color}}


def _for_recognition(preprocessing: Preprocessing) -> Config:
    return {**_decoding(preprocessing), "RecResizeImg": {"image_shape": list(preprocessing.line_shape or ())}}


def _for_detection(preprocessing: Preprocessing) -> Config:
    resize = dict(preprocessing.steps["DetResizeForTest"])
    resizer = DetResizeForTest(**resize)
    if not (resizer.image_shape or resizer.resize_long):
        resize.update(limit_side_len=resizer.limit_side_len, limit_type=resizer.limit_type)
        if resizer.limit_type == "max":
            resize["resize_long"] = resizer.limit_side_len  # the only key that `paddleocr` takes its limit from
    normalize = preprocessing.steps.get("NormalizeImage", {"scale": 1, "mean": [0] * 3, "std": [1] * 3})
    given = {name: value for name, value in normalize.items() if name in ("mean", "std") and value}
    scale = NormalizeImage(normalize.get("scale"), std=[1, 1, 1]).gain.item(0)  # recipes write it as a fraction
    steps = {"DetResizeForTest": resize, "NormalizeImage": {"scale": scale, **given, "order": "hwc"}}
    return {**_decoding(preprocessing), **steps, "ToCHWImage": None}


def _for_classification(preprocessing: Preprocessing) -> Config:
    assert preprocessing.line_shape
    _, height, width = preprocessing.line_shape
    normalize = {"scale": 1 / 255, "mean": [0.5] * 3, "std": [0.5] * 3, "order": ""}
    return {"ResizeImage": {"size": [width, height]}, "NormalizeImage": normalize, "ToCHWImage": None}


def _tensorrt_shapes(preprocessing: Preprocessing) -> list[list[int]]:
    """The smallest, the usual and the largest input."""
    if preprocessing.line_shape is None:
        return [[1, 3, side, side] for side in (32, 736, 4000)]
    channels, height, width = preprocessing.line_shape
    varies = preprocessing.task == "rec" and not preprocessing.has_fixed_width
    widths = (width // 2, width, max(width, 3200)) if varies else (width,) * 3
    return [[batch, channels, height, each] for batch, each in zip((1, 1, 8), widths)]


def paddleocr_call(config: Config, preprocessing: Preprocessing, folder: Path, suits_onednn: bool) -> str:
    """Python that loads the folder with the recipe's own resizing."""
    arguments: Config = {"model_name": model_name(config, preprocessing.task), "model_dir": str(folder)}
    if preprocessing.task == "det":
        resizer = DetResizeForTest(**preprocessing.steps["DetResizeForTest"])
        if resizer.resize_long:
            arguments.update(limit_side_len=resizer.resize_long, limit_type="resize_long")
        elif not resizer.image_shape:
            arguments.update(limit_side_len=resizer.limit_side_len, limit_type=resizer.limit_type)
    elif preprocessing.needs_input_shape:
        arguments["input_shape"] = preprocessing.line_shape
    if not suits_onednn:
        arguments["enable_mkldnn"] = False
    listed = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    return f"paddleocr.{_LOADERS[preprocessing.task]}({listed})"


def paddleocr_difference(preprocessing: Preprocessing) -> str | None:
    """How `paddleocr` will prepare images otherwise than the recipe, whatever it is told."""
    if preprocessing.color == "GRAY" or preprocessing.input_shape[1] != 3:
        return "paddleocr takes only models of colour images. Run this one with Paddle Inference or ONNX Runtime."
    if preprocessing.task == "cls" and not (preprocessing.stretches and preprocessing.color == "RGB"):
        return (
            "paddleocr gives a classifier RGB lines stretched to its width, which is not how this one was trained, so "
            "some answers can differ. To train that way, set DecodeImage's img_mode to RGB, and resize with "
            "RecResizeImg and padding: false."
        )
    if preprocessing.task == "rec" and preprocessing.has_fixed_width and not preprocessing.stretches:
        return "This model takes one width only. paddleocr stretches lines to it, where the recipe pads them."
    return None
