"""The page that shows what a pair reads, what changed, and what is still wrong."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ppocr.training.reporting import html
from ppocr.training.reporting.html import Content, tag

from . import analysis, crops, scoring
from .analysis import Error, Fault
from .models import KINDS
from .photos import Photo
from .reading import Pair
from .scoring import Reading, Readings

MOST_PHOTOS, MOST_ERRORS, MOST_TEXTS = 30, 40, 8
BLUE = (220, 130, 30)  # BGR
_ROWS = {"before": "Before", "tuning_alone": "The starting pair with tuned settings", "after": "After"}


def write_report(
    path: Path,
    result: dict[str, Any],
    photos: Sequence[Photo],
    readings: Readings,
    pair: Pair,
    before: Readings | None = None,
    other_photos: Sequence[Photo] = (),
) -> None:
    """`result` has either one pair's figures, or those before and after. Labels of `other_photos` are checked too."""
    html.write_page(
        path,
        "Fine-tuning report" if before else "Pipeline report",
        _scores(result, len(photos)),
        _changes(photos, before, readings) if before else None,
        _errors(list(analysis.errors_in(photos, readings, pair))),
        _doubts(analysis.doubtful_labels([*photos, *other_photos], pair)),
        _cut_offs(analysis.cut_offs(photos, readings)),
    )


def _scores(result: dict[str, Any], photo_count: int) -> Content:
    def row(title: str, figures: dict[str, Any]) -> list[Content]:
        cells = [
            "{:.3f} ({:.2f} to {:.2f})".format(figures[name], *figures[f"{name}_interval"]) for name in scoring.FIGURES
        ]
        return [title, *cells, figures["correct"], figures["predicted"], figures["labelled"]]

    rows = [row(title, result[key]) for key, title in _ROWS.items() if key in result] or [row("This pair", result)]
    return [
        [html.notice("info", line) for line in outcome(result)] if "before" in result else None,
        tag("h2", "Score"),
        tag(
            "p",
            f"On {photo_count:,} images. A text counts when its box matches and it is read exactly. "
            "The 95% intervals are in brackets.",
        ),
        html.table(["", "Precision", "Recall", "F1", "Right", "Read", "Labelled"], rows),
        html.table(
            ["The detector's setting", "Value"], [[name, str(value)] for name, value in result["settings"].items()]
        ),
    ]


def outcome(result: dict[str, Any]) -> list[str]:
    """A fine-tuning's result in sentences."""
    before, after, (low, high) = result["before"]["f1"], result["after"]["f1"], result["f1_gain_interval"]
    verdict = "is more than noise" if low > 0 or high < 0 else "may be noise"
    data = result["data"]
    return [
        f"F1 went from {before:.3f} to {after:.3f}. The change {verdict} (95% interval: {low:+.2f} to {high:+.2f}).",
        f"{data['val_texts_also_in_training']:,} of the {data['val_texts']:,} validation texts also occur in training.",
        *(f"Fine-tuning did not improve the {KINDS[task]}, so the starting one was kept." for task in result["kept"]),
        *["Some texts are upside down, so a direction classifier was added."] * bool(result.get("has_classifier")),
    ]


def _changes(photos: Sequence[Photo], before: Readings, after: Readings) -> Content:
    def merit(readings: Readings) -> np.ndarray:
        """A wrong reading that turns into none has fixed nothing, unless it was the photo's only error."""
        right, read, labelled = scoring.counts_of(photos, readings).T
        return right + ((right == read) & (right == labelled))

    gains = merit(after) - merit(before)
    sections: list[Content] = []
    for title, change in (("Photos that were fixed", gains), ("Photos that got worse", -gains)):
        places = [index for index in np.argsort(-change, kind="stable").tolist() if change[index] > 0]
        cards = [_before_and_after(photos[index], before[index], after[index]) for index in places[:MOST_PHOTOS]]
        sections += [tag("h2", f"{title} ({len(places):,})"), _legend() if cards else None, html.gallery(cards)]
    return sections


