"""ICDAR's files, with a box on each line, in the dialects of 2013, 2015, MLT, RCTW, SROIE and CTW1500."""

from __future__ import annotations

import math
import re
from typing import Iterator

import numpy as np

from ....causes import Cause
from ....errors import Refusal
from ..box_geometry import edges_cross, rectangle
from ..findings import Unusable
from ..settings import LabelKind, LabelSettings
from ..text_files import is_quoted, unquote
from .adapter import Entry, Format, LabelFile, Shape, pairs_in, shapes_in
from .label_files import BLANK, MAX_HEADER_LINES, SCRIPT

FEWEST_FOR_A_COLUMN = 4  # fewer texts may all hold a comma by chance
_NUMBER = r'"?-?\d+(?:\.\d*)?(?:[eE][+-]\d+)?"?'
_FIRST_GAP = re.compile(rf"\s*{_NUMBER}(?: *([,;\t|])| )")
_SOME_CORNERS = re.compile(rf"(?:(?<![^,;|\s]){_NUMBER}[,;|\s]+){{4}}")
_SCRIPT_COLUMN = rf'(?i)"?({SCRIPT}) ?"?(?:[,;\t]|$)'
_DELIMITER = "delimiter"  # a shape's field until its text is settled


def recognise(name: str, start: str) -> LabelKind | None:
    lines = [line for line in start.split("\n", 100) if line.strip(BLANK)][: MAX_HEADER_LINES + 1]
    is_named_so = re.fullmatch(r"gt_.*\.txt", name, re.IGNORECASE)
    return LabelKind.BOXES if any(map(_shape, lines)) or (is_named_so and not lines) else None


def read(file: LabelFile) -> Iterator[Entry]:
    shapes: list[Shape] = []
    lines = [(number, line) for number, line in file.text().lines() if line.strip(BLANK)]
    for place, (number, line) in enumerate(lines):
        shape = _shape(line)
        is_title = not shapes and place < min(MAX_HEADER_LINES, len(lines) - 1) and not _SOME_CORNERS.search(line)
        if shape:
            shape.line = number
            shapes.append(shape)
        elif not is_title:
            yield Entry(number, "", Unusable(Cause.BAD_BOXES, f"not a box's corners and its text: {line[:80]!r}"))
            return
    _cut_padding(shapes)
    yield Entry(0, "", shapes)


