"""PaddleOCR's label files, and any other table with an image's name and its label on each line."""

from __future__ import annotations

import csv
import itertools
import os
import re
from array import array
from collections import Counter
from typing import Iterator

from ....causes import Cause
from ....errors import Refusal
from ..findings import Unusable
from ..image_paths import IMAGE_SUFFIX, ImageFinder, looks_like_image
from ..settings import LabelKind
from ..text_files import MAX_LINE_LENGTH, QUOTED, is_quoted, unquote
from .adapter import Entry, Format, LabelFile

SNIFFED_LINES = 200
MAX_HEADER_LINES = 10
MAX_LINES_IN_CELL = 1000
LINE_BREAK = "\r"  # stands for one inside a cell; unlike \n, it matches a pattern's dot
DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "spaces"}
BLANK = " \t,;\ufeff\x1a\0"
LABEL_HEADINGS = {"label", "labels", "text", "transcription", "words", "word", "gt", "标签", "文本"}
NO_LABEL = re.compile("^(w|h|)$|width|height|score|conf")  # headings
# The column that ICDAR MLT, and sets that follow it, have before each text.
SCRIPT = (
    "Latin|Arabic|Bangla|Bengali|Chinese|Cyrillic|Devanagari|English|Greek|Hebrew|Hindi|Japanese|Korean|Thai|"
    "Symbols?|Mixed|None|null"
)

OPEN_CELL = re.compile(rf'{IMAGE_SUFFIX}"?[\t,;]"')
# For a line that lacks its file's delimiter: the name ends at an image's suffix.
LOOSE_LINE = re.compile(rf"(.+?{IMAGE_SUFFIX})(?:[ \u3000\xa0]+|[\t,;，])(.*)")
_NAME_AND_LABEL = re.compile(rf"""{IMAGE_SUFFIX}"?\]?"?[\t,;| \u3000\xa0，]+(\S.*)""")
_LABEL_AND_NAME = re.compile(rf'(.+)[\t,;|][^\t,;|]+{IMAGE_SUFFIX}"?\s*')

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))  # one cell holds all of an image's boxes


def recognise(name: str, start: str) -> LabelKind | None:
    if re.match(r"\s*(<|\[?\s*\{)", start):
        return None
    lines = [line for line in start.split("\n", SNIFFED_LINES)[:SNIFFED_LINES] if line.strip(BLANK)]
    matches = (_NAME_AND_LABEL.search(line) or _LABEL_AND_NAME.fullmatch(line) for line in lines)
    labels = [match[1] for match in matches if match]
    if not labels or 2 * len(labels) < len(lines) - MAX_HEADER_LINES:
        return None
    has_boxes = any(re.match(r""""?\[\s*\{\s*["']""", label) for label in labels)
    return LabelKind.BOXES if has_boxes or all(re.match(r'"?\[\s*\]', label) for label in labels) else LabelKind.TEXTS


def read(file: LabelFile) -> Iterator[Entry]:
    layout = _Layout(file)
    file.peculiarities += layout.peculiarities
    if file.settings.has_size_columns:
        file.aspect_ratios = layout.aspect_ratios()
    return layout.entries()


