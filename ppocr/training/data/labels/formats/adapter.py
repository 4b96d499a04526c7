"""What a format's adapter is given, and what it gives back."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, NamedTuple, Sequence
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ....causes import Cause
from ..findings import Unusable
from ..settings import LabelKind, LabelSettings
from ..text_files import TextFile, open_text

# What an adapter may raise for a file that breaks its format. The reader names the file.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, expat.ExpatError)
START_LENGTH = 65_536


@dataclass
class Shape:
    """A box as a tool stored it. The reader checks its points."""

    points: Any
    text: str = ""
    fields: dict[str, str] = field(default_factory=dict)  # where one of several may be the text
    is_ignored: bool = False
    line: int = 0  # if it has one to itself


class Entry(NamedTuple):
    """One image and its label, not yet checked."""

    line: int  # or its number in the file. 0 if the file is its alone
    image: str  # as the file names it, if it does
    label: str | list[Shape] | Unusable
    size: tuple[float, float] | None = None  # of the canvas on which the shapes were drawn
    is_as_stored: bool = False  # whether the tool shows images without their EXIF orientation
    extra_column: str = ""  # what was cut from the label


@dataclass
class LabelFile:
    path: str
    shown: str  # what messages call it
    settings: LabelSettings
    # An adapter adds what the reader should report, or pass on in the `LabelSet`.
    peculiarities: list[str] = field(default_factory=list)
    unless_text: dict[str, str] = field(default_factory=dict)
    aspect_ratios: Sequence[float] = ()

    def start(self) -> str:
        """Enough to recognise a format by. Its ASCII is right in any encoding."""
        with open(self.path, "rb") as file:
            content = file.read(START_LENGTH).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
        return re.sub("\r\n?", "\n", content.decode("utf-8", "replace"))

    def text(self, declared_encoding: str | None = None) -> TextFile:
        return open_text(self.path, self.settings.encoding or declared_encoding, self.settings.key("encoding"))

    def json(self) -> Any:
        return json.loads(self.text().read())

    def xml(self) -> Element:
        """The root, with no namespace in any tag. Entities are refused, and nothing outside the file is read."""

        def refuse_entity(name: str, *_: Any) -> None:
            raise ValueError(f"it declares the entity {name}, and entities are not read")

        builder = TreeBuilder()
        parser = expat.ParserCreate()
        parser.StartElementHandler = lambda tag, attributes: builder.start(tag.rpartition(":")[2], attributes)
        parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
        parser.CharacterDataHandler = builder.data
        parser.EntityDeclHandler = refuse_entity
        declared = re.match(r"""\s*<\?xml[^>]*encoding=["']((?!utf)[\w-]+)""", self.start(), re.IGNORECASE)
        parser.Parse(self.text(declared[1] if declared else None).read().lstrip(), True)
        return builder.close()


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]  # of the files that a folder is searched for
    # From a file's name and start: the kind of its labels, or None if it has another format.
    recognise: Callable[[str, str], LabelKind | None]
    read: Callable[[LabelFile], Iterable[Entry]]
    is_per_image: bool = False  # one file for each image, named after it
    # Sets the shapes' texts, where that takes all the files. It gets each file, or folder of them, with its entries.
    settle: Callable[[dict[str, list[Entry]], LabelSettings], None] | None = None


def starts_like(pattern: str) -> Callable[[str, str], LabelKind | None]:
    """Recognises files of boxes by a pattern."""
    return lambda name, start: LabelKind.BOXES if re.match(pattern, start, re.DOTALL) else None


def xml_root(tag: str) -> str:
    """The pattern for XML with this root."""
    return rf"\s*(?:<[?!](?:--.*?--|[^<>]*(?:\[.*?\])?\s*)>\s*)*<(?:\w+:)?{tag}[\s>]"


def one_line(lines: Iterable[str]) -> str | Unusable:
    """A crop's label, from the lines that were typed for it."""
    filled = [line for line in lines if line.strip(" \t\x1a")]
    return Unusable(Cause.SEVERAL_LINES, repr(filled)) if len(filled) > 1 else "".join(filled)


def shapes_in(entries: Iterable[Entry]) -> list[Shape]:
    return [shape for entry in entries if isinstance(entry.label, list) for shape in entry.label]


def size_or_none(width: Any, height: Any) -> tuple[float, float] | None:
    """Converters leave these out, or at 0."""
    size = (float(width or 0), float(height or 0))
    return size if min(size) > 0 else None


def pairs_in(numbers: str | Sequence[Any]) -> list[list[float]]:
    """Points from x, y, x, y and so on, as a list or as text with any separators."""
    values = re.findall(r"[^\s,;()]+", numbers) if isinstance(numbers, str) else numbers
    if len(values) % 2:
        raise ValueError(f"an odd number of coordinates in {str(numbers)[:60]!r}")
    return [[number(x), number(y)] for x, y in zip(values[::2], values[1::2])]


def number(value: Any) -> float:
    """Whole if it can be, so that every format gives the same label."""
    return int(float(value)) if float(value).is_integer() else float(value)


def is_set(flag: Any) -> bool:
    return str(flag).lower() in ("true", "1")
