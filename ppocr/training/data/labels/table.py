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
    def __init__(self, files: list[str], file_ends: list[int], *buffers: Any) -> None:
        self.files, self.file_ends = files, file_ends
        self._hold(*buffers)

    def _hold(self, text: Any, offsets: Any, lines: Any) -> None:
        """Buffers of the samples' bytes, of where each sample starts, and of its line's number."""
        self._buffers, self._text = (text, offsets, lines), np.frombuffer(text, np.uint8)
        self._offsets, self.lines = np.frombuffer(offsets, np.int64), np.frombuffer(lines, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return SampleTable, (self.files, self.file_ends, *self._buffers)

    def share(self) -> None:
        """Moves the columns to memory that a spawned worker, which inherits nothing, can map."""
        columns: list[np.ndarray] = [self._text, self._offsets, self.lines]
        self._hold(*(multiprocessing.RawArray("B", column.nbytes) for column in columns))
        self._text[:], self._offsets[:], self.lines[:] = columns

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, row: int) -> tuple[str, str]:
        """The image's name, or a JSON list of names, and the label."""
        start, end = self._offsets[row : row + 2].tolist()
        name, _, label = self._text[start:end].tobytes().decode("utf-8").partition(SEPARATOR)
        return name, label

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return map(self.__getitem__, range(len(self)))

    @property
    def file_ranges(self) -> list[range]:
        return [range(start, end) for start, end in zip([0, *self.file_ends], self.file_ends)]

    def source(self, row: int) -> str:
        return f"{self.files[bisect.bisect_right(self.file_ends, row)]}:{self.lines[row]}"

    def digest(self) -> str:
        content = hashlib.sha256(self._text.data)
        content.update(self._offsets.data)
        return content.hexdigest()

    def rows_like(self, samples: list[tuple[str, str]], limit: int = 8) -> list[list[int]]:
        """For each sample, some rows with its file name and some with its label. Searches the first rows only."""
        by_name: dict[bytes, list[int]] = {name.rpartition("/")[2].encode(): [] for name, _ in samples}
        by_label: dict[bytes, list[int]] = {label.encode(): [] for _, label in samples}
        offsets = self._offsets[: MAX_SEARCHED_ROWS + 1].tolist()
        text = self._text[: offsets[-1]].tobytes()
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
        lengths, file_ends = np.diff(self._offsets), [int(kept[:end].sum()) for end in self.file_ends]
        offsets = np.concatenate([[0], np.cumsum(lengths[kept])]).astype(np.int64)
        return SampleTable(self.files, file_ends, self._text[np.repeat(kept, lengths)], offsets, self.lines[kept])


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
        return SampleTable(self._files, self._file_ends, self._text, self._offsets, self._lines)