def _shape(line: str) -> Shape | None:
    """Its text is all that follows the coordinates."""
    gap = _FIRST_GAP.match(line)
    if not gap:
        return None
    delimiter = gap[1] or " "
    cells = line.split() if delimiter == " " else line.split(delimiter)
    count = next((index for index, cell in enumerate(cells) if not re.fullmatch(_NUMBER, cell.strip())), len(cells))
    numbers = [float(cell.strip().strip('"')) for cell in cells[:count]]
    if count >= 8 and max(numbers[1:]) > 1:  # YOLO's are shares of the image
        points = _outline(pairs_in(numbers[: count // 2 * 2]), is_all_numbers=not "".join(cells[count:]).strip())
    elif min(count, len(cells) - 1) >= 4 and count < 6 and numbers[0] < numbers[2] and numbers[1] < numbers[3] > 1:
        points = rectangle(*(value for point in pairs_in(numbers[:4]) for value in point))
        return Shape(points, _rest(line, delimiter, 4), {_DELIMITER: delimiter, "escapes": "yes"})
    else:
        return None
    return Shape(points, _rest(line, delimiter, 2 * len(points)), {_DELIMITER: delimiter})


def _rest(line: str, delimiter: str, count: int) -> str:
    return "".join(line.split(None if delimiter == " " else delimiter, count)[count:]).strip(" ")


def _outline(points: list[list[float]], is_all_numbers: bool) -> list[list[float]]:
    """Numbers after the fourth corner are more corners, or the start of a text such as 1,250,000."""
    is_closed = math.dist(points[0], points[3]) <= 1.25 * math.dist(points[1], points[2])
    if len(points) == 4 or (is_closed and is_all_numbers):
        return points[:4]
    for count in range(len(points), 4, -1):
        others = np.array(points[: count - 1])
        reach = np.ptp(others, axis=0).min() / 4 if is_closed else np.ptp(others, axis=0).max() / 2
        last = np.array(points[count - 1])
        is_near = np.all((others.min(axis=0) - reach <= last) & (last <= others.max(axis=0) + reach))
        if is_near and not edges_cross(points[:count]):
            return points[:count]
    return points if len(points) > 6 and not is_closed else points[:4]


def _cut_padding(shapes: list[Shape]) -> None:
    """A spreadsheet fills each row with empty cells, up to the longest."""
    delimiter = shapes[0].fields[_DELIMITER] if shapes else ","
    widths = {re.sub('"[^"]*"', "", shape.text).count(delimiter) for shape in shapes}
    padded = sum(shape.text.endswith(delimiter) for shape in shapes)
    for shape in shapes:
        if delimiter == "\t" or (padded > 1 and len(widths) == 1):
            shape.text = shape.text.rstrip(delimiter)
        elif padded == len(shapes) > 2:  # a script ended each row with the delimiter
            shape.text = shape.text[:-1]


def settle(parts: dict[str, list[Entry]], settings: LabelSettings) -> None:
    for place, entries in parts.items():
        has_script = [bool(re.match(_SCRIPT_COLUMN, shape.text)) for shape in shapes_in(entries)]
        # Where most texts follow a script that is known, the others follow one that is not.
        script_column = r"([^\d,;\t]+)(?:[,;\t]|$)" if 2 * sum(has_script) > len(has_script) else _SCRIPT_COLUMN
        for shapes in (shapes_in([entry]) for entry in entries):
            _cut_known_column(shapes, script_column)
        _cut_other_column(place, shapes_in(entries), settings)
        _unquote(place, entries, settings)


def _cut_known_column(shapes: list[Shape], script_column: str) -> None:
    """Before the text, MLT has its script, RCTW whether it is difficult, and CTW1500 a mark."""
    for column in (script_column, r'([01])[,;\t] ?(?=".*"$)', "(####)(?=.)"):
        matches = [re.match(column, shape.text) for shape in shapes]
        if all(matches) and any(match and match.end() < len(match.string) for match in matches):
            for shape, match in zip(shapes, filter(None, matches)):
                shape.text = shape.text[match.end() :].lstrip(" ")
                shape.is_ignored = match[1] == "1"
                shape.fields["has_known_column"] = "yes"
            return


def _cut_other_column(place: str, shapes: list[Shape], settings: LabelSettings) -> None:
    shapes = [shape for shape in shapes if "has_known_column" not in shape.fields and shape.fields[_DELIMITER] != " "]
    cells = [shape.text.split(shape.fields[_DELIMITER], 1) for shape in shapes if not is_quoted(shape.text)]
    if len(cells) < max(len(shapes), FEWEST_FOR_A_COLUMN) or min(map(len, cells)) < 2:
        return
    readings = {
        "all": [shape.text for shape in shapes],
        "first": [shape.text.rpartition(shape.fields[_DELIMITER])[0] for shape in shapes],
        "last": [rest for _, rest in cells],
    }
    if settings.text_field not in readings and settings.needs_box_texts:
        choices = [f"  {settings.override('text_field', name)}   {texts[0]!r}" for name, texts in readings.items()]
        question = f"Every line in {place} has two columns or more after its corners. Add the setting for its text:"
        raise Refusal("\n".join([question, *choices]))
    for index, shape in enumerate(shapes):
        is_marked = "###" in (readings["first"][index], readings["last"][index])
        shape.text = "###" if is_marked else readings.get(settings.text_field or "", readings["all"])[index]


def _unquote(place: str, entries: list[Entry], settings: LabelSettings) -> None:
    """Quotes are the format's if every text has them, or a spreadsheet's if it would have put them just there."""
    doubtful = []
    is_literal = False
    for shapes in (shapes_in([entry]) for entry in entries):
        if all(shape.fields.get("escapes") and re.fullmatch('".*"', shape.text) for shape in shapes):
            for shape in shapes:
                shape.text = re.sub(r'\\(["\\])', r"\1", shape.text[1:-1])
        else:
            doubtful += [shape for shape in shapes if shape.text not in ("", "###")]
    quoted = [shape for shape in doubtful if re.fullmatch('".*"', shape.text)]
    needless = [shape for shape in quoted if not {'"', shape.fields[_DELIMITER]} & set(shape.text[1:-1])]
    for shape in doubtful:
        is_bare = not is_quoted(shape.text) and {'"', shape.fields[_DELIMITER]} - {" "} & set(shape.text)
        is_literal = is_literal or bool(is_bare)
    quoting = settings.quoting
    if quoting is None and len(quoted) > 1 and len(quoted) == len(doubtful):
        quoting = True
    elif quoting is None and is_literal and len(quoted) > len(needless) and settings.needs_box_texts:
        example = next(shape.text for shape in quoted if shape not in needless)
        raise Refusal(
            f"In {place}, some texts are quoted as by a spreadsheet, such as {example!r}, and others that would be "
            f"are not. Use {settings.override('quoting', True)} to remove such quotes, or "
            f"{settings.override('quoting', False)} to keep them."
        )
    elif quoting is None:
        quoting = not (is_literal or needless)
    for shape in quoted if quoting else ():
        shape.text = unquote(shape.text) if is_quoted(shape.text) else shape.text[1:-1]


FORMAT = Format(
    "ICDAR's text file for each photo", (".txt", ".csv", ".tsv"), recognise, read, is_per_image=True, settle=settle
)