def _legend() -> Content:
    return tag("p", "Green boxes are read correctly and red ones are not. Blue ones are missed, and grey ones ignored.")


def _before_and_after(photo: Photo, before: Sequence[Reading], after: Sequence[Reading]) -> Content:
    pixels = photo.pixels()

    def drawn(title: str, readings: Sequence[Reading]) -> Content:
        pairs, missed, false = scoring.match(photo, [reading.points for reading in readings])
        right = [box for label, box in pairs if photo.boxes[label].text == readings[box].text]
        wrong = [*(box for _, box in pairs if box not in right), *false]
        boxes = [(box.points, html.GREY) for box in photo.boxes if box.is_ignored]
        boxes += [(photo.boxes[label].points, BLUE) for label in missed]
        boxes += [(readings[box].points, html.GREEN if box in right else html.RED) for box in right + wrong]
        texts = _texts([readings[box].text for box in wrong + right])
        return [
            html.thumbnail(pixels, [(np.array(points), colour) for points, colour in boxes]),
            tag("div", title, texts),
        ]

    labels = ["Labels: ", _texts([box.text for box in photo.texts])]
    return html.card([drawn("Before: ", before), drawn("After: ", after)], labels, _place(photo.source, photo))


def _texts(texts: list[str]) -> Content:
    return (
        [[html.label(text), " "] for text in texts[:MOST_TEXTS]],
        "…" * (len(texts) > MOST_TEXTS),
        "nothing" * (not texts),
    )


def _place(source: str, photo: Photo) -> Content:
    return tag("small", html.prose(source), ", ", html.prose(Path(photo.path).name))


def _errors(errors: list[Error]) -> Content:
    counts = Counter(error.fault for error in errors)
    sections: list[Content] = [
        tag("h2", f"Remaining errors ({len(errors):,})"),
        html.table(["At fault", "Error", "Count"], [[*fault.value, counts[fault]] for fault in Fault]),
    ]
    for fault in filter(counts.get, Fault):
        shown = [error for error in errors if error.fault == fault][:MOST_ERRORS]
        sections += [tag("h3", ": ".join(fault.value)), html.gallery(map(_error_card, shown))]
    return sections


def _error_card(error: Error) -> Content:
    _, photo, label, reading = error
    points = reading.points if reading else label.points if label else None
    crop = photo.pixels() if photo.is_crop else crops.cut(photo.pixels(), points)
    return html.card(
        html.thumbnail(crop, height=96),
        ["Label: ", html.label(label.text)] if label else None,
        ["Read: ", html.label(reading.text), f" ({reading.confidence:.2f})"] if reading else None,
        _place(label.source if label else photo.source, photo),
    )


def _doubts(doubts: list[Error]) -> Content:
    return [
        tag("h2", f"Labels most likely to be wrong ({len(doubts):,})"),
        tag(
            "p",
            "The recogniser reads something else in these labelled boxes, and is sure of it. The surest come first. "
            "A sure reading under “A box matches no label” may be a text that nobody labelled.",
        ),
        html.gallery(map(_error_card, doubts[:MOST_ERRORS])),
    ]


def _cut_offs(rows: list[analysis.CutOff]) -> Content:
    def row(cut_off: analysis.CutOff) -> list[Content]:
        kept = cut_off.right_kept + cut_off.wrong_kept
        return [*cut_off, f"{cut_off.right_kept / kept:.3f}" if kept else None]

    headings = [
        "Cut-off",
        "Right, let through",
        "Wrong, let through",
        "Right, rejected",
        "Wrong, rejected",
        "Precision",
    ]
    return [
        tag("h2", "A confidence cut-off"),
        tag("p", "To reject the readings below a confidence, set the recogniser's score_thresh in pipeline.yaml."),
        html.table(headings, map(row, rows)),
    ]
