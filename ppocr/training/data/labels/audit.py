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
from .findings import DOUBTFUL, Audit, Note, Unusable
from .label_set import LabelSet
from .text_labels import TextLabels

MOST_CLASSES = 12  # that a remedy offers to add


class Auditor:
    """`transforms` are the section's, by name. Their label encoder has the last word: a user may have edited it."""

    def __init__(self, section: Section, transforms: Mapping[str, Any], labels: LabelSet) -> None:
        self.audit = Audit(
            section.mode,
            lines=labels.count,
            unusable=labels.left_out.copy(),
            altered=labels.altered.copy(),
            doubtful=labels.doubtful.copy(),
            formats=labels.formats,
            has_boxes=labels.has_boxes,
            boxes=labels.box_counts,
        )
        encoder = transforms.get(section.text_encoder or "")
        self.text = TextLabels.measure(section, encoder) if encoder else None
        self._section = section
        self._labels = labels
        self._class_encoder = transforms.get("ClsLabelEncode")
        self._unknown_classes: set[str] = set()

    def usable(self) -> LabelSet:
        """The samples that the encoder takes, with their labels as it is to get them."""
        for delimiter, question in self._labels.unless_text.items():
            if self.text and delimiter not in self.text.characters:
                raise Refusal(question)
        table = self._labels.table
        if self.text or self._class_encoder:
            table = table.edited(self._changes(self.text.check if self.text else self._check_class))
        if self.text:
            self._summarise_text(self.text)
        self._add_remedies()
        return dataclasses.replace(self._labels, table=table)

    def fit_time_steps(self, usable: LabelSet, steps: int, remedy: Callable[[int], str]) -> LabelSet:
        """Leaves out the labels that CTC cannot align. `remedy` is given the most steps that one of them needs."""
        self.audit.time_steps = steps
        table = usable.table
        needed = np.asarray(self.text.needed_steps if self.text else [])
        too_long = np.flatnonzero(needed > steps).tolist()
        if not too_long:
            return usable
        for row in too_long:
            detail = f"{table[row][1]!r} needs {needed[row]} steps, the model has {steps}"
            self.audit.unusable.add(Cause.OVER_TIME_STEPS, table.source(row), detail)
        self.audit.unusable[Cause.OVER_TIME_STEPS].remedy = remedy(int(needed.max()))
        return dataclasses.replace(usable, table=table.edited((row, None) for row in too_long))

    def _changes(self, check: Callable[[str, Note], str]) -> Iterator[tuple[int, str | None]]:
        """The rows whose label changes, or is unusable."""
        table = self._labels.table
        for place, rows in self._labels.parts:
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
            self.audit.unusable.add(problem.cause, self._labels.table.source(row), problem.detail)
            return None
        for cause, detail in notes:
            findings = self.audit.doubtful if cause in DOUBTFUL else self.audit.altered
            findings.add(cause, self._labels.table.source(row), detail)
        return checked

    def _check_class(self, label: str, note: Note) -> str:
        for spelling in (label, label.strip()):
            if accepts(self._class_encoder, spelling):
                if spelling != label:
                    note(Cause.TRIMMED, repr(label))
                self.audit.classes[spelling] += 1
                return spelling
        classes = self._section.arguments("ClsLabelEncode").get("label_list")
        if len(self._unknown_classes) <= MOST_CLASSES:
            self._unknown_classes.add(label.strip())
        raise Unusable(Cause.UNKNOWN_CLASS, f"{label!r} is not one of {classes}")

    def _summarise_text(self, text: TextLabels) -> None:
        audit = self.audit
        audit.characters = text.character_counts()
        audit.unknown_characters = Counter({c: n for c, n in audit.characters.items() if c not in text.characters})
        counts = np.bincount(np.asarray(text.needed_steps, np.int64))
        audit.needed_steps = Counter({int(steps): int(counts[steps]) for steps in np.flatnonzero(counts)})
        audit.longest_label = text.longest

    def _add_remedies(self) -> None:
        remedies: dict[Cause, Callable[[], str]] = {
            Cause.OVER_MAX_LENGTH: self._length_remedy,
            Cause.NO_KNOWN_CHARACTER: self._dictionary_remedy,
            Cause.UNKNOWN_CLASS: self._class_remedy,
            Cause.DAMAGED_TEXT: lambda: "They were once read in the wrong encoding. Type them again.",
            Cause.LOWERCASED: lambda: (
                "The label encoder knows no capitals. -o Global.character_dict_path=auto can keep them."
            ),
        }
        for cause, finding in (*self.audit.unusable.items(), *self.audit.altered.items()):
            if cause in remedies:
                finding.remedy = remedies[cause]()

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
            "-o Global.character_dict_path=auto builds one from the training labels."
            + encoding_remedy(self._section, self.audit.unknown_characters)
        )


def encoding_remedy(section: Section, unknown_characters: Iterable[str]) -> str:
    """A sentence to append. A wrong encoding, of the labels or of the dictionary, spares ASCII."""
    if "".join(unknown_characters).isascii():
        return ""
    return (
        f" If a file was read in the wrong encoding, name the right one in {section.key('encoding')} for the labels, "
        "or in Global.character_dict_encoding for the dictionary."
    )
