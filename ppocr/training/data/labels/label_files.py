"""Recognises how a label file is laid out, and splits its lines into an image's name and a label."""

from __future__ import annotations

import csv
import itertools
import os
import re
from collections import Counter
from typing import AbstractSet, Iterator

from ...config.advice import as_overrides
from ...errors import Refusal
from ..section import DATABASE_FILE, DATABASES, Section
from .databases import Database
from .image_paths import IMAGE_SUFFIX, ImageFinder, looks_like_image
from .text_files import MAX_LINE_LENGTH, open_text
from .wrong_files import CUT_CROPS, is_box_list, what_it_is

SNIFFED_LINES = 200
MAX_HEADER_LINES = 10
MAX_LINES_IN_CELL = 1000
LINE_BREAK = "\r"  # stands for one inside a cell; unlike \n, it matches a pattern's dot
DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "spaces"}
BLANK = " \t,;\ufeff\x1a\0"
LABEL_HEADINGS = {"label", "labels", "text", "transcription", "words", "word", "gt", "标签", "文本"}

QUOTED = r'"[^"]*(?:""[^"]*)*"'
is_quoted = re.compile(QUOTED).fullmatch
OPEN_CELL = re.compile(rf'{IMAGE_SUFFIX}"?[\t,;]"')
# For a line that lacks its file's delimiter: the name ends at an image's suffix.
LOOSE_LINE = re.compile(rf"(.+?{IMAGE_SUFFIX})(?:[ \u3000\xa0]+|[\t,;，])(.*)")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))  # one cell holds all of an image's boxes


def unquote(cell: str) -> str:
    return _cells(cell, ",", quoted=True)[0] if is_quoted(cell) else cell


def short_names(paths: list[str]) -> list[str]:
    """What messages call each file: its name, or its path where names repeat."""
    names = [os.path.basename(path) for path in paths]
    return [name if names.count(name) == 1 else path for name, path in zip(names, paths)]


def open_labels(
    path: str, section: Section, finder: ImageFinder, characters: AbstractSet[str] | None
) -> LabelFile | Database:
    """One of `section.label_files`."""
    return Database(path, section) if section.has_databases else LabelFile(path, section, finder, characters)


