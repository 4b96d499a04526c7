"""Checks the recipe's dictionary on a recogniser that came without one. Its weights fit any dictionary of that size."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from typing import Any, Collection, Iterable, Iterator

import paddle

from ..compat.families import Family
from ..errors import Refusal
from ..runtime.modes import in_mode
from ..runtime.tensors import to_tensors
from ..text.dictionary import Dictionary
from ..text.normal_form import normalize
from .sources import ModelSource

logger = logging.getLogger("ppocr")

LINES_PER_PASS = 8
MOST_LINES = 64
ENOUGH_CHARACTERS = 600
# A model confuses a few pairs, such as O and 0, even with its own dictionary.
FEWEST_SWAPS = 4
LEAST_SWAPPED_SHARE = 0.2


def require_own_dictionary(
    model: Any, post_process: Any, family: Family, data: Any, source: ModelSource, dictionary: Dictionary
) -> None:
    """Refuses a CTC model whose readings of some lines from the loader `data` show that it has another dictionary."""
    if "CTC" not in type(post_process).__name__ or source.dictionary():
        return
    try:
        with in_mode(model, is_training=False), paddle.no_grad():
            lines = list(_read(model, post_process, family, data))
    except Exception:  # the trial batch or the evaluation meets the same failure, and explains it
        logger.debug("The dictionary could not be checked", exc_info=True)
        return
    swaps = swapped_characters(lines, dictionary.new)
    if swaps:
        examples = ", ".join(f"{wanted!r} as {read!r}" for read, wanted in list(swaps.items())[:FEWEST_SWAPS])
        raise Refusal(
            f"{source.name} came without its dictionary, and this config's is not the one that it was trained with: "
            f"it keeps reading {examples}. Give its own as -o Global.pretrained_dict_path=FILE. If the config's is "
            "right after all, give that file."
        )


def swapped_characters(lines: Iterable[tuple[str, str]], new: Collection[str] = ()) -> dict[str, str]:
    """From (label, reading) pairs: the characters that are read where the labels always have another one.

    Empty unless there are too many for a model that only reads badly. `new` are characters that it cannot know.
    """
    labelled: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for pair in lines:
        label, reading = (normalize(text, ignore_spaces=True) for text in pair)
        for wanted, read in zip(label, reading) if len(label) == len(reading) else ():
            is_look_alike = read.isascii() and wanted.isalpha() and "\x7f" < wanted < "\u0590"  # accents, Cyrillic
            if wanted not in new and not is_look_alike:
                labelled[read][read if wanted.lower() == read.lower() else wanted] += 1
    swaps = {}
    swapped = total = 0
    for read, counts in labelled.items():
        wanted, count = counts.most_common(1)[0]
        seen = sum(counts.values())
        total += seen * (seen > 1)
        if wanted != read and count > 1 and count >= 0.8 * seen:
            swaps[read] = wanted
            swapped += count
    return swaps if len(swaps) >= FEWEST_SWAPS and swapped >= LEAST_SWAPPED_SHARE * total else {}


def _read(model: Any, post_process: Any, family: Family, data: Any) -> Iterator[tuple[str, str]]:
    lines = characters = 0
    for index in range(min(len(data.batch_sizes(1)), MOST_LINES)):
        fields = data.peek(index, LINES_PER_PASS)
        results: Any = post_process(family.call(model, to_tensors(fields)), fields[1]) if fields else ([], [])
        for reading, label in zip(*(next(iter(results.values())) if isinstance(results, dict) else results)):
            yield label[0], reading[0]
            lines += 1
            characters += len(label[0])
        if lines >= MOST_LINES or characters >= ENOUGH_CHARACTERS:
            return
