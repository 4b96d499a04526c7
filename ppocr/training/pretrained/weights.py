"""Starts a model from weights that were trained elsewhere, and says how much of it they cover."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Collection

from ..checkpoint.assigning import assign, fits
from ..checkpoint.stored import Checkpoint
from ..compat.families import members
from ..compat.paddle_files import Arrays, arrays_in, read_file, require_finite
from ..data.labels.dictionary import read_dictionary
from ..errors import Refusal
from ..options import Options
from ..runtime import downloads
from . import characters

logger = logging.getLogger("ppocr")

_PARTS = ("transform.", "backbone.", "neck.", "head.")


def read_weights(location: str, setting: str) -> Arrays:
    """From a path, with or without .pdparams, or from a URL."""
    if downloads.is_url(location):
        path = downloads.fetch_model(location, check=lambda arrived: read_file(arrived, location))
        arrays = arrays_in(read_file(path))
    else:
        arrays = Checkpoint.at(location, setting).weights()
    require_finite(arrays, location)
    return arrays


def match_names(model: Any, arrays: Arrays, untouched: Collection[str] = ()) -> tuple[Arrays, str]:
    """The arrays under the model's names, and a phrase about how they were mapped.

    `untouched` holds the prefixes of distillation members that have weights of their own.
    """
    tensors = model.state_dict()
    if any(key in tensors for key in arrays):
        return {key: array for key, array in arrays.items() if key in tensors}, ""

    tops = {key.partition(".")[0] + "." for key in arrays if key.partition(".")[2].startswith(_PARTS)}
    sources = sorted(tops, key=lambda top: (top != "Student.", top)) or [""]
    matched, phrases = {}, []
    for prefix in members(model):
        options = []
        for source in sources if prefix not in untouched else ():
            inside = {key[len(source) :]: array for key, array in arrays.items() if key.startswith(source)}
            for target in (prefix, f"{prefix}backbone."):
                renamed = {target + key: array for key, array in inside.items() if target + key in tensors}
                options.append(
                    (sum(fits(array, tensors[key]) for key, array in renamed.items()), source, target, renamed)
                )
        count, source, target, renamed = max(options, key=lambda option: option[0], default=(0, "", "", {}))
        if count:
            matched.update(renamed)
            phrases.append(f"{source.rstrip('.') or 'the file'} as {target.rstrip('.') or 'the model'}")
    return matched, f" ({', '.join(phrases)})"


def load_pretrained(
    model: Any, location: str, setting: str, options: Options | None = None, untouched: Collection[str] = ()
) -> None:
    tensors = model.state_dict()
    arrays = read_weights(location, setting)
    matched, how = match_names(model, arrays, untouched)
    if options and options.pretrained_dict_path:
        matched.update(_for_new_dictionary(matched, tensors, options, location))
    usable = {key: array for key, array in matched.items() if fits(array, tensors[key])}
    if not usable:
        raise Refusal(
            f"{setting}: none of the {len(arrays)} tensors in {location} fits this model (the file has "
            f"{next(iter(arrays), 'nothing')}, the model {next(iter(tensors))}). Use the weights that were published "
            f"for this recipe, or train from scratch by leaving {setting} empty."
        )
    assign(model, usable)
    share = sum(array.size for array in usable.values()) / sum(int(tensor.size) for tensor in tensors.values())
    logger.info(
        "Loaded %d of the model's %d tensors (%.1f%% of its weights) from %s%s",
        len(usable),
        len(tensors),
        100 * share,
        location,
        how,
    )
    _report_the_rest([key for key in tensors if key not in usable and not key.startswith(tuple(untouched))], matched)


def _report_the_rest(left: list[str], matched: Arrays) -> None:
    resized = [key for key in left if key in matched and characters.layout_of(key)]
    if resized:
        logger.warning(
            "The pretrained head was made for a dictionary of another size, so this head starts untrained and "
            "accuracy will sit at 0 until it has learnt the characters. To keep what it knows, give the old "
            "dictionary as Global.pretrained_dict_path."
        )
    groups = sorted({".".join(key.split(".")[:2]) for key in left})
    if groups:
        logger.info("Starting untrained: %s%s", ", ".join(groups[:10]), " and more" * (len(groups) > 10))


def _for_new_dictionary(matched: Arrays, tensors: dict[str, Any], options: Options, location: str) -> Arrays:
    keys = [key for key in matched if characters.layout_of(key)]
    if not (keys and options.character_dict_path):
        raise Refusal(
            "Global.pretrained_dict_path needs Global.character_dict_path and a pretrained CTC, SAR or NRTR head, "
            f"which {location} does not have for this model. Remove it."
        )
    old = read_dictionary(Path(str(options.pretrained_dict_path)))
    new = read_dictionary(Path(options.character_dict_path)) + [" "] * options.use_space_char
    known = set(old) | {" "}
    logger.info(
        "Carried the head over to the new dictionary: %d characters keep their weights, and %d are new",
        sum(character in known for character in new),
        sum(character not in known for character in new),
    )
    return {key: characters.carry_over(key, matched[key], tensors[key].shape, old, new, location) for key in keys}
