"""Loads a trained model. Unlike a start for fine-tuning, it must get every weight that it predicts with."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from .build import build_network
from .checkpoint.assigning import assign_all, fits
from .checkpoint.stored import Checkpoint
from .compat.families import model_type
from .compat.paddle_files import Arrays
from .config import Config
from .config.reader import load_config
from .data.labels.dictionary import read_dictionary
from .data.section import sections_of
from .diagnosis.transforms import LINE_RESIZERS
from .errors import Refusal
from .options import Options
from .pretrained.recipes import TRAINING_ONLY
from .pretrained.sources import locate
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
    setting, location = _choose_weights(options)
    source = locate(location, setting)
    config, options = resolve_for_inference(draft, source, getattr(draft, "overridden", ()))
    model, post_process = build_network(config)
    stored, checkpoint = read_for(model, source, config), source.checkpoint
    arrays, how = stored.arrays, stored.mapping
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
    logger.info("Loaded the weights in %s%s", location, how)
    if checkpoint and model_type(config) == "rec":
        _warn_of_another_dictionary(checkpoint, options)
    if checkpoint:
        _warn_of_another_height(checkpoint, config)
    model.eval()
    return Trained(config, model, post_process, location, checkpoint)


def _choose_weights(options: Options) -> tuple[str, str]:
    if options.checkpoint.checkpoints:
        return "Global.checkpoints", options.checkpoint.checkpoints
    if not options.pretrained.pretrained_model:
        raise Refusal(f"No weights are named, and an untrained model is of no use. {_how_to_name(options)}")
    own = _own_checkpoint(options)
    if (
        own
        and Path(options.checkpoint.save_model_dir).resolve()
        not in Path(options.pretrained.pretrained_model).resolve().parents
    ):
        logger.warning(
            "Global.pretrained_model is %s, which is not what was trained in %s. For that, add "
            "-o Global.checkpoints=%s",
            *(options.pretrained.pretrained_model, options.checkpoint.save_model_dir, own.prefix),
        )
    return "Global.pretrained_model", options.pretrained.pretrained_model


def _own_checkpoint(options: Options) -> Checkpoint | None:
    return next(
        filter(None, (Checkpoint.named(Path(options.checkpoint.save_model_dir), name) for name in (BEST, LATEST))), None
    )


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


def _warn_of_another_dictionary(checkpoint: Checkpoint, options: Options) -> None:
    saved, path = checkpoint.dictionary(), options.text.character_dict_path
    if saved and path and read_dictionary(saved) != read_dictionary(path):
        logger.warning(
            "The dictionary %s differs from the one that this model was trained with, %s. It will read wrong "
            "characters.",
            *(path, saved),
        )


def _line_shape(config: Config) -> list[int] | None:
    """The channels, height and width that lines are scaled to: in Eval, or else in Train. None for a detector."""
    for section in reversed(sections_of(config)):
        for name in LINE_RESIZERS.intersection(section.transform_names):
            return section.arguments(name).get("image_shape")
    return config["Global"].get("d2s_train_image_shape") if model_type(config) == "rec" else None


def _warn_of_another_height(checkpoint: Checkpoint, config: Config) -> None:
    path = checkpoint.run_folder / "config.yml"
    try:
        then = _line_shape(load_config(path))
        now = _line_shape(config)
    except (OSError, ValueError, LookupError, yaml.YAMLError, Refusal):
        return  # the weights came alone, or beside some other config.yml
    if then and now and then[1] != now[1]:
        logger.warning(
            "This config scales lines to a height of %d, but %s says that the model was trained with %d. It will "
            "read worse.",
            *(now[1], path, then[1]),
        )
