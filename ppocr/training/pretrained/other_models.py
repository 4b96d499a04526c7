"""Tells another model's weights from weights that rightly cover only a part of this one."""

from __future__ import annotations

import logging
from typing import Any

from ..checkpoint.assigning import fits
from ..compat.families import members
from ..compat.paddle_files import Arrays
from ..errors import Refusal
from ..runtime import logs
from .recipes import recipe_for
from .sources import ModelSource

logger = logging.getLogger("ppocr")

MOST = 0.5
NEARLY_ALL = 0.9


def require_same_model(model: Any, source: ModelSource, matched: Arrays, setting: str) -> None:
    """Refuses another model's weights. `matched` has the source's arrays under the model's names.

    A new neck or head on the same backbone is usual, and so is a file that holds one part of the model alone.
    """
    tensors = model.state_dict()
    fitting = {key: array for key, array in matched.items() if key in tensors and fits(array, tensors[key])}
    share = max(_share_of(f"{prefix}backbone.", fitting, tensors) for prefix in members(model))
    if share >= NEARLY_ALL:
        return
    stored = source.read_weights()
    if _size(fitting) > MOST * _size(stored):
        return
    if share >= MOST:
        message = "%s: %s fits only %.0f%% of this model's backbone, so it was made for another variant of it."
        logger.warning(message, setting, source.name, 100 * share, extra=logs.HINDERS_LEARNING)
        return
    recipe = recipe_for(source) if any("backbone." in key for key in stored) else None
    advice = (
        f"They fit the recipe {recipe}: train with that" if recipe else "Use the recipe that they were trained with"
    )
    raise Refusal(
        f"{setting}: {source.name} holds another model's weights, which fit {share:.0%} of this recipe's backbone. "
        f"{advice}, give this recipe's own weights, or train from scratch by leaving {setting} empty."
    )


def _share_of(prefix: str, fitting: Arrays, tensors: dict[str, Any]) -> float:
    sizes = {key: int(tensor.size) for key, tensor in tensors.items() if key.startswith(prefix)}
    return sum(size for key, size in sizes.items() if key in fitting) / max(sum(sizes.values()), 1)


def _size(arrays: Arrays) -> int:
    return sum(array.size for array in arrays.values())