class LabelFile:
    """`characters` is the dictionary, if labels are text; it helps to tell whose the quotes are."""

    def __init__(self, path: str, section: Section, finder: ImageFinder, characters: AbstractSet[str] | None) -> None:
        if os.path.isfile(os.path.join(path, DATABASE_FILE)) or os.path.basename(path) == DATABASE_FILE:
            folder = path if os.path.isdir(path) else os.path.dirname(path)
            settings = {section.key("name"): DATABASES, section.key("data_dir"): folder}
            raise Refusal(f"{path} is an LMDB database, not a label file. Use {as_overrides(settings)}")
        if not os.path.isfile(path):
            raise Refusal(
                f"The label file {path} does not exist (looked from {os.getcwd()}). "
                f"Point {section.key('label_file_list')} at yours."
            )
        self.path = path
        self.extra_columns: dict[int, str] = {}  # what `rows` has cut from single lines, for its caller to take
        self._section, self._finder, self._characters = section, finder, characters
        self._text = open_text(path, section.dataset.get("encoding"), section.key("encoding"))
        filled = ((number, line) for number, line in self._records() if line.strip(BLANK))
        head = dict(itertools.islice(filled, SNIFFED_LINES))
        self._usual_delimiter = str(section.dataset.get("delimiter") or "\t")
        self._delimiter, self._name_column = self._find_names(list(head.values()))
        self._header = self._find_header(head)
        body = {number: line for number, line in head.items() if number not in self._header}
        self._is_quoted = self._find_quoting()
        self._label_column = self._find_label_column(body)

    @property
    def peculiarities(self) -> list[str]:
        """How the file differs from UTF-8 with one name, a tab and a label on each line."""
        encoding = {"utf-8-sig": "UTF-8 with a byte-order mark", "gb18030": "GBK"}.get(self._text.encoding)
        found = {
            encoding or self._text.encoding.upper(): self._text.encoding != "utf-8",
            f"{DELIMITERS.get(self._delimiter)} between columns": self._delimiter != self._usual_delimiter,
            f"a header up to line {max(self._header, default=0)}": bool(self._header),
            "spreadsheet quoting": self._is_quoted,
            f"labels in column {(self._label_column or 0) + 1}, images in column {self._name_column + 1} "
            "and any extra column ignored": self._label_column is not None
            and not self._section.dataset.get("ds_width"),
        }
        return [peculiarity for peculiarity, applies in found.items() if applies]

    def rows(self) -> Iterator[tuple[int, str, str | None]]:
        """Line number, name and label. The label is None if the line cannot be split."""
        delimiter, last_header = self._delimiter, max(self._header, default=0)
        is_plain = delimiter == "\t" and not self._is_quoted and self._label_column is None
        for number, line in self._records():
            if number <= last_header or not line.strip(BLANK):
                continue
            if is_plain:
                name, found, label = line.partition(delimiter)
                if found and delimiter not in label:
                    yield number, name, label
                    continue
            yield (number, *self._split(number, line))

    def aspect_ratios(self) -> Iterator[tuple[int, float]]:
        """Width over height from the two last columns, which `ds_width` asks for."""
        for number, line in self._text.lines():
            try:
                width, height = map(float, line.split(self._delimiter)[-2:])
            except ValueError:
                continue
            if width > 0 and height > 0:
                yield number, width / height

    def _records(self) -> Iterator[tuple[int, str]]:
        return _with_cells_joined(self._text.lines()) if self._text.has_quotes else self._text.lines()

    def _split(self, number: int, line: str) -> tuple[str, str | None]:
        if self._label_column is not None:
            cells = _cells(line, self._delimiter, self._is_quoted)
            if len(cells) > max(self._name_column, self._label_column):
                return cells[self._name_column], cells[self._label_column]
        name, label = self._name_and_rest(line)
        if label and self._delimiter in label:
            label = self._without_extra_columns(number, label)
        if not self._is_quoted or label is None:
            return name, label
        cell = label.strip(" \t")
        if cell.startswith('"'):
            return unquote(name), unquote(cell) if is_quoted(cell) else None
        return unquote(name), label

    def _without_extra_columns(self, number: int, rest: str) -> str:
        """For a line with more columns than the file began with. PaddleOCR reads the second column alone."""
        delimiter, setting = self._delimiter, self._section.dataset.get("extra_columns")
        # A delimiter that was only guessed may be text, unless a spreadsheet would have quoted it or it has no class.
        is_no_text = self._is_quoted or (self._characters is not None and delimiter not in self._characters)
        if setting is not None or delimiter == " " or not (is_no_text or delimiter in ("\t", self._usual_delimiter)):
            return rest
        cells = rest.lstrip("\t")
        quoted = re.match(rf" *{QUOTED}", cells) if self._is_quoted else None
        end = cells.find(delimiter, quoted.end() if quoted else 0)
        label, extra = cells[:end], cells[end:].strip(f" {delimiter}")
        is_inside_boxes = re.match(r"\s*\[\s*\{", label) and not re.search(r"\}\s*\]\s*$", label)
        if end <= 0 or is_inside_boxes or (not extra and delimiter != "\t"):
            return rest
        if extra:
            self.extra_columns[number] = f"{cells[:end][:80]!r} is the label, and {extra!r} is not"
        return label

    def _name_and_rest(self, line: str) -> tuple[str, str | None]:
        name, found, rest = line.partition(self._delimiter)
        if found and (self._delimiter == "\t" or looks_like_image(name) and name[0] != "["):
            return name, rest
        gap = re.escape(self._delimiter)
        # The name itself holds the delimiter: it is quoted, a list, or ends at an image's suffix.
        match = re.fullmatch(rf"({QUOTED}|\[.*?\]|.+?{IMAGE_SUFFIX}) *{gap}(.*)", line) or LOOSE_LINE.fullmatch(line)
        if match:
            return match[1], match[2]
        return (name, rest) if found else (line, None)

    def _is_image(self, cell: str) -> bool:
        name = unquote(cell.strip(BLANK))
        return looks_like_image(name) or self._finder.find(name) is not None

    def _find_names(self, lines: list[str]) -> tuple[str, int]:
        """The delimiter, and the column that names the images."""
        usual = self._usual_delimiter
        if 2 * sum(usual in line and self._is_image(line.partition(usual)[0]) for line in lines) > len(lines):
            return usual, 0
        votes: Counter[tuple[str, int]] = Counter()
        for line in lines:
            place = self._place_of_name(line)
            votes.update([place] if place else [])
        return votes.most_common(1)[0][0] if votes else (usual, 0)

    def _place_of_name(self, line: str) -> tuple[str, int] | None:
        for delimiter in dict.fromkeys([self._usual_delimiter, *DELIMITERS]):
            cells = _cells(line, delimiter, quoted=True) if delimiter in line else []
            column = next((index for index, cell in enumerate(cells[:8]) if self._is_image(cell)), None)
            if column is None or len(cells) < 2:
                continue
            if column == 0 or delimiter == " ":
                return delimiter, 0
            if delimiter != "\t" and LOOSE_LINE.match(delimiter.join(cells[:column])):
                continue  # an earlier name, followed by another delimiter
            is_one_name = delimiter != "\t" and self._finder.find(delimiter.join(cells[: column + 1]))
            return delimiter, 0 if is_one_name else column
        return None

    def _find_header(self, head: dict[int, str]) -> dict[int, str]:
        def is_text_only(numbered: tuple[int, str]) -> bool:
            line = numbered[1]
            return not re.search(IMAGE_SUFFIX, line) and not any(map(self._is_image, line.split(self._delimiter)[:8]))

        header = dict(itertools.takewhile(is_text_only, head.items()))
        return header if len(header) <= min(MAX_HEADER_LINES, len(head) - 1) else {}

    def _find_quoting(self) -> bool:
        """A spreadsheet quotes a cell for a reason, doubles the quotes in it, and leaves no quote elsewhere."""
        if self._section.dataset.get("quoting") is not None:
            return bool(self._section.dataset["quoting"])
        if not self._text.has_quotes:
            return False
        votes: Counter[str] = Counter()
        doubtful = None
        for number, line in self._records():
            if number not in self._header and ('"' in line or "," in line):
                vote = self._quoting_vote(line)
                votes[vote] += 1
                doubtful = doubtful or ((number, line) if vote == "doubtful" else None)
                if abs(votes["quoting"] - votes["text"]) > SNIFFED_LINES:
                    break
        if votes["quoting"] or votes["text"] or not doubtful:
            return votes["quoting"] > votes["text"]
        if self._characters and '"' not in self._characters:
            return True
        if votes["bare comma"]:
            return False
        setting = self._section.key("quoting")
        raise Refusal(
            f"{self.path}:{doubtful[0]} reads {doubtful[1][:200]!r}. The quotes may be part of the label, or a "
            f"spreadsheet may have added them. Set -o {setting}=true to remove them, or {setting}=false to keep them."
        )

    def _quoting_vote(self, line: str) -> str:
        if '"' not in line:
            return "bare comma"
        gap = re.escape(self._delimiter)
        with_quotes = re.findall(rf"(?:^|{gap}) *({QUOTED}) *(?={gap}|$)", line)
        if "".join(with_quotes).count('"') != line.count('"'):
            return "neither" if line.startswith("[") and '"' not in line.partition(self._delimiter)[2] else "text"
        inner = "".join(map(unquote, with_quotes))
        had_to = any(special in inner for special in ('"', self._delimiter, LINE_BREAK))
        if had_to or any(map(self._is_image, with_quotes)) or self._delimiter == ",":
            return "quoting"
        return "doubtful" if "," in inner else "text"

    def _find_label_column(self, body: dict[int, str]) -> int | None:
        """None if the label is all that follows the name."""
        rows = [_cells(line, self._delimiter, self._is_quoted) for line in body.values()]
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        headings = _cells(self._header[max(self._header)], self._delimiter, True) if self._header else []
        named = [index for index, heading in enumerate(headings) if heading.strip().lower() in LABEL_HEADINGS]
        if len(headings) == width > 2 and named and named[0] != self._name_column:
            return named[0]
        if self._name_column:
            return self._name_column + 1 if self._name_column + 1 < width else self._name_column - 1
        if self._section.dataset.get("extra_columns") is not None:
            return 1 if self._section.dataset["extra_columns"] else None
        if self._section.dataset.get("ds_width"):
            return 1
        if width <= 2 or sum(len(row) > 2 and self._is_image(row[0]) for row in rows) <= 0.9 * len(rows):
            return None
        if self._delimiter != "\t" and rows[0][1].lstrip().startswith("[") and not self._is_quoted:
            return None
        if self._delimiter == self._usual_delimiter or self._is_quoted or len(headings) == width:
            return 1
        if self._delimiter == " " or any(len(row) != width for row in rows):
            return None
        if not any("".join(row[2:]) for row in rows):
            return 1
        number, line = next(iter(body.items()))
        setting = self._section.key("extra_columns")
        raise Refusal(
            f"{self.path}:{number} reads {line[:200]!r}. Its label may be {rows[0][1]!r} or all that follows the "
            f"image's name. Set -o {setting}=true for the first, or {setting}=false for the second."
        )


