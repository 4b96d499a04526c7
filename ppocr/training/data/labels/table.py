"""The usable samples of a section, packed so that workers share them.

A list of Python objects would be copied into each forked worker as soon as it was read, by its reference counts.
"""

from __future__ import annotations

import bisect
import hashlib
import itertools
import multiprocessing
from array import array
from typing import Any, Iterator, Sequence

import numpy as np

SEPARATOR = "\0"  # no path holds one
MAX_SEARCHED_ROWS = 200_000


class SampleTable:
    def __init__(self, files: list[str], file_ends: list[int], columns: dict[str, np.ndarray]) -> None:
        self.files = files
        self.file_ends = file_ends
        self._columns = columns
        self._shared: dict[str, tuple[Any, str, int]] = {}

    def __len__(self) -> int:
        return len(self._columns["lines"])

    def __getitem__(self, row: int) -> tuple[str, str]:
        """The image's name, or a JSON list of names, and the label."""
        start, end = self._columns["offsets"][row : row + 2].tolist()
        name, _, label = self._columns["text"][start:end].tobytes().decode("utf-8").partition(SEPARATOR)
        return name, label

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return map(self.__getitem__, range(len(self)))

    @property
    def lines(self) -> np.ndarray:
        return self._columns["lines"]

    @property
    def file_ranges(self) -> list[range]:
        return [range(start, end) for start, end in zip([0, *self.file_ends], self.file_ends)]

    def source(self, row: int) -> str:
        return f"{self.files[bisect.bisect_right(self.file_ends, row)]}:{self.lines[row]}"

    def digest(self) -> str:
        content = hashlib.sha256(self._columns["text"].data)
        content.update(self._columns["offsets"].data)
        return content.hexdigest()

    def rows_like(self, samples: list[tuple[str, str]], limit: int = 8) -> list[list[int]]:
        """For each sample, some rows with its file name and some with its label. Searches the first rows only."""
        by_name: dict[bytes, list[int]] = {name.rpartition("/")[2].encode(): [] for name, _ in samples}
        by_label: dict[bytes, list[int]] = {label.encode(): [] for _, label in samples}
        offsets = self._columns["offsets"][: MAX_SEARCHED_ROWS + 1].tolist()
        text = self._columns["text"][: offsets[-1]].tobytes()
        for row, (start, end) in enumerate(zip(offsets, offsets[1:])):
            name, _, label = text[start:end].partition(b"\0")
            name = name.rpartition(b"/")[2]
            if name in by_name:
                by_name[name].append(row)
            if label in by_label:
                by_label[label].append(row)
        return [
            by_name[name.rpartition("/")[2].encode()][:limit] + by_label[label.encode()][:limit]
            for name, label in samples
        ]

    def only(self, kept: np.ndarray) -> SampleTable:
        lengths = np.diff(self._columns["offsets"])
        columns = {
            "text": self._columns["text"][np.repeat(kept, lengths)],
            "offsets": np.concatenate([[0], np.cumsum(lengths[kept])]).astype(np.int64),
            "lines": self.lines[kept],
        }
        return SampleTable(self.files, [int(kept[:end].sum()) for end in self.file_ends], columns)

    def share(self) -> None:
        """Moves the columns to memory that a spawned worker, which inherits nothing, can map."""
        for name, column in self._columns.items():
            if name not in self._shared:
                self._shared[name] = multiprocessing.RawArray("B", column.nbytes), column.dtype.str, len(column)
                self._columns[name] = np.frombuffer(*self._shared[name])
                self._columns[name][:] = column

    def __getstate__(self) -> tuple[Any, ...]:
        return self.files, self.file_ends, self._shared, {} if self._shared else self._columns

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.files, self.file_ends, self._shared, columns = state
        self._columns = columns or {name: np.frombuffer(*shared) for name, shared in self._shared.items()}


class TableBuilder:
    def __init__(self) -> None:
        self._files: list[str] = []
        self._file_ends: list[int] = []
        self._text = bytearray()
        self._offsets = array("q", [0])
        self._lines = array("q")

    def add(self, line: int, name: str, label: str) -> None:
        self._text += f"{name}{SEPARATOR}{label}".encode()
        self._offsets.append(len(self._text))
        self._lines.append(line)

    def extend(self, lines: Sequence[int], names: Sequence[str], labels: Sequence[str]) -> None:
        entries = list(map(str.encode, map(SEPARATOR.join, zip(names, labels))))
        self._offsets.extend(itertools.accumulate(map(len, entries), initial=self._offsets.pop()))
        self._text += b"".join(entries)
        self._lines.extend(lines)

    def end_file(self, name: str) -> None:
        self._files.append(name)
        self._file_ends.append(len(self._lines))

    def finish(self) -> SampleTable:
        columns: dict[str, np.ndarray] = {
            "text": np.frombuffer(self._text, np.uint8),
            "offsets": np.frombuffer(self._offsets, np.int64),
            "lines": np.frombuffer(self._lines, np.int64),
        }
        return SampleTable(self._files, self._file_ends, columns)
