"""The settings that a model was trained with and must be used with, from its run's config.yml or its inference.yml."""

from __future__ import annotations

import contextlib
from typing import Any

import yaml

from ..checkpoint.stored import Checkpoint
from ..config import Config
from ..errors import Refusal
from ..text.dictionary import LOGICAL, REORDERING_MODELS
from ..text.direction import has_alphabet
from .sources import ModelSource


def reading_order_of(source: ModelSource) -> str | None:
    """The order of the model's readings, if it says. An inference model's is logical, as in `paddleocr`."""
    if source.graph:
        is_right_to_left = source.model_name() in REORDERING_MODELS or has_alphabet(source.dictionary() or ())
        return LOGICAL if is_right_to_left else None
    return config_of_run(source.checkpoint).get("Global", {}).get("reading_order")


def require_same_settings(source: ModelSource, config: Config) -> None:
    """Refuses a config that prepares images, or names classes, otherwise than the model's training did."""
    if not source.checkpoint:
        then = _settings(source.description.get("PreProcess", {}).get("transform_ops"), {})
        then = {name: value for name, value in then.items() if name == "line height"}
        remedy = "Set the same in the image_shape of this config's resizing."
    else:
        own = config_of_run(source.checkpoint)
        then = _settings(_transforms(own), own.get("Global", {}))
        remedy = f"Use the config that its run saved: -c {source.checkpoint.run_folder / 'config.yml'}"
    for name, now in _settings(_transforms(config), config["Global"]).items():
        if then.get(name, now) != now:
            raise Refusal(
                f"{source.name} was trained with the {name} {then[name]}, and this config has {now}. {remedy}"
            )


def config_of_run(checkpoint: Checkpoint | None) -> Config:
    """The config that the run saved. Empty if the weights came alone, or were only put beside some config.yml."""
    if checkpoint and checkpoint.file(".states"):
        with contextlib.suppress(OSError, yaml.YAMLError):
            config = yaml.safe_load((checkpoint.run_folder / "config.yml").read_bytes())
            return config if isinstance(config, dict) and "Global" in config else {}
    return {}


def _transforms(config: Config) -> list[Config]:
    section = config.get("Eval") or config.get("Train") or {}
    return (section.get("dataset") or {}).get("transforms") or []


def _settings(transforms: list[Config] | None, shared: Config) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for transform in transforms or ():
        for name, given in transform.items():
            arguments = {**(given if isinstance(given, dict) else {}), **shared}  # inference.yml is read as text
            if name == "DecodeImage":
                found["colour order"] = arguments.get("img_mode", "RGB")
            elif name == "NormalizeImage" and arguments.get("mean") and arguments.get("std"):
                found["mean and std"] = [arguments["mean"], arguments["std"]]
            elif name == "ClsLabelEncode":
                found["label_list"] = list(map(str, arguments.get("label_list") or ()))
            elif name.endswith("ResizeImg") and len(arguments.get("image_shape") or ()) == 3:
                found["line height"] = int(arguments["image_shape"][1])
    return found
