"""Loads a trained model. Unlike a start for fine-tuning, it must get every weight that it predicts with."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Collection

from .build import build_network
from .checkpoint.assigning import assign_all, fits
from .checkpoint.stored import Checkpoint
from .compat.families import model_type
from .compat.paddle_files import Arrays
from .config import Config
from .errors import Refusal
from .options import Options
from .pretrained.recipes import TRAINING_ONLY, image_shape_of
from .pretrained.sources import locate
from .pretrained.trained_with import config_of_run
from .pretrained.weights import read_for
from .resolve import resolve_for_inference
from .state import BEST, LATEST

logger = logging.getLogger("ppocr")

_CTC_BIAS = re.compile(r"(^|\.)head\.(ctc_head\.)?fc2?\.bias$")


@dataclass
class Trained:
    config: Config
    model: Any
    post_process: Any
    location: str
    checkpoint: Checkpoint | None  # None for an inference model


def load_trained(draft: Config, options: Options) -> Trained:
    """The model in evaluation mode, with the resolved config that it was built from."""
    overridden = getattr(draft, "overridden", ())
    setting, location = _choose_weights(options, overridden)
    source = locate(location, setting)
    config, options = resolve_for_inference(draft, source, overridden)
    model, post_process = build_network(config)
    stored = read_for(model, source, image_shape_of(config))
    arrays = stored.arrays
    checkpoint = source.checkpoint
    if not arrays:
        raise Refusal(f"{setting}: {location} holds another kind of model. {_advice(checkpoint)}")
    if model_type(config) == "rec":
        _require_same_classes(arrays, len(post_process.character), options, location, _advice(checkpoint))
    if not any("head." in key for key in arrays):
        raise Refusal(f"{setting}: {location} holds a backbone only, not a trained model. {_how_to_name(options)}")
    # An inference model that matched has filled every layer that runs. Some backbones also hold layers that never do.
    matched = {key.partition(".")[0] for key in arrays} if source.graph else set()
    for key, tensor in model.state_dict().items():
        is_unused = key not in arrays and key.partition(".")[0] in matched
        if is_unused or (TRAINING_ONLY.search(key) and not fits(arrays.get(key), tensor)):
            arrays[key] = tensor.numpy()
    assign_all(model, arrays, location, _advice(checkpoint))
    logger.info("Loaded the weights in %s%s", location, stored.mapping)
    model.eval()
    return Trained(config, model, post_process, location, checkpoint)


def _choose_weights(options: Options, overridden: Collection[str]) -> tuple[str, str]:
    """The setting that names the weights, and its value."""
    location = options.pretrained.pretrained_model
    if options.checkpoint.checkpoints:
        return "Global.checkpoints", options.checkpoint.checkpoints
    if not location:
        raise Refusal(f"No weights are named, and an untrained model is of no use. {_how_to_name(options)}")
    own = _own_checkpoint(options)
    if own and own.run_folder.resolve() not in Path(location).resolve().parents:
        problem = f"Global.pretrained_model is {location}, which is not what was trained in {own.run_folder}."
        is_the_start = config_of_run(own).get("Global", {}).get("pretrained_model") == location
        if is_the_start and "Global.pretrained_model" not in overridden:
            raise Refusal(
                f"{problem} If you mean the model that the run started from, name it with -o. "
                f"Otherwise add -o Global.checkpoints={own.prefix}"
            )
        logger.warning("%s For that, add -o Global.checkpoints=%s", problem, own.prefix)
    return "Global.pretrained_model", location


def _own_checkpoint(options: Options) -> Checkpoint | None:
    folder = Path(options.checkpoint.save_model_dir)
    return Checkpoint.named(folder, BEST) or Checkpoint.named(folder, LATEST)


def _how_to_name(options: Options) -> str:
    own = _own_checkpoint(options)
    return f"Add -o Global.checkpoints={own.prefix if own else 'FOLDER/best_accuracy'}"


def _advice(checkpoint: Checkpoint | None) -> str:
    if checkpoint and (checkpoint.run_folder / "config.yml").is_file():
        return f"Use the config that its run saved: -c {checkpoint.run_folder / 'config.yml'}"
    return "Use the recipe and the dictionary that it was trained with."


def _require_same_classes(arrays: Arrays, classes: int, options: Options, location: str, advice: str) -> None:
    for key, array in arrays.items():
        if _CTC_BIAS.search(key) and array.size != classes:
            raise Refusal(
                f"{location} was trained on {array.size - 1:,} characters, but the dictionary "
                f"{options.text.character_dict_path or 'of digits and lower-case letters'} gives {classes - 1:,} with "
                f"Global.use_space_char={str(options.text.use_space_char).lower()}. {advice}"
            )
