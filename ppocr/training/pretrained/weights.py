"""Starts a model from weights that were trained elsewhere, and says how much of it they cover."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import dataclass, replace
from typing import Any, Collection, Iterator, Sequence

from ..checkpoint.assigning import assign, fits
from ..checkpoint.stored import Checkpoint
from ..compat.families import members
from ..compat.paddle_files import Arrays, require_finite
from ..data.labels.dictionary import find_dictionary, read_dictionary
from ..errors import Refusal
from ..options import Options
from ..runtime import logs
from ..text.dictionary import Dictionary
from . import characters, recipes, training_parts
from .inference import matching, tracing
from .inference.graph import UnusableModel
from .options import PretrainedOptions
from .other_models import require_same_model
from .sources import ModelSource

logger = logging.getLogger("ppocr")

_PARTS = ("transform.", "backbone.", "neck.", "head.")


@dataclass(frozen=True)
class Stored:
    arrays: Arrays  # under the model's names
    mapping: str  # a phrase about how the names were mapped
    count: int  # of the tensors in the file
    folded_norms: frozenset[str] = frozenset()  # BatchNorm layers that an inference model had merged away


def read_for(model: Any, source: ModelSource, image_shape: Sequence[int], untouched: Collection[str] = ()) -> Stored:
    """The source's weights for this model. `untouched` has the prefixes of members with weights of their own."""
    if source.checkpoint:
        arrays = source.read_weights()
        return Stored(*match_names(model, arrays, untouched), len(arrays))
    graph = source.read_graph()
    arrays = {}
    misfit = None
    folded_norms: set[str] = set()
    for prefix, member in members(model).items():
        if prefix in untouched:
            continue
        try:
            restored = matching.restore(graph, tracing.trace(member, image_shape))
        except UnusableModel as error:
            misfit = error
        else:
            arrays.update({prefix + key: array for key, array in restored.arrays.items()})
            folded_norms.update(prefix + name for name in restored.folded_norms)
    if misfit and not arrays:
        recipe = recipes.recipe_for(source)
        advice = f"It fits the recipe {recipe}" if recipe else "Use the recipe that it was trained with."
        raise Refusal(f"{source.name} {misfit} {advice}")
    require_finite(arrays, source.name)
    return Stored(arrays, " (an inference model)", len(graph.weights), frozenset(folded_norms))


def dictionary_of_weights(source: ModelSource, options: PretrainedOptions) -> list[str] | None:
    if options.pretrained_dict_path:
        return read_dictionary(find_dictionary(options.pretrained_dict_path, "Global.pretrained_dict_path"))
    return source.dictionary()


def match_names(model: Any, arrays: Arrays, untouched: Collection[str] = ()) -> tuple[Arrays, str]:
    """The arrays under the model's names, and a phrase about how they were mapped."""
    tensors = model.state_dict()
    if any(key in tensors for key in arrays):
        return {key: array for key, array in arrays.items() if key in tensors}, ""

    tops = {key.partition(".")[0] + "." for key in arrays if key.partition(".")[2].startswith(_PARTS)}
    sources = sorted(tops, key=lambda top: (top != "Student.", top)) or [""]
    matched = {}
    phrases = []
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
    model: Any,
    source: ModelSource,
    setting: str,
    image_shape: Sequence[int],
    dictionary: Dictionary,
    options: Options,
    untouched: Collection[str] = (),
) -> Stored:
    """Loads the weights that fit, logs what they cover, and returns them."""
    tensors = model.state_dict()
    stored = read_for(model, source, image_shape, untouched)
    if source.checkpoint:
        require_same_model(model, source, stored.arrays, setting)
    matched = {**stored.arrays, **_for_new_dictionary(stored.arrays, tensors, source, dictionary, options)}
    usable = {key: array for key, array in matched.items() if fits(array, tensors[key])}
    if not usable:
        raise Refusal(
            f"{setting}: none of the {stored.count} tensors in {source.name} fits this model. Use the weights that "
            f"were published for this recipe, or train from scratch by leaving {setting} empty."
        )
    if source.graph:
        assign(model, training_parts.threshold_branch(usable, tensors))
    assign(model, usable)
    share = sum(array.size for array in usable.values()) / sum(int(tensor.size) for tensor in tensors.values())
    logger.info(
        "Loaded %d of the model's %d tensors (%.1f%% of its weights) from %s%s",
        len(usable),
        len(tensors),
        100 * share,
        source.name,
        stored.mapping,
    )
    left = {
        key: tensor for key, tensor in tensors.items() if key not in usable and not key.startswith(tuple(untouched))
    }
    _report_the_rest(left, matched)
    return replace(stored, arrays=usable)


@contextlib.contextmanager
def blaming_another_model(model: Any, checkpoint: Checkpoint) -> Iterator[None]:
    """Refuses another model's checkpoint as such, where a resume would blame the dictionary for it."""
    try:
        yield
    except Refusal:
        source = ModelSource(str(checkpoint.prefix), checkpoint)
        require_same_model(model, source, match_names(model, source.read_weights())[0], "Global.checkpoints")
        raise


def _has_other_classes(key: str, stored: Sequence[int], wanted: Sequence[int]) -> bool:
    """Whether two shapes of a head's tensor differ in the number of classes."""
    layout = characters.layout_of(key)
    return layout is not None and len(stored) == len(wanted) and stored[layout.axis] != wanted[layout.axis]


def _report_the_rest(left: dict[str, Any], matched: Arrays) -> None:
    if any(_has_other_classes(key, matched[key].shape, left[key].shape) for key in left if key in matched):
        logger.warning(
            "The pretrained head was made for a dictionary of another size, so this head starts untrained and "
            "accuracy will sit at 0 until it has learnt the characters. To keep what it knows, give the old "
            "dictionary as Global.pretrained_dict_path.",
            extra=logs.HINDERS_LEARNING,
        )
    groups = sorted({".".join(key.split(".")[:2]) for key in left})
    if groups:
        logger.info("Starting untrained: %s%s", ", ".join(groups[:10]), " and more" * (len(groups) > 10))


def _for_new_dictionary(
    matched: Arrays, tensors: dict[str, Any], source: ModelSource, dictionary: Dictionary, options: Options
) -> Arrays:
    keys = [key for key in matched if characters.layout_of(key)]
    if not (keys and dictionary.path):
        if options.pretrained.pretrained_dict_path:
            raise Refusal(
                "Global.pretrained_dict_path needs Global.character_dict_path and a pretrained CTC, SAR or NRTR head, "
                f"which {source.name} does not have for this model. Remove it."
            )
        return {}
    old = dictionary_of_weights(source, options.pretrained)
    if old is None and options.fine_tuning.fine_tune:
        old = [entry for entry in dictionary.entries if entry not in dictionary.new]
    if old is None or (tuple(old) == dictionary.entries and all(fits(matched[key], tensors[key]) for key in keys)):
        return {}
    wanted = dictionary.classes[1:]
    arrays = {
        key: characters.carry_over(key, matched[key], tensors[key].shape, old, wanted, source.name) for key in keys
    }
    known = {*old, " "} - dictionary.new
    kept = sum(character in known for character in wanted)
    message = "Carried the head over to the new dictionary: %d characters keep their weights, and %d are new"
    logger.info(message, kept, len(wanted) - kept)
    return arrays
