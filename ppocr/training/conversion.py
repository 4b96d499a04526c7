"""Gives a checkout's own scripts, which load .pdparams files only, any model that the trainer can start from."""

from __future__ import annotations

import copy
import hashlib
import logging
import pickle
from pathlib import Path
from typing import Collection

import paddle

from .build import build_network
from .checkpoint.assigning import fits
from .compat.families import model_type
from .config import Config
from .data.labels.dictionary import prepare_dictionary
from .errors import Refusal
from .options import Options
from .pretrained.recipes import image_shape_of
from .pretrained.sources import ModelSource, locate
from .pretrained.trained_with import require_same_settings
from .pretrained.weights import read_for
from .resolve import resolve_for_inference
from .resolve_text import prepare_text_for_fine_tuning, resolve_text_for_inference
from .runtime import archives, downloads, files

logger = logging.getLogger("ppocr")


def prepare_for_script(config: Config, overridden: Collection[str], is_train: bool = False) -> None:
    """Rewrites a script's config for the model that it names: its weights as a .pdparams file, and its dictionary."""
    given = Options.read(config["Global"])
    checkpoints = given.checkpoint.checkpoints
    location = checkpoints or given.pretrained.pretrained_model
    is_plain = bool(checkpoints or not location or location.endswith(".pdparams"))
    is_recogniser = model_type(config) == "rec"
    if not location or (is_plain and (downloads.is_url(location) or not is_recogniser)):
        prepare_dictionary(config)
        return
    source = locate(location, "Global.checkpoints" if checkpoints else "Global.pretrained_model")
    is_converted = not is_plain and bool(source.graph or source.published_as or archives.is_archive(location))
    if is_converted:
        path = _converted(source, resolve_for_inference(copy.deepcopy(config), source, overridden)[0])
        config["Global"]["pretrained_model"] = str(path.with_suffix(""))
    if is_recogniser and (is_converted or not is_train):
        require_same_settings(source, config)
        prepare_text_for_fine_tuning(config, overridden)
        resolve_text_for_inference(config, overridden, source)
    else:
        prepare_dictionary(config, source.checkpoint.prefix.parent if source.checkpoint and checkpoints else None)


def _converted(source: ModelSource, config: Config) -> Path:
    with paddle.utils.unique_name.guard("converted_"):  # the script's own model must get the usual names
        model = build_network(config)[0]
    tensors = model.state_dict()
    arrays = read_for(model, source, image_shape_of(config)).arrays
    misfit = next((key for key in arrays if source.graph and not fits(arrays[key], tensors[key])), None)
    if misfit:
        raise Refusal(
            f"{source.name} has {arrays[misfit].shape[-1]:,} classes and this config's model "
            f"{tensors[misfit].shape[-1]:,}. Give its own dictionary as Global.character_dict_path."
        )
    content = pickle.dumps(arrays, protocol=4)
    path = downloads.cache_dir() / "models" / "converted" / f"{hashlib.sha256(content).hexdigest()[:16]}.pdparams"
    with files.atomic(path) as file:
        file.write(content)
    logger.info("Converted %s to %s", source.name, path)
    return path
