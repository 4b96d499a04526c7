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
from .data.labels.dictionary import named_in, prepare_dictionary
from .data.labels.reading import RunLabels
from .data.section import Section
from .errors import Refusal
from .fine_tuning import chosen
from .fine_tuning.recipe import adapt_recipe
from .options import Options
from .pretrained.sources import ModelSource
from .pretrained.trained_with import require_same_settings
from .resolve_text import prepare_text_for_fine_tuning, resolve_text_for_inference, resolve_text_for_training


def resolve(
    draft: Config, overridden: Collection[str], checkpoint: Checkpoint | None, labels: RunLabels | None = None
) -> tuple[Config, Options]:
    """The config to train with. `draft` is rewritten on the way.

    `overridden` has the dotted keys that `-o` gave, which no step may replace with a choice of its own.
    `checkpoint` is the one that the run resumes from. `labels` keeps what is read here for the run.
    """
    labels = labels or RunLabels()
    draft["Global"]["distributed"] = paddle.distributed.get_world_size() != 1
    options = Options.read(draft["Global"])
    if options.fine_tuning.fine_tune and not (options.pretrained.pretrained_model or checkpoint):
        raise Refusal(
            "Global.fine_tune needs a model to start from. Set Global.pretrained_model to a file, a folder or a "
            f"published model's name, such as {draft['Global'].get('model_name') or 'PP-OCRv5_mobile_rec'}."
        )
    prepare_text_for_fine_tuning(draft, overridden)
    if options.fine_tuning.fine_tune is True:
        adapt_recipe(draft, overridden, labels)
    if checkpoint and draft["Global"].get(chosen.OPEN) and checkpoint.read(".states").get("global_step"):
        chosen.take_from(checkpoint, draft, overridden)
    if model_type(draft) == "rec":
        resolve_text_for_training(draft, overridden, checkpoint, labels)
    # PaddleOCR's detectors and classifiers ignore a dictionary, even one that does not exist.
    elif model_type(draft) not in ("det", "cls") or Section(draft, "Train").text_encoder:
        prepare_dictionary(draft, checkpoint.prefix.parent if checkpoint else None, labels)
    return _finished(draft)


def resolve_for_inference(
    draft: Config, source: ModelSource | None = None, overridden: Collection[str] = ()
) -> tuple[Config, Options]:
    """The config to evaluate, run or export a trained model with. Its own dictionary wins over the recipe's."""
    if source:
        require_same_settings(source, draft)
    if model_type(draft) == "rec":  # other recipes may name a dictionary too, and it might have to be downloaded
        prepare_text_for_fine_tuning(draft, overridden)
        resolve_text_for_inference(draft, overridden, source)
    return _finished(draft)


def _finished(draft: Config) -> tuple[Config, Options]:
    fill_in_head_sizes(draft, host.build_post_process(draft))
    options = Options.read({**draft["Global"], "character_dict_path": named_in(draft)})
    return copy.deepcopy(draft), options
