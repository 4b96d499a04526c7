"""Opens `LMDBDataSet`'s databases.

A record's image has a location like any other, `<folder>/data.mdb#<number>`, so all that takes a path takes these too.
"""

from __future__ import annotations

import functools
import os
from typing import Any

from ...errors import Refusal
from ..section import DATABASE_FILE

MARK = f"{DATABASE_FILE}#"


def is_record(location: object) -> bool:
    return isinstance(location, str) and MARK in location and location.rpartition(MARK)[2].isdecimal()


def read_image(location: str) -> bytes | None:
    folder, _, number = location.rpartition(MARK)
    return get(opened(folder), b"image-%09d" % int(number))


def has_image(location: str) -> bool:
    folder, _, number = location.rpartition(MARK)
    with opened(folder).begin() as transaction:  # a cursor leaves the image's pages unread
        return transaction.cursor().set_key(b"image-%09d" % int(number))


def get(database: Any, key: bytes) -> bytes | None:
    with database.begin() as transaction:
        return transaction.get(key)


@functools.lru_cache(maxsize=None)
def opened(folder: str) -> Any:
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
