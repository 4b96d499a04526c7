"""Lays the report out as one page, whose size does not grow with the data."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from ..data.loading.datasets import Dataset, LabelDataset
from ..reporting import html
from ..reporting.html import Content, prose, tag
from . import charts, pictures
from .inspection import ALTERED, DOUBTFUL, DUPLICATE, LEFT_OUT, Inspection, Problem
from .report import Report

PICTURED_PLACES = 8
LISTED_PLACES = 200
PREVIEWS = {"Train": 12, "Eval": 6}
EFFECTS = {
    LEFT_OUT: ("bad", "Left out"),
    ALTERED: ("warning", "Altered"),
    DOUBTFUL: ("warning", "Used, but worth a look"),
    DUPLICATE: ("warning", "Duplicates"),
}


def write_report(path: Path, config_path: str, report: Report) -> None:
    sections = [_section(inspection, report) for inspection in report.inspections]
    html.write_page(path, f"Data check: {Path(config_path).name}", _summary(report), sections)


def _lines(message: str) -> Content:
    return [tag("div", prose(line)) for line in message.splitlines()]


def _summary(report: Report) -> Content:
    notices = [
        html.notice("bad" if report.obstacle else "good", tag("b", report.verdict), _lines(report.obstacle or ""))
    ]
    if report.device_problem:
        notices.append(
            html.notice("warning", tag("b", "This machine lacks the device."), _lines(report.device_problem))
        )
    if report.forecast:
        notices.append(html.notice("info", _lines("\n".join(report.forecast.sentences()))))
    notices += [html.notice("warning", _lines(message)) for message in report.warnings]
    headings = ["Section", "Samples", "Usable", "Problems"]
    return notices, html.table(headings, map(_summary_row, report.inspections))


def _summary_row(inspection: Inspection) -> list[Content]:
    links = [
        tag("div", tag("a", str(cause), href=f"#{inspection.mode}-{number}"), " (", finding.count, ")")
        for number, (_, cause, finding) in enumerate(inspection.problems)
    ]
    name = tag("a", inspection.mode, href=f"#{inspection.mode}")
    if not inspection.dataset.is_read:
        return [name, None, None, "Could not be read"]
    return [name, inspection.dataset.audit.labels.count, inspection.usable, links or "None found"]


def _section(inspection: Inspection, report: Report) -> Content:
    dataset = inspection.dataset
    problems = inspection.problems
    pictured = {source for problem in problems for source, _ in problem.finding.places[:PICTURED_PLACES]}
    originals = pictures.originals(inspection, pictured)
    return [
        tag("h2", inspection.mode, id=inspection.mode),
        _origin(dataset),
        [html.notice("warning", tag("b", "Not fully checked."), _lines(gap)) for gap in dict.fromkeys(inspection.gaps)],
        [_problem(problem, f"{inspection.mode}-{n}", dataset, originals) for n, problem in enumerate(problems)],
        _previews(inspection),
        charts.lengths(inspection),
        charts.characters(inspection, report.inspections[0]),
        charts.classes(inspection),
        charts.sizes(inspection),
    ]


def _origin(dataset: Dataset) -> Content:
    section = dataset.section
    lines = [f"{section.dataset.get('name')}: {', '.join(section.label_files) or section.data_dir}"]
    lines += [f"{path}: recognised {'; '.join(found)}." for path, found in dataset.audit.labels.formats.items()]
    if dataset.is_read and dataset.can_transform and not dataset.is_audited:
        subject = "These labels have a format of their own"
        if not isinstance(dataset, LabelDataset):
            subject = "The checkout's own class reads this data"
        lines.append(f"{subject}, so each sample was checked by loading it through the recipe's transforms.")
    return [tag("p", prose(line)) for line in lines]


def _problem(problem: Problem, anchor: str, dataset: Dataset, originals: Mapping[str, Any]) -> Content:
    kind, effect = EFFECTS[problem.effect]
    finding = problem.finding
    cards = []
    for source, detail in finding.places[:PICTURED_PLACES]:
        picture, label = originals.get(source, pictures.NOT_FOUND)
        cards.append(html.card(picture, _text(label, dataset), tag("b", prose(source)), tag("small", prose(detail))))
    rest = finding.places[PICTURED_PLACES:LISTED_PLACES]
    listed = html.table(["Place", "Detail"], ([prose(source), prose(detail)] for source, detail in rest))
    more = f"The next {len(rest)} of {finding.count - PICTURED_PLACES:,} more"
    return [
        tag("h3", effect, ": ", str(problem.cause), " (", finding.count, ")", id=anchor),
        html.notice(kind, prose(finding.remedy)) if finding.remedy else None,
        html.gallery(cards),
        html.folded(more, listed) if rest else None,
    ]


def _text(label: str | None, dataset: Dataset) -> Content:
    return html.label(label) if label and not dataset.section.has_boxes else None


def _previews(inspection: Inspection) -> Content:
    cards = [
        html.card(shown, _text(label, inspection.dataset), tag("small", prose(caption)))
        for shown, label, caption in pictures.previews(inspection, PREVIEWS[inspection.mode])
    ]
    legend = "Each sample on disk and, below it, after the recipe's transforms."
    if inspection.dataset.section.has_boxes:
        legend += " Green boxes are text; grey boxes are ignored, as marked or as too small."
    return [tag("h3", "As the model sees it"), tag("p", legend), html.gallery(cards)] if cards else None
