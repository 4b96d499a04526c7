"""`LMDBDataSet`'s databases. A line's number is its record's. The dataset's name chooses this format."""

from __future__ import annotations

import os
from typing import Iterator

from ....causes import Cause
from ....errors import Refusal
from ..databases import MARK, get, opened
from ..findings import Unusable
from .adapter import Entry, Format, LabelFile


def read(file: LabelFile) -> Iterator[Entry]:
    database = opened(file.path)
    inside = os.path.relpath(file.path, file.settings.data_dir or ".").replace(os.sep, "/")
    prefix = MARK if inside == "." else f"{inside}/{MARK}"
    stated = (get(database, b"num-samples") or b"").strip()
    if not stated.isdigit() or int(stated) > database.stat()["entries"]:
        raise Refusal(
            f"The database {file.path} has {f'num-samples {stated[:20]!r}' if stated else 'no num-samples'}. "
            "It needs the keys num-samples, and image-000000001 and label-000000001 onwards."
        )
    count = int(stated)
    for number in (number for number in (0, count + 1) if get(database, b"label-%09d" % number)):
        file.peculiarities.append(f"a record {number}, which is not used: num-samples gives 1 to {count}")
    with database.begin() as transaction:
        for number in range(1, count + 1):
            name = f"{prefix}{number}"
            stored = transaction.get(b"label-%09d" % number)
            if stored is None:
                yield Entry(number, name, Unusable(Cause.NO_LABEL, repr(name)))
                continue
            label = stored.decode(file.settings.encoding or "utf-8", "surrogateescape")
            # As from a label file: without the line's ending, and with \r for a break inside it.
            yield Entry(number, name, label.rstrip("\r\n").replace("\n", "\r"))


FORMAT = Format("LMDB", (), lambda name, start: None, read)
