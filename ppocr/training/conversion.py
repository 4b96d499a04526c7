"""Gives a checkout's own scripts, which load .pdparams files only, any model that the trainer can start from."""

from __future__ import annotations

import copy
import hashlib
import logging
import pickle
from typing import Collection

import paddle

from .build import build_network
from .checkpoint.assigning import fits
from .compat import published
from .compat.families import model_type
from .config import Config
from .data.labels.dictionary import read_dictionary, use_entries
from .errors import Refusal
from .options import Options
from .pretrained.sources import locate
from .pretrained.weights import read_for
from .resolve import resolve_for_inference
from .runtime import archives, downloads, files

logger = logging.getLogger("ppocr")


def convert_pretrained_model(config: Config, overridden: Collection[str]) -> None:
    """Points `Global.pretrained_model` at a .pdparams file, and the config at the dictionary that came with it."""
    given = Options.read(config["Global"])
    location = given.pretrained.pretrained_model
    if given.checkpoint.checkpoints or not location or location.endswith(".pdparams"):
        return
    source = locate(location, "Global.pretrained_model")
    if source.checkpoint and not (location in published.NAMES or archives.is_archive(location)):
        return
    resolved, options = resolve_for_inference(copy.deepcopy(config), source, overridden)
    with paddle.utils.unique_name.guard("converted_"):  # the script's own model must get the usual names
        model = build_network(resolved)[0]
    tensors, arrays = model.state_dict(), read_for(model, source, resolved).arrays
    misfit = next((key for key in arrays if source.graph and not fits(arrays[key], tensors[key])), None)
    if misfit:
        raise Refusal(
            f"{location} has {arrays[misfit].shape[-1]:,} classes and this config's model "
            f"{tensors[misfit].shape[-1]:,}. Give its own dictionary as Global.character_dict_path."
        )
    content = pickle.dumps(arrays, protocol=4)
    path = downloads.cache_dir() / "models" / "converted" / f"{hashlib.sha256(content).hexdigest()[:16]}.pdparams"
    with files.atomic(path) as file:
        file.write(content)
    logger.info("Converted %s to %s", location, path)
    config["Global"]["pretrained_model"] = str(path.with_suffix(""))
    if model_type(config) == "rec" and options.text.character_dict_path:
        use_entries(config, read_dictionary(options.text.character_dict_path))
