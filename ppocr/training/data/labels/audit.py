"""Checks a section's labels against its label encoder and its model, and keeps the usable ones."""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import Any, Callable, Iterable, Iterator, Mapping

import numpy as np

from ...causes import Cause
from ...config.advice import as_overrides
from ...errors import Refusal
from ..section import Section
from .encoders import accepts
from .findings import Note, Unusable
from .label_set import LabelSet
from .text_labels import TextLabels

MOST_CLASSES = 12  # that a remedy offers to add


class Audit:
    """`labels` has the samples that the encoder takes, with their labels as it is to get them, and all findings."""

    def __init__(self, section: Section, labels: LabelSet, transforms: Mapping[str, Any]) -> None:
        """`transforms` are the section's, by name. Its label encoder has the last word: a user may have edited it."""
        findings = {name: getattr(labels, name).copy() for name in ("left_out", "altered", "doubtful")}
        self.labels = dataclasses.replace(labels, **findings)  # another section may have the same files
        encoder = transforms.get(section.text_encoder or "")
        self.text = TextLabels.measure(section, encoder) if encoder else None
        self.classes: Counter[str] = Counter()  # of a classifier's usable labels
        self.time_steps: int | None = None  # that the model has, on its widest input
        self._section = section
        self._class_encoder = transforms.get("ClsLabelEncode")
        self._unknown_classes: set[str] = set()
        for delimiter, question in labels.unless_text.items():
            if self.text and delimiter not in self.text.characters:
                raise Refusal(question)
        if self.text or self._class_encoder:
            self._edit(self._changes(self.text.check if self.text else self._check_class))
        self.characters = self.text.character_counts() if self.text else Counter()
        remedies = {
            Cause.OVER_MAX_LENGTH: self._length_remedy,
            Cause.NO_KNOWN_CHARACTER: self._dictionary_remedy,
            Cause.UNKNOWN_CLASS: self._class_remedy,
        }
        self.labels.left_out.advise(remedies)

    @property
    def usable(self) -> int:
        return self.labels.count - self.labels.left_out.total

    @property
    def unknown_characters(self) -> Counter[str]:
        known = self.text.characters if self.text else frozenset()
        return Counter({character: count for character, count in self.characters.items() if character not in known})

    def fit_time_steps(self, steps: int, remedy: Callable[[int], str]) -> None:
        """Leaves out the labels that CTC cannot align. `remedy` is given the most steps that one of them needs."""
        self.time_steps = steps
        table = self.labels.table
        needed = np.asarray(self.text.needed_steps if self.text else [])
        too_long = np.flatnonzero(needed > steps).tolist()
        for row in too_long:
            detail = f"{table[row][1]!r} needs {needed[row]} steps, the model has {steps}"
            self.labels.left_out.add(Cause.OVER_TIME_STEPS, table.source(row), detail)
        self.labels.left_out.advise({Cause.OVER_TIME_STEPS: lambda: remedy(int(needed.max()))})
        self._edit((row, None) for row in too_long)

    def _edit(self, changes: Iterable[tuple[int, str | None]]) -> None:
        self.labels = dataclasses.replace(self.labels, table=self.labels.table.edited(changes))

    def _changes(self, check: Callable[[str, Note], str]) -> Iterator[tuple[int, str | None]]:
        """The rows whose label changes, or is unusable."""
        table = self.labels.table
        for place, rows in self.labels.parts:
            if self.text:
                self.text.start_file(table.labels(rows), place)
            for first, labels in table.stretches(rows):
                if self.text and self.text.take_if_flawless(labels):
                    continue
                for row, label in enumerate(labels, first):
                    checked = self._checked(row, label, check)
                    if checked != label:
                        yield row, checked

    def _checked(self, row: int, label: str, check: Callable[[str, Note], str]) -> str | None:
        notes: list[tuple[Cause, str]] = []  # which count only if the label is usable
        try:
            checked = check(label, lambda cause, detail: notes.append((cause, detail)))
        except Unusable as problem:
            self.labels.left_out.add(problem.cause, self.labels.table.source(row), problem.detail)
            return None
        if notes:
            self.labels.note(self.labels.table.source(row), notes)
        return checked

    def _check_class(self, label: str, note: Note) -> str:
        for spelling in (label, label.strip()):
            if accepts(self._class_encoder, spelling):
                if spelling != label:
                    note(Cause.TRIMMED, repr(label))
                self.classes[spelling] += 1
                return spelling
        classes = self._section.arguments("ClsLabelEncode").get("label_list")
        if len(self._unknown_classes) <= MOST_CLASSES:
            self._unknown_classes.add(label.strip())
        raise Unusable(Cause.UNKNOWN_CLASS, f"{label!r} is not one of {classes}")

    def _class_remedy(self) -> str:
        if len(self._unknown_classes) > MOST_CLASSES:
            return "There are so many different labels that this may be a recognition label file."
        listed = map(str, self._section.arguments("ClsLabelEncode").get("label_list") or ())
        classes = list(dict.fromkeys([*listed, *sorted(self._unknown_classes)]))
        settings = as_overrides({"Global.label_list": classes, "Architecture.Head.class_dim": len(classes)})
        return f"List every class in Global.label_list, in quotes: {settings} does."

    def _length_remedy(self) -> str:
        assert self.text
        extra = self.text.max_text_length - self.text.longest
        tokens = f", as {extra} of its {self.text.max_text_length} places go to the head's own tokens" if extra else ""
        return (
            f"The limit is {self.text.longest} characters{tokens}. "
            f"-o Global.max_text_length={self.text.longest_seen + extra} would fit them all."
        )

    def _dictionary_remedy(self) -> str:
        return (
            f"The dictionary is {self._section.config['Global'].get('character_dict_path') or 'digits and a to z'}; "
            "-o Global.character_dict_path=auto builds one from the training labels." + self.encoding_remedy()
        )

    def encoding_remedy(self) -> str:
        """A sentence to append. A wrong encoding, of the labels or of the dictionary, spares ASCII."""
        if "".join(self.unknown_characters).isascii():
            return ""
        return (
            f" If a file was read in the wrong encoding, name the right one in {self._section.key('encoding')} for the "
            "labels, or in Global.character_dict_encoding for the dictionary."
        )
