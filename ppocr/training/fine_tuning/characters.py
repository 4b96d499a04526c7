"""Extends a recogniser's dictionary with the labels' new characters, and trains the outputs of those alone."""

from __future__ import annotations

import logging
import re
import unicodedata
from typing import Any, Collection

import numpy as np
import paddle

from ..checkpoint.stored import Checkpoint
from ..config import Config
from ..data.labels import dictionary
from ..data.section import Section
from ..errors import Refusal
from ..options import Options
from ..pretrained.sources import ModelSource
from ..pretrained.weights import dictionary_of_weights
from .defaults import NEW_CHARACTER_RATE

logger = logging.getLogger("ppocr")

_OUTPUT_LAYER = re.compile(r"head\.(ctc_head\.)?fc2?\.(weight|bias)")


def extend_dictionary(config: Config, overridden: Collection[str], source: ModelSource) -> None:
    section = config["Global"]
    known = dictionary_of_weights(source, Options.read(section))
    is_named = section.get(dictionary.KEY) not in (None, "auto")
    if known is None and not is_named:
        raise Refusal(
            f"{source.name} came without its dictionary, so the characters that it knows cannot be kept. "
            "Give the one that it was trained with as Global.pretrained_dict_path."
        )
    entries = known
    if entries is None or (is_named and f"Global.{dictionary.KEY}" in overridden):
        path = dictionary.prepare_dictionary(config)
        entries = dictionary.read_dictionary(str(path))
        if known is None:
            section["pretrained_dict_path"] = str(path)
    added = _missing_from(entries, config)
    if added:
        logger.info("The labels have %d characters that the dictionary lacks: %s", len(added), "".join(added[:100]))
    dictionary.use_entries(config, [*entries, *added])
    section["new_characters"] = "".join(sorted(set(entries + added) - set(known or entries) - {" "})) or None


def keep_dictionary(config: Config, checkpoint: Checkpoint) -> None:
    """A resumed run has its characters already."""
    saved = checkpoint.dictionary()
    if saved:
        dictionary.use_entries(config, dictionary.read_dictionary(saved))
    config["Global"]["new_characters"] = (checkpoint.own_state() or {}).get("new_characters")


def _missing_from(entries: list[str], config: Config) -> list[str]:
    known, found = set(entries), dictionary.characters_in_labels(config)
    forms = ("NFC", "NFD")  # the label checks spell a character in the dictionary's own way
    return [
        character
        for character in found
        if unicodedata.category(character) != "Zs"
        and not any(known.issuperset(unicodedata.normalize(form, character)) for form in forms)  # type: ignore[arg-type]
        and character not in known
    ]


def restrict_output_layer(model: Any, config: Config, options: Options) -> None:
    """Adam would lower every character that the labels lack by a full step at each update, and the model forget it."""
    tensors = [tensor for name, tensor in model.named_parameters() if _OUTPUT_LAYER.fullmatch(name)]
    if not tensors or not Section(config, "Train").text_encoder or not options.text.character_dict_path:
        return
    new = set(options.fine_tuning.new_characters or "")
    classes = ["", *dictionary.read_dictionary(options.text.character_dict_path), *" " * options.text.use_space_char]
    is_new = paddle.to_tensor(np.array([entry in new for entry in classes], "float32"))
    rate = config["Optimizer"].get("lr", {}).get("learning_rate")
    for tensor in tensors:
        if not new:
            tensor.stop_gradient = True
        elif not tensor.stop_gradient:
            tensor.register_hook(lambda gradient: gradient * is_new.astype(gradient.dtype))
            tensor.starts_untrained, tensor.regularizer = True, paddle.regularizer.L2Decay(0.0)
            tensor.optimize_attr["learning_rate"] = NEW_CHARACTER_RATE / rate if rate else 1.0
