"""What decides how labels are read."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

from ...config.advice import as_overrides
from ..section import Section

# The keys of a `dataset` that say how its files are read.
FILE_KEYS = ("encoding", "delimiter", "quoting", "extra_columns", "text_field")


class LabelKind(enum.Enum):
    TEXTS = "a text, or a class, for each crop"
    BOXES = "a list of boxes for each photo"
    OTHER = "for another label encoder, which gets them as they are written"


@dataclass(frozen=True)
class LabelSettings:
    kind: LabelKind | None = None  # None takes the kind that the files have
    data_dir: str | None = None  # where a label file's paths start. None looks for the images from the file
    mode: str = "Train"  # the section whose keys a message names
    encoding: str | None = None
    delimiter: str | None = None
    quoting: bool | None = None
    extra_columns: bool | None = None
    text_field: str | None = None
    has_size_columns: bool = False  # `ds_width`
    has_databases: bool = False
    ignores_orientation: bool = False
    needs_box_texts: bool = True  # a detector does not, so it is never asked which field holds them

    @classmethod
    def of(cls, section: Section) -> LabelSettings:
        kind = LabelKind.BOXES if section.has_boxes else LabelKind.OTHER
        return cls(
            kind=LabelKind.TEXTS if section.text_encoder or section.has_classes else kind,
            data_dir=section.data_dir,
            mode=section.mode,
            has_size_columns=bool(section.dataset.get("ds_width")),
            has_databases=section.has_databases,
            ignores_orientation=section.ignores_orientation,
            needs_box_texts=not section.has_boxes,
            **{name: section.dataset.get(name) for name in FILE_KEYS},
        )

    def key(self, name: str) -> str:
        return f"{self.mode}.dataset.{name}"

    def override(self, name: str, value: Any) -> str:
        """The `-o` that sets one of the dataset's keys."""
        return as_overrides({self.key(name): value})
