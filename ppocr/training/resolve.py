"""The one stage in which a config may be rewritten. What it returns is read-only.

A step that derives settings from the data or the weights is one more call in `resolve`, before the head sizes.
"""

from __future__ import annotations

import dataclasses
from typing import Collection

import paddle

from .checkpoint.stored import Checkpoint
from .compat import host
from .compat.families import model_type
from .compat.head_sizes import fill_in_head_sizes
from .config import Config
from .config.read_only import read_only
from .data.labels.dictionary import dictionary_of, prepare_dictionary
from .options import Options


def resolve(draft: Config, overridden: Collection[str], checkpoint: Checkpoint | None) -> tuple[Config, Options]:
    """The config to train with. `draft` is rewritten on the way.

    `overridden` has the dotted keys that `-o` gave, which no step may replace with a choice of its own.
    `checkpoint` is the one that the run resumes from.
    """
    draft["Global"]["distributed"] = paddle.distributed.get_world_size() != 1
    resolve_dictionary(draft, checkpoint)
    return _finished(draft)


def resolve_for_inference(draft: Config, checkpoint: Checkpoint | None = None) -> tuple[Config, Options]:
    """The config to evaluate, run or export a trained model with."""
    if model_type(draft) == "rec":  # other recipes may name a dictionary too, and it might have to be downloaded
        resolve_dictionary(draft, checkpoint)
    return _finished(draft)


def resolve_dictionary(draft: Config, checkpoint: Checkpoint | None) -> None:
    prepare_dictionary(draft, checkpoint.prefix.parent if checkpoint else None)


def _finished(draft: Config) -> tuple[Config, Options]:
    fill_in_head_sizes(draft, host.build_post_process(draft))
    options, dictionary = Options.read(draft["Global"]), dictionary_of(draft)
    if dictionary:  # a recipe may name it in its transforms alone
        options = dataclasses.replace(options, character_dict_path=str(dictionary))
    return read_only(draft), options
