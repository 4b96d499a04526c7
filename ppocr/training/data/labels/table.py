"""Samples packed so that workers share them.

A list of Python objects would be copied into each forked worker as soon as it was read, by its reference counts.
"""

from __future__ import annotations

import bisect
import hashlib
import itertools
import multiprocessing
from array import array
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

SEPARATOR = "\0"  # no path holds one
ROWS_AT_ONCE = 256


def source_of(file: str, line: int) -> str:
    """A sample's place, for messages. A file that labels one image has no line."""
    return f"{file}:{line}" if line else file


class Spans(NamedTuple):
    """Named runs of rows, one after another."""

    names: list[str]
    ends: list[int]

    @property
    def ranges(self) -> list[range]:
        return [range(start, end) for start, end in zip([0, *self.ends], self.ends)]

    def items(self) -> list[tuple[str, range]]:
        return list(zip(self.names, self.ranges))

    def end(self, name: str, row: int) -> None:
        self.names.append(name)
        self.ends.append(row)


class Origins(NamedTuple):
    """Where a table's rows come from."""

    files: Spans
    parts: Spans  # what was labelled together: a file of many images, or a folder's files of one image each
    listed: Spans  # the entries of label_file_list


class SampleTable:
    def __init__(self, origins: Origins, *buffers: Any) -> None:
        self.origins = origins
        self._hold(*buffers)

    def _hold(self, text: Any, offsets: Any, lines: Any) -> None:
        """Buffers of the samples' bytes, of where each sample starts, and of its line's number."""
        self._buffers = (text, offsets, lines)
        self._text = np.frombuffer(text, np.uint8)
        self._offsets = np.frombuffer(offsets, np.int64)
        self.lines = np.frombuffer(lines, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return SampleTable, (self.origins, *self._buffers)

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
    def files(self) -> list[str]:
        return self.origins.listed.names

    @property
    def file_ranges(self) -> list[range]:
        """The rows of each entry of `label_file_list`."""
        return self.origins.listed.ranges

    def stretches(self, rows: range) -> Iterator[tuple[int, list[str]]]:
        """The labels of these rows, many at a time, each list with its first row."""
        for first in rows[::ROWS_AT_ONCE]:
            offsets = self._offsets[first : min(first + ROWS_AT_ONCE, rows.stop) + 1]
            text = self._text[offsets[0] : offsets[-1]].tobytes()
            ends = (offsets - offsets[0]).tolist()
            yield first, [text[text.index(0, start) + 1 : end].decode() for start, end in zip(ends, ends[1:])]

    def labels(self, rows: range | None = None) -> Iterator[str]:
        return (label for _, labels in self.stretches(range(len(self)) if rows is None else rows) for label in labels)

    def source(self, row: int) -> str:
        files = self.origins.files
        return source_of(files.names[bisect.bisect_right(files.ends, row)], self.lines[row])

    def digest(self) -> str:
        content = hashlib.sha256(self._text.data)
        content.update(self._offsets.data)
        return content.hexdigest()

    def edited(self, changes: Iterable[tuple[int, str | None]]) -> SampleTable:
        """A table with other labels in some rows, given in order. None leaves a row out. With no change, no copy."""
        text = bytearray()
        lengths = np.diff(self._offsets)
        copied = 0
        for row, label in changes:
            entry = b"" if label is None else f"{self[row][0]}{SEPARATOR}{label}".encode()
            text += self._text[self._offsets[copied] : self._offsets[row]].data
            text += entry
            lengths[row] = len(entry)
            copied = row + 1
        if not copied:
            return self
        text += self._text[self._offsets[copied] :].data
        kept = np.flatnonzero(lengths)
        origins = Origins(*(Spans(spans.names, kept.searchsorted(spans.ends).tolist()) for spans in self.origins))
        return SampleTable(origins, text, np.append(0, lengths[kept]).cumsum(dtype=np.int64), self.lines[kept])


class TableBuilder:
    def __init__(self) -> None:
        self.origins = Origins(Spans([], []), Spans([], []), Spans([], []))
        self._text = bytearray()
        self._offsets = array("q", [0])
        self._lines = array("q")

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, line: int, name: str, label: str) -> None:
        self._text += f"{name}{SEPARATOR}{label}".encode()
        self._offsets.append(len(self._text))
        self._lines.append(line)

    def extend(self, lines: Sequence[int], names: Sequence[str], labels: Sequence[str]) -> None:
        entries = list(map(str.encode, map(SEPARATOR.join, zip(names, labels))))
        self._offsets.extend(itertools.accumulate(map(len, entries), initial=self._offsets.pop()))
        self._text += b"".join(entries)
        self._lines.extend(lines)

    def finish(self) -> SampleTable:
        return SampleTable(self.origins, self._text, self._offsets, self._lines)