def usable_rows(section: Section, path: str) -> Iterator[tuple[str, str]]:
    """The image's name and the label of each line that has both, with no other check."""
    finder, is_text = ImageFinder(section.data_dir), bool(section.text_encoder)
    for _, name, label in open_labels(path, section, finder, None).rows():
        if label and not (is_text and is_box_list(label)) and (looks_like_image(name) or finder.find(name)):
            yield name, label


def why_no_labels(section: Section) -> str:
    """Sentences about the section's files, if they are of another kind."""
    for path in section.label_files:
        rows = itertools.islice(open_labels(path, section, ImageFinder(section.data_dir), None).rows(), SNIFFED_LINES)
        if any(label and is_box_list(label) for _, _, label in rows):
            return f"{path} is a detection label file. {CUT_CROPS}"
    return "".join(map(what_it_is, section.label_files))


def _with_cells_joined(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """A spreadsheet's quoted cell may hold line breaks. Lines that name no image can continue it."""
    held: list[tuple[int, str]] = []
    for number, line in lines:
        if held and (len(held) == MAX_LINES_IN_CELL or re.search(IMAGE_SUFFIX, line)):
            yield from held
            held = []
        is_unbalanced = '"' in line and line.count('"') % 2
        if held and is_unbalanced and line.rstrip(BLANK).endswith('"'):
            yield held[0][0], LINE_BREAK.join([*(part for _, part in held), line])
            held = []
        elif held or (is_unbalanced and OPEN_CELL.search(line)):
            held.append((number, line))
        else:
            yield number, line
    yield from held


def _cells(line: str, delimiter: str, quoted: bool) -> list[str]:
    if not (quoted and '"' in line):
        return line.split(delimiter)
    # csv takes a delimiter of one character, and a line break only between quotes.
    masked = line.rstrip(" ").replace(delimiter, "\x1f").replace(LINE_BREAK, "\x1e").replace("\0", "\ufffd")
    cells = next(csv.reader([masked], delimiter="\x1f", skipinitialspace=True))
    return [cell.replace("\x1f", delimiter).replace("\x1e", LINE_BREAK) for cell in cells]
