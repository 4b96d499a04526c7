"""The one stage in which a config may be rewritten.

A step that derives settings from the data or the weights is one more call in `resolve`, before the head sizes.
"""

from __future__ import annotations

import copy
from typing import Collection

import paddle

from .checkpoint.stored import Checkpoint
from .compat import host
from .compat.families import model_type
from .compat.head_sizes import fill_in_head_sizes
from .config import Config
from .data.labels.dictionary import dictionary_of, prepare_dictionary, spare_download, use_entries
from .data.section import Section
from .errors import Refusal
from .fine_tuning import characters
from .fine_tuning.recipe import adapt_recipe
from .options import Options
from .pretrained.sources import ModelSource, locate


def resolve(draft: Config, overridden: Collection[str], checkpoint: Checkpoint | None) -> tuple[Config, Options]:
    """The config to train with. `draft` is rewritten on the way.

    `overridden` has the dotted keys that `-o` gave, which no step may replace with a choice of its own.
    `checkpoint` is the one that the run resumes from.
    """
    draft["Global"]["distributed"] = paddle.distributed.get_world_size() != 1
    options = Options.read(draft["Global"])
    if options.fine_tuning.fine_tune and not (options.pretrained.pretrained_model or checkpoint):
        raise Refusal(
            "Global.fine_tune needs a model to start from. Set Global.pretrained_model to a file, a folder or a "
            f"published model's name, such as {draft['Global'].get('model_name') or 'PP-OCRv5_mobile_rec'}."
        )
    if options.fine_tuning.fine_tune is True:
        adapt_recipe(draft, overridden)
    if model_type(draft) == "rec" and checkpoint and options.fine_tuning.fine_tune:
        characters.keep_dictionary(draft, checkpoint)
    elif model_type(draft) == "rec" and options.pretrained.pretrained_model and not checkpoint:
        source = locate(options.pretrained.pretrained_model, "Global.pretrained_model")
        spare_download(source.dictionary() or [])
        if options.fine_tuning.fine_tune:
            characters.extend_dictionary(draft, overridden, source)
    # PaddleOCR's detectors and classifiers ignore a dictionary, even one that does not exist.
    if model_type(draft) not in ("det", "cls") or Section(draft, "Train").text_encoder:
        resolve_dictionary(draft, checkpoint)
    return _finished(draft)


def resolve_for_inference(
    draft: Config, source: ModelSource | None = None, overridden: Collection[str] = ()
) -> tuple[Config, Options]:
    """The config to evaluate, run or export a trained model with. Its own dictionary wins over the recipe's."""
    if model_type(draft) == "rec":  # other recipes may name a dictionary too, and it might have to be downloaded
        is_chosen = "Global.character_dict_path" in overridden and draft["Global"]["character_dict_path"] != "auto"
        own = source.dictionary() if source and not is_chosen else None
        if own:
            use_entries(draft, own)
        resolve_dictionary(draft, source.checkpoint if source else None)
    return _finished(draft)


def resolve_dictionary(draft: Config, checkpoint: Checkpoint | None) -> None:
    prepare_dictionary(draft, checkpoint.prefix.parent if checkpoint else None)


def _finished(draft: Config) -> tuple[Config, Options]:
    fill_in_head_sizes(draft, host.build_post_process(draft))
    dictionary = dictionary_of(draft)  # a recipe may name it in its transforms alone
    named = {"character_dict_path": str(dictionary)} if dictionary else {}
    options = Options.read({**draft["Global"], **named})
    return copy.deepcopy(draft), options
