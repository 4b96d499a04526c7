"""The labels as every command gets them, whatever format they were in."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Collection, Iterable, Iterator, NamedTuple, Sequence

from ...causes import Cause
from ...text.normal_form import normalize
from .boxes import Box, boxes_in
from .findings import DOUBTFUL, Findings
from .image_paths import locate_all
from .settings import LabelKind
from .table import SampleTable, TableBuilder


class LabelledImage(NamedTuple):
    source: str  # the user's file, and the line
    image: str  # a path, an address or a database's record; of several for one label, the first
    text: str | None  # of a crop, in normal form
    boxes: list[Box]  # of a photo


@dataclass(frozen=True, eq=False)
class LabelSet:
    """Every sample whose image exists and whose label could be read; and what was left out, and why."""

    table: SampleTable = field(default_factory=lambda: TableBuilder().finish())  # texts as written; boxes as JSON
    kind: LabelKind = LabelKind.OTHER
    data_dir: str = ""  # where the table's names start
    count: int = 0  # of the samples in the files, usable or not
    left_out: Findings = field(default_factory=Findings)
    altered: Findings = field(default_factory=Findings)
    doubtful: Findings = field(default_factory=Findings)  # used as they are; and what a folder holds besides
    formats: dict[str, list[str]] = field(default_factory=dict)  # what was recognised in each unusual file or folder
    box_counts: Counter[bool] = field(default_factory=Counter)  # by whether they are ignored
    aspect_ratios: dict[str, Sequence[float]] = field(default_factory=dict)  # for ds_width, by file and line
    # A refusal for each delimiter that was read as text, in case the dictionary shows that it is none.
    unless_text: dict[str, str] = field(default_factory=dict)
    rejected: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # the first of `left_out`

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, row: int) -> LabelledImage:
        row = range(len(self))[row]
        name, label = self.table[row]
        source = self.table.source(row)
        image = locate_all(self.data_dir, name)[0]
        if self.has_boxes:
            return LabelledImage(source, image, None, boxes_in(label, source))
        return LabelledImage(source, image, normalize(label), [])

    def __iter__(self) -> Iterator[LabelledImage]:
        return map(self.__getitem__, range(len(self)))

    @property
    def has_boxes(self) -> bool:
        return self.kind is LabelKind.BOXES

    @property
    def parts(self) -> list[tuple[str, range]]:
        """The name and the rows of each file of many images, and of each folder of files for one image."""
        return self.table.origins.parts.items()

    def epoch_size(self, ratios: Sequence[float]) -> int:
        return round(sum(len(rows) * ratio for rows, ratio in zip(self.table.file_ranges, ratios)))

    def originals(self, sources: Collection[str]) -> dict[str, tuple[str | None, str | None]]:
        """The image and the label at these places in the user's files, whether or not the sample was left out."""
        rows = (row for row in range(len(self)) if self.table.source(row) in sources)
        usable = {self[row].source: (self[row].image, self.table[row][1]) for row in rows}
        return {**{source: found for source, found in self.rejected.items() if source in sources}, **usable}

    def note(self, source: str, notes: Iterable[tuple[Cause, str]]) -> None:
        """Records what was changed in a usable sample, or is doubtful about it."""
        for cause, detail in notes:
            (self.doubtful if cause in DOUBTFUL else self.altered).add(cause, source, detail)
