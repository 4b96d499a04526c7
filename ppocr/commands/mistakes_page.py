"""Shows an evaluation's mistakes as one self-contained page."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterable, Mapping

from ppocr.training.causes import counted
from ppocr.training.data.labels.image_paths import locate_all
from ppocr.training.data.loading import images
from ppocr.training.data.loading.label_reader import LabelReader
from ppocr.training.data.loading.loader import Loader
from ppocr.training.reporting import html
from ppocr.training.reporting.html import Content, marked, tag

from .mistakes import Mistakes, WrongBoxes, WrongText

MOST_CONFUSED = 20
BLUE = (230, 120, 20)  # BGR
# Later kinds are drawn over earlier ones.
_BOX_KINDS = {
    "ignored": (html.GREY, "grey: a region that the labels say to ignore"),
    "found": (html.GREEN, "green: a predicted box that matches a label"),
    "false": (BLUE, "blue: a false box, which matches no label"),
    "missed": (html.RED, "red: a labelled box that was missed"),
}


class _Originals:
    """Finds samples' images and labels again, by their place in the label files."""

    def __init__(self, reader: LabelReader, sources: Iterable[str]) -> None:
        table = reader.table
        wanted = set(sources)
        rows = (row for row in range(len(table)) if table.source(row) in wanted)
        self.entries = {table.source(row): table[row] for row in rows}
        self._data_dir = reader.section.data_dir
        self._ignores_orientation = reader.section.ignores_orientation

    def picture(self, source: str, boxes: Iterable[Any] = (), height: int = 320) -> Content:
        name = self.entries[source][0]
        try:
            pixels = images.decode(locate_all(self._data_dir, name)[0], self._ignores_orientation)
        except images.ImageError as error:
            return f"The image can no longer be read: {error}"
        return html.thumbnail(pixels, boxes, height=height)

    def place(self, source: str) -> Content:
        return tag("small", self.entries[source][0], tag("br"), Path(source).name, title=source)


def write_mistakes(path: Path, mistakes: Mistakes, source: Loader, metrics: Mapping[str, Any], weights: str) -> None:
    assert isinstance(source.reader, LabelReader)  # this project has no other datasets
    originals = _Originals(source.reader, (sample.source for sample in mistakes.worst))
    member = f" ({mistakes.member})" if mistakes.member else ""
    left_out = ", ".join(counted(count, what) for what, count in (source.left_out + source.incidents).items())
    details = _boxes if mistakes.task == "det" else _texts
    html.write_page(
        path,
        "Mistakes in evaluation",
        tag("p", "The model ", tag("code", weights), member, " on ", tag("code", ", ".join(source.reader.table.files))),
        html.table(list(metrics), [list(metrics.values())]),
        html.notice("warning", f"Left out or altered: {left_out}. check_data.py lists them.") if left_out else None,
        html.notice(
            "info" if mistakes.wrong else "good", mistakes.wrong, " of ", mistakes.seen, " images have mistakes."
        ),
        details(mistakes, originals) if mistakes.wrong else None,
    )


def _heading(mistakes: Mistakes) -> Content:
    shown = len(mistakes.worst)
    return tag("h2", f"The worst {shown} of {mistakes.wrong:,}" if shown < mistakes.wrong else "Mistakes, worst first")


def _texts(mistakes: Mistakes, originals: _Originals) -> Content:
    def name(text: str) -> Content:
        return tag("i", {"": "nothing", " ": "space"}[text]) if text in ("", " ") else html.label(text)

    rows = [
        [name(labelled), name(predicted), count, mistakes.occurrences[labelled] or None]
        for (labelled, predicted), count in mistakes.confusions.most_common(MOST_CONFUSED)
    ]
    return [
        tag("h2", "Most confused ", "characters" if mistakes.task == "rec" else "classes"),
        html.table(["Labelled", "Predicted", "Times", "Out of"], rows),
        _heading(mistakes),
        tag("p", "Where the model is confident, check the label first."),
        html.gallery(_text_card(sample, originals, mistakes.task == "rec") for sample in mistakes.worst),
    ]


def _text_card(sample: WrongText, originals: _Originals, is_text: bool) -> Content:
    written = originals.entries[sample.source][1]
    shown = marked if is_text else lambda text, _: html.label(text)
    return html.card(
        originals.picture(sample.source, height=64),
        [tag("small", "label "), shown(sample.label, sample.prediction)],
        [
            tag("small", "model "),
            shown(sample.prediction, sample.label),
            tag("small", f" {sample.confidence:.0%} sure"),
        ],
        [tag("small", "in the file "), html.label(written)] if is_text and written != sample.label else None,
        originals.place(sample.source),
    )


def _boxes(mistakes: Mistakes, originals: _Originals) -> Content:
    def key(colour: tuple[int, int, int], meaning: str) -> Content:
        return tag("div", tag("b", "■ ", style=f"color: rgb{colour[::-1]}"), meaning)

    return [
        html.table(["Found", "Missed", "False"], [[mistakes.boxes[kind] for kind in ("found", "missed", "false")]]),
        _heading(mistakes),
        [key(*kind) for kind in reversed(_BOX_KINDS.values())],
        tag("p", "A red and a blue box on the same text overlap by half or less, so each counts as a mistake."),
        html.gallery(_boxes_card(sample, originals) for sample in mistakes.worst),
    ]


def _boxes_card(sample: WrongBoxes, originals: _Originals) -> Content:
    boxes = [(points, colour) for kind, (colour, _) in _BOX_KINDS.items() for points in getattr(sample, kind)]
    counts = f"{len(sample.missed)} missed, {len(sample.false)} false, {len(sample.found)} found"
    return html.card(originals.picture(sample.source, boxes), counts, originals.place(sample.source))
