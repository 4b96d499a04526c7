"""Works out which recipe in configs/ a model was trained with."""

from __future__ import annotations

import contextlib
import copy
import json
import re
from pathlib import Path
from typing import Any, Iterator

import paddle
import yaml

from ..checkpoint.assigning import fits
from ..compat import deployed_shape
from ..config import Config, shipped
from ..config.reader import ConfigError, load_config
from ..errors import Refusal, describe
from ..runtime.installation import ASK_THE_DOCTOR
from . import characters
from .inference import blocks, matching, tracing
from .inference.graph import UnusableModel
from .sources import ModelSource

# Branches that only guide training. Published weights lack some, or have them in another size.
TRAINING_ONLY = re.compile(r"(^|\.)head\.(sar_head|gtc_head|before_gtc|thresh|aux_\w+)\.")
_ANY_CLASS_COUNT = 8
SHAPES_BY_TASK = {"det": (3, 64, 64), "cls": (3, 48, 192), "rec": (3, 48, 320)}


def image_shape_of(config: Config) -> tuple[int, ...]:
    """A size of image that the config's model can take."""
    architecture = next(iter(config["Architecture"].get("Models", {}).values()), config["Architecture"])
    task = architecture.get("model_type")
    for mode in ("Eval", "Train") if task != "det" else ():
        for item in ((config.get(mode) or {}).get("dataset") or {}).get("transforms") or ():
            for name, arguments in item.items():
                if "Resize" in name and len((arguments or {}).get("image_shape") or ()) == 3:
                    return tuple(arguments["image_shape"])
    return SHAPES_BY_TASK.get(task, SHAPES_BY_TASK["det"])


def recipe_for(source: ModelSource) -> Path | None:
    return next(recipes_for(source), None)


def recipes_for(source: ModelSource) -> Iterator[Path]:
    """The PP-OCR recipes whose model has exactly the source's layers, whatever its dictionary."""
    stored: Any = source.read_graph() if source.graph else _without_member(source.read_weights())
    fitting: dict[str, bool] = {}
    unbuilt: list[Refusal] = []
    for path, config in _candidates(source.model_name()):
        key = json.dumps(config["Architecture"], sort_keys=True)
        if key not in fitting:
            fitting[key] = False
            with paddle.utils.unique_name.guard("candidate_"):
                try:
                    model = _build(config)
                except Refusal as refusal:  # an older checkout lacks some backbones
                    unbuilt.append(refusal)
                    continue
                with contextlib.suppress(UnusableModel):
                    fitting[key] = (
                        _has_the_graph(model, stored, config) if source.graph else _has_the_weights(model, stored)
                    )
        if fitting[key]:
            yield path
    if unbuilt and len(unbuilt) == len(fitting):
        cause = describe(unbuilt[0].__cause__ or unbuilt[0])
        raise Refusal(f"Paddle cannot build any model ({cause}). {ASK_THE_DOCTOR}")


def _candidates(model_name: str | None) -> Iterator[tuple[Path, Config]]:
    """The recipe of that name first, and then the newer before the older. Variants have longer names."""
    paths = [
        path for name, path in shipped.recipes().items() if re.search("PP-OCR|ppocr|cls_mv3|SVTRv2|/sample/", name)
    ]

    def rank(path: Path) -> tuple[Any, ...]:
        version = re.search(r"PP-OCRv(\d+)", path.name)
        is_variant = not path.name.startswith("PP-OCR")
        return path.stem != model_name, is_variant, -int(version[1]) if version else 0, len(path.name), path

    for path in sorted(paths, key=rank):
        with contextlib.suppress(ConfigError, yaml.YAMLError, KeyError):
            config = load_config(path)
            if "Models" not in config["Architecture"]:
                yield path, config


def _build(config: Config) -> Any:
    architecture = copy.deepcopy(config["Architecture"])
    if architecture["Head"]["name"] == "MultiHead":
        decoders = ("CTCLabelDecode", "NRTRLabelDecode")
        architecture["Head"]["out_channels_list"] = dict.fromkeys(decoders, _ANY_CLASS_COUNT)
    elif architecture["model_type"] == "rec":
        architecture["Head"]["out_channels"] = _ANY_CLASS_COUNT
    return deployed_shape.build_without_guide(architecture)


def _has_the_graph(model: Any, stored: Any, config: Config) -> bool:
    first_kernel = blocks.blocks_of(stored)[0].expression.all_weights()[-1].values.shape
    if not any(tuple(tensor.shape) == first_kernel for tensor in model.parameters()):
        return False  # which spares most models the tracing
    return bool(matching.restore(stored, tracing.trace(model, image_shape_of(config))))


def _has_the_weights(model: Any, arrays: dict[str, Any]) -> bool:
    tensors = {key: tensor for key, tensor in model.state_dict().items() if not TRAINING_ONLY.search(key)}
    return all(key in arrays and (fits(arrays[key], t) or characters.layout_of(key)) for key, t in tensors.items())


def _without_member(arrays: dict[str, Any]) -> dict[str, Any]:
    return {key[len("Student.") :]: array for key, array in arrays.items() if key.startswith("Student.")} or arrays
