"""A crop's text in NAME.gt.txt, as Tesseract's training, Kraken and Calamari keep it."""

from __future__ import annotations

from typing import Iterator

from ....causes import Cause
from ..findings import Unusable
from ..settings import Kind
from . import label_files
from .adapter import Entry, Format, LabelFile


def recognise(name: str, start: str) -> Kind | None:
    is_a_list = "\n" in start.strip() and label_files.recognise(name, start)  # such as train.gt.txt
    return Kind.TEXTS if name.lower().endswith(".gt.txt") and not is_a_list else None


def read(file: LabelFile) -> Iterator[Entry]:
    lines = [line for _, line in file.text().lines() if line.strip(" \t\x1a")]
    yield Entry(0, "", Unusable(Cause.SEVERAL_LINES, repr(lines)) if len(lines) > 1 else "".join(lines))


FORMAT = Format("NAME.gt.txt beside each crop", (".txt",), recognise, read, is_per_image=True)
