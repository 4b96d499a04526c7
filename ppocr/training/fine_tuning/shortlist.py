"""The classes that the loss is computed over. With all 18,000, the output layer would cost more than the rest."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Callable, Sequence

import numpy as np

from ..text.dictionary import Dictionary

ONE_CASE = 0.99  # labels with this share of their letters in one case follow a convention
LEAST_RECASED = 0.1  # of the labels' characters; a few capitals among another script are no convention
OTHER_CASE_SEEN = 0.1  # if the starting model sees the other case in this share of the letters


@dataclass(frozen=True)
class Shortlist:
    fixed: list[int]  # their outputs stay as they are; the blank is first
    trained: list[int]
    others: np.ndarray  # all the rest
    recased: dict[int, int]  # to the class that the labels write for it, if they are all in one case

    @classmethod
    def of(cls, dictionary: Dictionary, counts: Counter[str], read: Sequence[int], trains_ascii: bool) -> Shortlist:
        """`counts` has the labels' characters, and `read` the starting model's classes for some of their images.

        General text is made of the blank and ASCII, so their outputs train only where there is no neck to train, or
        where they must change case, which would otherwise bend the neck for all text.
        """
        classes = dictionary.classes
        index_of = {name: index for index, name in enumerate(classes)}
        labelled = {0, *(index_of[name] for name in counts if name in index_of)}
        general = {index for name, index in index_of.items() if name.isascii() and name not in dictionary.new}
        listed = {*labelled, *read, *general}
        recased = {}
        for change in (str.upper, str.lower):
            is_unchanged = _share_changed(counts, change) <= 1 - ONE_CASE
            if is_unchanged and _share_changed(Counter(classes[index] for index in read), change) >= OTHER_CASE_SEEN:
                targets = {index: index_of.get(change(classes[index]), index) for index in sorted(listed)}
                recased = {index: target for index, target in targets.items() if index != target and target in labelled}
        if sum(counts[classes[target]] for target in set(recased.values())) < LEAST_RECASED * sum(counts.values()):
            recased = {}
        trained = (labelled - ({0} if trains_ascii else general)).union(recased, recased.values())
        others = np.array(sorted(set(range(len(classes))) - listed), int)
        return cls(sorted(listed - trained), sorted(trained), others, recased)

    def places_of(self, classes: np.ndarray) -> np.ndarray:
        """Where these classes are among the fixed ones followed by the trained."""
        listed = np.array(self.fixed + self.trained)
        order = np.argsort(listed)
        return order[np.searchsorted(listed, classes, sorter=order)].astype("int32")


def _share_changed(counts: Counter[str], change: Callable[[str], str]) -> float:
    cased = {name: count for name, count in counts.items() if name.upper() != name.lower()}
    return sum(count for name, count in cased.items() if change(name) != name) / sum(cased.values()) if cased else 1