class _Layout:
    """Recognises a file's delimiter, header, quoting and columns, and splits its lines by them."""

    def __init__(self, file: LabelFile) -> None:
        self._file = file
        self._settings = file.settings
        self._finder = ImageFinder(file.settings.data_dir or os.path.dirname(file.path))
        self._text = file.text()
        self._has_quotes = self._text.has_quotes()
        filled = ((number, line) for number, line in self._records() if line.strip(BLANK))
        head = dict(itertools.islice(filled, SNIFFED_LINES))
        self._usual_delimiter = str(file.settings.delimiter or "\t")
        self._delimiter, self._name_column = self._find_names(list(head.values()))
        self._header = self._find_header(head)
        self._headings = _cells(self._header[max(self._header)], self._delimiter, True) if self._header else []
        # A delimiter that was only guessed may be part of a label, as in EasyOCR's files, which are never quoted.
        self._is_guessed = self._delimiter not in ("\t", self._usual_delimiter)
        self._is_quoted = self._find_quoting()
        body = {number: line for number, line in head.items() if number not in self._header}
        rows = [_cells(line, self._delimiter, self._is_quoted) for line in body.values()]
        widths = Counter(map(len, rows))
        self._width = widths.most_common(1)[0][0] if rows else 0
        self._label_column = self._find_label_column(body, rows)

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
            "and any extra column ignored": self._label_column is not None and not self._settings.has_size_columns,
        }
        return [peculiarity for peculiarity, applies in found.items() if applies]

    def entries(self) -> Iterator[Entry]:
        last_header = max(self._header, default=0)
        is_plain = self._delimiter == "\t" and not self._is_quoted and self._label_column is None
        headings = self._header.get(last_header)
        unset = tuple(Entry._field_defaults.values())
        for number, line in self._records():
            name, found, label = line.partition("\t")
            if number <= last_header or not line.strip(BLANK) or line == headings:  # joined files repeat them
                continue
            if is_plain and found and "\t" not in label:
                yield tuple.__new__(Entry, (number, name, label) + unset)  # a third of the time of Entry(...)
            else:
                yield self._split(number, line)

    def aspect_ratios(self) -> array[float]:
        """By line: width over height from the two last columns, which `ds_width` asks for, or else 0."""
        ratios = array("d", [0])
        for _, line in self._text.lines():
            try:
                width, height = map(float, line.split(self._delimiter)[-2:])
                ratios.append(width / height if width > 0 and height > 0 else 0)
            except ValueError:
                ratios.append(0)
        return ratios

    def _records(self) -> Iterator[tuple[int, str]]:
        return _with_cells_joined(self._text.lines()) if self._has_quotes else self._text.lines()

    def _split(self, number: int, line: str) -> Entry:
        if self._label_column is not None:
            cells = _cells(line, self._delimiter, self._is_quoted)
            surplus = len(cells) - self._width
            if surplus > 0 and self._is_guessed and not self._is_quoted and self._settings.extra_columns is None:
                pieces = slice(self._label_column, self._label_column + surplus + 1)
                cells[pieces] = [self._delimiter.join(cells[pieces])]
            if len(cells) > max(self._name_column, self._label_column):
                return Entry(number, cells[self._name_column], cells[self._label_column])
        name, label = self._name_and_rest(line)
        extra = ""
        if label and self._delimiter in label:
            label, extra = self._without_extra_columns(number, label)
        if self._is_quoted and label is not None:
            name = unquote(name)
            cell = label.strip(" \t")
            if cell.startswith('"'):
                label = unquote(cell) if is_quoted(cell) else None
        return Entry(number, name, Unusable(Cause.NO_LABEL, repr(name)) if label is None else label, extra_column=extra)

    def _without_extra_columns(self, number: int, rest: str) -> tuple[str, str]:
        """The label, and a note of what was cut from it. PaddleOCR reads the second column alone."""
        delimiter = self._delimiter
        if self._settings.extra_columns is not None or delimiter == " ":
            return rest, ""
        if self._is_guessed and not self._is_quoted:
            if len(self._headings) != 2 and delimiter not in self._file.unless_text:
                self._file.unless_text[delimiter] = self._columns_question(number, rest)
            return rest, ""
        cells = rest.lstrip("\t")
        quoted = re.match(rf" *{QUOTED}", cells) if self._is_quoted else None
        end = cells.find(delimiter, quoted.end() if quoted else 0)
        label = cells[:end]
        extra = cells[end:].strip(f" {delimiter}")
        is_inside_boxes = re.match(r"\s*\[\s*\{", label) and not re.search(r"\}\s*\]\s*$", label)
        if end <= 0 or is_inside_boxes or (not extra and delimiter != "\t"):
            return rest, ""
        return label, extra and f"{label[:80]!r} is the label, and {extra!r} is not"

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
        if self._settings.quoting is not None:
            return bool(self._settings.quoting)
        if not self._has_quotes:
            return False
        votes: Counter[str] = Counter()
        examples: dict[str, tuple[int, str]] = {}
        widths = {len(self._headings)} if len(self._headings) > 1 else set()
        for number, line in self._records():
            if number in self._header or not line.strip(BLANK):
                continue
            vote = self._quoting_vote(line)
            votes[vote] += 1
            examples.setdefault(vote, (number, line))
            if self._is_guessed and self._delimiter != " " and self._delimiter in line:
                widths.add(len(_cells(line, self._delimiter, quoted=True)))
            if abs(votes["quoting"] - votes["text"]) > SNIFFED_LINES and not (self._is_guessed and votes["quoting"]):
                break
        if not self._is_guessed or self._delimiter == " ":
            if votes["quoting"] or votes["text"] or votes["needless"] or votes["bare comma"] or not votes["comma"]:
                return votes["quoting"] > votes["text"] + votes["needless"]
        elif votes["quoted name"] or not (votes["text"] or votes["no quotes"] or votes["bare comma"]):
            return True  # every cell is quoted, or every label
        elif votes["text"] or len(widths) > 1:  # no spreadsheet leaves a delimiter bare
            if not votes["quoting"]:
                return False
        elif not (votes["needless"] or votes["comma"]) or (votes["quoting"] and not votes["needless"]):
            return bool(votes["quoting"])
        number, line = next(examples[vote] for vote in ("needless", "comma", "quoting") if vote in examples)
        raise Refusal(
            f"{self._file.path}:{number} reads {line[:200]!r}. The quotes may be part of the label, or a spreadsheet "
            f"may have added them. Use {self._settings.override('quoting', True)} to remove them, or "
            f"{self._settings.override('quoting', False)} to keep them."
        )

    def _quoting_vote(self, line: str) -> str:
        if '"' not in line:
            return "bare comma" if "," in line else "no quotes"
        gap = re.escape(self._delimiter)
        with_quotes = re.findall(rf"(?:^|{gap}) *({QUOTED}) *(?={gap}|$)", line)
        if "".join(with_quotes).count('"') != line.count('"'):
            is_list = line.startswith("[") and '"' not in line.partition(self._delimiter)[2]
            return "no quotes" if is_list else "text"
        inner = "".join(map(unquote, with_quotes))
        if any(special in inner for special in ('"', self._delimiter, LINE_BREAK)):
            return "quoting"
        if self._is_image(with_quotes[0]) and line.lstrip().startswith('"'):
            return "quoted name" if self._is_guessed and self._delimiter != " " else "quoting"
        return "comma" if "," in inner else "needless"

    def _find_label_column(self, body: dict[int, str], rows: list[list[str]]) -> int | None:
        """None if the label is all that follows the name."""
        headings = [heading.strip().lower() for heading in self._headings]
        named = [index for index, each in enumerate(headings) if each in LABEL_HEADINGS and index != self._name_column]
        if self._is_guessed and not self._is_quoted:  # the wider rows may have the delimiter in their labels
            least = min((len(row) for row in rows if len(row) > max(self._name_column, 1)), default=self._width)
            self._width = len(headings) if named and len(headings) <= least else least
        width = self._width
        if len(headings) == width > 2 and named:
            return self._column_by_heading(headings, named)
        if len(headings) == width > self._name_column + 2 and self._delimiter != " ":
            others = [index for index in range(self._name_column + 1, width) if not NO_LABEL.search(headings[index])]
            if others and self._settings.extra_columns is None:
                return self._column_by_heading(headings, others)
        if self._name_column:
            return self._name_column + 1 if self._name_column + 1 < width else self._name_column - 1
        if self._settings.extra_columns is not None:
            return 1 if self._settings.extra_columns else None
        if self._settings.has_size_columns:
            return 1
        if width <= 2 or sum(len(row) > 2 and self._is_image(row[0]) for row in rows) <= 0.9 * len(rows):
            return None
        if all(re.fullmatch(SCRIPT, row[1]) for row in rows if len(row) > 2):
            return 2
        if self._delimiter != "\t" and "".join(rows[0][1:2]).lstrip().startswith("[") and not self._is_quoted:
            return None
        if self._delimiter == self._usual_delimiter or self._is_quoted or len(headings) == width:
            return 1
        if self._delimiter == " ":
            return None
        if not any("".join(row[2:]) for row in rows):
            return 1
        number, line = next(iter(body.items()))
        raise Refusal(self._columns_question(number, line.partition(self._delimiter)[2]))

    def _column_by_heading(self, headings: list[str], likely: list[int]) -> int:
        chosen = str(self._settings.text_field).lower()
        if self._settings.text_field and chosen in headings:
            return headings.index(chosen)
        if len(likely) > 1:
            choices = " or ".join(self._settings.override("text_field", headings[index]) for index in likely)
            raise Refusal(f"{self._file.path} has several columns that may be the label. Use {choices}")
        return likely[0]

    def _columns_question(self, number: int, rest: str) -> str:
        return (
            f"{self._file.path}:{number} may have the label {rest.partition(self._delimiter)[0][:100]!r} and an extra "
            f"column, or the label {rest[:100]!r}. Use {self._settings.override('extra_columns', True)} for the "
            f"first, or {self._settings.override('extra_columns', False)} for the second."
        )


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


FORMAT = Format("PaddleOCR's label file (Label.txt, rec_gt.txt)", (".txt", ".csv", ".tsv"), recognise, read)
