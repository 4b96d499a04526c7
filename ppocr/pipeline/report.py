"""The page that shows what a pipeline reads, what changed, and what is still wrong."""

from __future__ import annotations

import functools
from collections import Counter
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

from ppocr.inference import crops
from ppocr.inference.reader import Reader
from ppocr.training.data.loading import images
from ppocr.training.reporting import html
from ppocr.training.reporting.html import Content, marked, tag

from . import analysis, scoring, wrong_labels
from .analysis import Blamed, Change
from .scoring import Judged, Line, Verdict

MOST_LINES = 40  # in a list
MOST_PAGES = 12
PAGE_SIDE = 1600
_UNBROKEN = "white-space: nowrap"
BLUE = (220, 130, 30)  # BGR


def write_report(
    path: Path,
    scores: Mapping[str, Mapping[str, Any]],
    reader: Reader,
    judged: Judged,
    before: Judged | None = None,
    summary: Sequence[str] = (),
    also_checked: Judged = (),
) -> None:
    """`scores` are the table's rows, by title. The labels of `also_checked` are searched for mistakes too."""
    doubts = wrong_labels.find([*judged, *also_checked], reader)
    fixed, worse = analysis.changes(before, judged) if before else ([], [])
    html.write_page(
        path,
        "Fine-tuning report" if before else "Pipeline report",
        [html.notice("info", sentence) for sentence in summary],
        _scores(scores, len(judged), reader),
        [_changes("Texts that were fixed", fixed), _changes("Texts that got worse", worse)] if before else None,
        _errors(analysis.blame(judged, reader)),
        tag("h2", f"Labels most likely to be wrong ({len(doubts):,})"),
        tag(
            "p",
            "The recogniser rules the label out and is sure of another text, in its own box and in the labelled one. "
            "Differences of case, spaces, punctuation and look-alikes are left out, and so are those that recur.",
        ),
        _lines(doubts),
        _pages(judged),
        _cut_offs(analysis.cut_offs(judged)),
    )
    _pixels.cache_clear()


@functools.lru_cache(maxsize=1)
def _pixels(path: str) -> np.ndarray:
    return images.decode(path)


def _scores(scores: Mapping[str, Mapping[str, Any]], photo_count: int, reader: Reader) -> Content:
    def row(title: str, figures: Mapping[str, Any]) -> list[Content]:
        exact = [scoring.with_interval(dict(figures), name) for name in ("f1", "precision", "recall")]
        forgiving = [f"{figures[name]:.3f}" for name in ("f1_ignoring_case_and_spaces", "cer")]
        cells = [tag("span", text, style=_UNBROKEN) for text in exact + forgiving]
        return [title, *cells, figures["correct"], figures["predicted"], figures["labelled"]]

    headings = ["", "F1", "Precision", "Recall", "F1 ignoring case and spaces", "CER", "Right", "Read", "Labelled"]
    return [
        tag("h2", "Score"),
        tag(
            "p",
            f"On {photo_count:,} images. A text counts when its box matches and it is read exactly. The 95% intervals "
            "are in brackets. CER is the share of characters that would have to be corrected.",
        ),
        html.table(headings, [row(*item) for item in scores.items()]),
        tag("p", tag("small", f"The detector's settings: {reader.settings}")) if reader.detector else None,
    ]


def _changes(title: str, changes: Sequence[Change]) -> Content:
    def row(change: Change) -> list[Content]:
        wrong, right = change if change.after.verdict is Verdict.RIGHT else change[::-1]
        label = marked(right.comparison.label, wrong.comparison.reading)
        return [_picture(right), label, _read(change.before), _read(change.after), _place(right)]

    rows = list(map(row, _spread(changes)))
    table = html.table(["", "Label", "Before", "After", "Place"], rows) if rows else None
    return [tag("h2", f"{title} ({len(changes):,})"), table]


