"""Reads `LMDBDataSet`'s databases as if each were a label file.

A record's image has a location like any other, `<folder>/data.mdb#<number>`, so all that takes a path takes these too.
"""

from __future__ import annotations

import functools
import os
from typing import Any, Iterator

from ...errors import Refusal
from ..section import DATABASE_FILE, Section

MARK = f"{DATABASE_FILE}#"
_FORMAT = "It needs the keys num-samples, and image-000000001 and label-000000001 onwards."


def is_record(location: object) -> bool:
    return isinstance(location, str) and MARK in location and location.rpartition(MARK)[2].isdecimal()


def read_image(location: str) -> bytes | None:
    folder, _, number = location.rpartition(MARK)
    return _get(_opened(folder), b"image-%09d" % int(number))


def has_image(location: str) -> bool:
    folder, _, number = location.rpartition(MARK)
    with _opened(folder).begin() as transaction:  # a cursor leaves the image's pages unread
        return transaction.cursor().set_key(b"image-%09d" % int(number))


def _get(database: Any, key: bytes) -> bytes | None:
    with database.begin() as transaction:
        return transaction.get(key)


@functools.lru_cache(maxsize=None)
def _opened(folder: str) -> Any:
    return _opened_once(os.path.realpath(folder))


@functools.lru_cache(maxsize=None)
def _opened_once(folder: str) -> Any:
    """LMDB will not open a database twice in one process. With no lock, forked workers can share it."""
    import lmdb

    try:
        database = lmdb.open(folder, readonly=True, lock=False, readahead=False, meminit=False)
    except lmdb.Error as error:
        raise Refusal(f"{folder} cannot be opened as an LMDB database ({error}). Copy or make it again.") from error
    # The file is mapped, so reading past its end would kill the process.
    needed = (database.info()["last_pgno"] + 1) * database.stat()["psize"]
    size = os.path.getsize(os.path.join(folder, DATABASE_FILE))
    if size < needed:
        database.close()
        raise Refusal(f"{folder}: {DATABASE_FILE} is cut short, at {size:,} of {needed:,} bytes. Copy it again.")
    return database


class Database:
    """Has what the checks ask of a `LabelFile`. A line's number is its record's."""

    def __init__(self, path: str, section: Section) -> None:
        self.path = path
        self.extra_columns: dict[int, str] = {}
        self._database = _opened(path)
        self._encoding = str(section.dataset.get("encoding") or "utf-8")
        inside = os.path.relpath(path, section.data_dir).replace(os.sep, "/")
        self._prefix = MARK if inside == "." else f"{inside}/{MARK}"
        count = (_get(self._database, b"num-samples") or b"").strip()
        if not count.isdigit() or int(count) > self._database.stat()["entries"]:
            raise Refusal(
                f"The database {path} has {f'num-samples {count[:20]!r}' if count else 'no num-samples'}. {_FORMAT}"
            )
        self._count = int(count)

    @property
    def peculiarities(self) -> list[str]:
        unused = [number for number in (0, self._count + 1) if _get(self._database, b"label-%09d" % number)]
        return [f"a record {number}, which is not used: num-samples gives 1 to {self._count}" for number in unused]

    def rows(self) -> Iterator[tuple[int, str, str | None]]:
        with self._database.begin() as transaction:
            for number in range(1, self._count + 1):
                stored = transaction.get(b"label-%09d" % number)
                label = None if stored is None else stored.decode(self._encoding, "surrogateescape")
                # As from a label file: without the line's ending, and with \r for a break inside it.
                yield number, f"{self._prefix}{number}", label and label.rstrip("\r\n").replace("\n", "\r")

    def aspect_ratios(self) -> Iterator[tuple[int, float]]:
        return iter(())
