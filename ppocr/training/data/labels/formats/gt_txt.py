"""A crop's text in NAME.gt.txt, as Tesseract's training, Kraken and Calamari keep it."""

from __future__ import annotations

from typing import Iterator

from ..settings import LabelKind
from . import label_files
from .adapter import Entry, Format, LabelFile, one_line


def recognise(name: str, start: str) -> LabelKind | None:
    is_a_list = "\n" in start.strip() and label_files.recognise(name, start)  # such as train.gt.txt
    return LabelKind.TEXTS if name.lower().endswith(".gt.txt") and not is_a_list else None


def read(file: LabelFile) -> Iterator[Entry]:
    yield Entry(0, "", one_line(line for _, line in file.text().lines()))


FORMAT = Format("NAME.gt.txt beside each crop", (".txt",), recognise, read, is_per_image=True)