def _spread(items: Sequence[Any]) -> Sequence[Any]:
    """From across the photos, if there are too many to show."""
    return items[:: (len(items) - 1) // MOST_LINES + 1 or 1]


def _errors(errors: list[Blamed]) -> Content:
    counts = Counter(error[:2] for error in errors).most_common()
    sections: list[Content] = [
        tag("h2", f"Remaining errors ({len(errors):,})"),
        html.table(["At fault", "Error", "Count"], [[*kind, count] for kind, count in counts]) if counts else None,
    ]
    for kind, _ in counts:
        sections += [tag("h3", ": ".join(kind)), _lines(_spread([each.line for each in errors if each[:2] == kind]))]
    return sections


def _lines(lines: Sequence[Line]) -> Content:
    rows = [[_picture(line), _labelled(line), _read(line), _place(line)] for line in lines[:MOST_LINES]]
    return html.table(["", "Label", "Read", "Place"], rows) if rows else None


def _picture(line: Line) -> Content:
    pixels = _pixels(line.photo.path)
    corners = [point for boxes in (line.labels, line.readings) for box in boxes for point in box.points]
    crop = pixels if line.photo.is_crop else crops.cut(pixels, corners)
    return tag("div", html.thumbnail(crop, width=400, height=64), style="width: max-content; max-width: 30vw")


def _labelled(line: Line) -> Content:
    if len(line.labels) > 1:
        return [tag("div", html.label(str(box.text))) for box in line.labels]
    return marked(*line.comparison[:2])


def _read(line: Line) -> Content:
    label, reading, _ = line.comparison
    if len(line.readings) > 1:
        texts: Content = [tag("div", html.label(each.text)) for each in sorted(line.readings)]
    else:
        texts = marked(reading, label)
    note = [f" {each.confidence:.2f}" for each in line.readings]
    is_regrouped = line.verdict in (Verdict.SPLIT, Verdict.MERGED, Verdict.MISPLACED)
    return [texts, tag("small", note, f", {line.verdict.name.lower()}" * is_regrouped)]


def _place(line: Line) -> Content:
    source = line.labels[0].source if line.labels else line.photo.source
    label_file = tag("div", html.prose(Path(source).name), style=_UNBROKEN)
    return tag("small", html.prose(Path(line.photo.path).name), label_file, title=source)


def _pages(judged: Judged) -> Content:
    def errors_in(lines: Sequence[Line]) -> int:
        return sum(line.verdict is not Verdict.RIGHT for line in lines)

    def page(lines: Sequence[Line]) -> Content:
        photo = lines[0].photo
        boxes = [(box.points, html.GREY) for box in photo.boxes if box.text is None]
        for line in lines:
            is_matched = line.verdict in (Verdict.RIGHT, Verdict.CASE_OR_SPACES, Verdict.MISREAD)
            boxes += [] if is_matched else [(label.points, BLUE) for label in line.labels]
            boxes += [
                (each.points, html.GREEN if line.verdict is Verdict.RIGHT else html.RED) for each in line.readings
            ]
        outlines = [(np.array(points), colour) for points, colour in boxes]
        picture = html.thumbnail(_pixels(photo.path), outlines, width=PAGE_SIDE, height=PAGE_SIDE)
        return html.folded([html.prose(Path(photo.path).name), f": {errors_in(lines):,} errors"], picture)

    worst = sorted((lines for lines in judged if errors_in(lines) and not lines[0].photo.is_crop), key=errors_in)
    legend = "Green boxes are read correctly and red ones are not. Blue labels match no box, and grey ones are ignored."
    pages = list(map(page, worst[::-1][:MOST_PAGES]))
    return [tag("h2", "The photos with the most errors"), tag("p", legend), pages] if pages else None


def _cut_offs(rows: list[analysis.CutOff]) -> Content:
    def row(cut_off: analysis.CutOff) -> list[Content]:
        kept = cut_off.right_kept + cut_off.wrong_kept
        return [*cut_off, f"{cut_off.right_kept / kept:.3f}" if kept else None]

    headings = ["Cut-off", "Right, kept", "Wrong, kept", "Right, rejected", "Wrong, rejected", "Precision"]
    return [
        tag("h2", "A confidence cut-off"),
        tag("p", "To reject the readings below a confidence, set the recogniser's score_thresh in pipeline.yaml."),
        html.table(headings, map(row, rows)),
    ]
