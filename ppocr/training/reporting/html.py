"""Builds self-contained pages. Only this module makes `Markup`; every other value is escaped, so labels stay text."""

from __future__ import annotations

import base64
import contextlib
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Iterable, Sequence, Union

import cv2
import numpy as np
from rapidfuzz.distance import Levenshtein

from ..errors import Refusal
from ..runtime import files

MAX_LABEL_LENGTH = 200
GREEN = (60, 170, 0)  # BGR
GREY = (150, 150, 150)
RED = (40, 40, 230)
# Characters that show as nothing, or that reorder the text around them. Joiners stay: scripts need them.
UNSEEN = re.compile("([\x00-\x1f\x7f-\xa0\xad\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff])")
_RTL = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
RIGHT_TO_LEFT_RUN = re.compile(f"([{_RTL}](?:[{_RTL} ]*[{_RTL}])?)")
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
:root { color-scheme: light dark; --line: #8885; --soft: #8882; --bar: #4a86c5; --bad: #d9453d; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 0 auto; padding: 1rem 1.5rem 4rem; }
body { overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid var(--line); }
h3 { margin: 1.8rem 0 .5rem; }
table { border-collapse: collapse; margin: .6rem 0; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th, td.number { overflow-wrap: normal; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
summary { cursor: pointer; }
small { opacity: .75; }
.label { white-space: pre-wrap; background: var(--soft); padding: 0 .2em; border-radius: 3px; }
.unseen { font: .7em monospace; border: 1px solid var(--bad); border-radius: 3px; padding: 0 2px; }
.notice { padding: .5rem .9rem; margin: .6rem 0; border-left: 5px solid var(--bar); background: var(--soft); }
.notice.good { border-color: #2e9e54; } .notice.warning { border-color: #dd9a1c; }
.notice.bad { border-color: var(--bad); }
.gallery { display: flex; flex-wrap: wrap; gap: .6rem; align-items: flex-start; margin: .6rem 0; }
figure { margin: 0; padding: .4rem; border: 1px solid var(--line); border-radius: 5px; max-width: 20rem; }
figcaption { font-size: .9em; }
img { display: block; max-width: 100%; outline: 1px solid var(--line); margin-bottom: .25rem; }
.chart { flex: 1 1 20rem; max-width: 34rem; }
.bars { display: grid; grid-template-columns: auto 1fr auto; gap: 2px .6rem; align-items: center; font-size: .9em; }
.bar { height: .9em; background: var(--bar); } .bar.flagged { background: var(--bad); }
"""


@dataclass(frozen=True)
class Markup:
    source: str


Content = Union[Markup, str, int, float, None, Iterable["Content"]]


@dataclass(frozen=True)
class Bar:
    name: Content
    count: int
    is_flagged: bool = False


def render(content: Content) -> str:
    if content is None:
        return ""
    if isinstance(content, Markup):
        return content.source
    if isinstance(content, str):
        return escape(content)
    if isinstance(content, (int, np.integer)):
        return f"{content:,}"
    if isinstance(content, (float, np.floating)):
        return f"{content:.4g}"
    return "".join(map(render, content))


def tag(name: str, /, *children: Content, **attributes: str | None) -> Markup:
    """An element. `class_` sets its class."""
    listed = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items() if value is not None)
    closing = "" if name in ("img", "br", "meta") else f"{render(children)}</{name}>"
    return Markup(f"<{name}{listed}>{closing}")


def label(text: str) -> Markup:
    """A user's text in its own writing direction, with its spaces kept and its invisible characters named."""
    return tag("bdi", _revealed(text[:MAX_LABEL_LENGTH]), "…" if len(text) > MAX_LABEL_LENGTH else "", class_="label")


def marked(text: str, other: str) -> Markup:
    """A user's text with the characters marked that `other` lacks."""
    shown = []
    for code in Levenshtein.opcodes(text, other):
        piece = text[code.src_start : code.src_end]
        if piece:  # In a box of its own, a piece would break the joining and the direction of the text around it.
            shown.append(
                tag("span" if code.tag == "equal" else "mark", label(piece) if UNSEEN.search(piece) else piece)
            )
    return tag("bdi", shown, class_="label") if text else tag("i", "nothing")


def prose(text: str) -> Content:
    """A message that may quote a user's text, which must not reorder the words and numbers around it."""
    pieces = RIGHT_TO_LEFT_RUN.split(text)
    return [tag("bdi", piece) if index % 2 else _revealed(piece) for index, piece in enumerate(pieces)]


def _revealed(text: str) -> Content:
    pieces = enumerate(UNSEEN.split(text))
    return [tag("bdi", f"U+{ord(piece):04X}", class_="unseen") if index % 2 else piece for index, piece in pieces]


def thumbnail(
    image: np.ndarray,
    boxes: Iterable[tuple[np.ndarray, tuple[int, int, int]]] = (),
    *,
    width: int = 320,
    height: int = 320,
) -> Markup:
    """An 8-bit BGR image, shrunk to fit. Each box is its points, in the image's pixels, and a colour."""
    scale = min(1.0, width / image.shape[1], height / image.shape[0])
    size = max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    for points, colour in boxes:
        corners = np.nan_to_num(np.asarray(points, np.float64).reshape(-1, 2) * scale).clip(-1e4, 1e4)
        cv2.polylines(small, [corners.round().astype(np.int32)], True, colour, 2, cv2.LINE_AA)
    content = base64.b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()).decode()
    return tag("img", src=f"data:image/jpeg;base64,{content}", alt="sample")


def card(picture: Content, *lines: Content) -> Markup:
    return tag("figure", picture, tag("figcaption", (tag("div", line) for line in lines if line is not None)))


def gallery(cards: Iterable[Content]) -> Markup:
    return tag("div", cards, class_="gallery")


def notice(kind: str, *content: Content) -> Markup:
    """`kind` is good, info, warning or bad."""
    return tag("div", content, class_=f"notice {kind}")


def folded(summary: Content, *content: Content) -> Markup:
    return tag("details", tag("summary", summary), content)


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]]) -> Markup:
    def cell(value: Content) -> Markup:
        return tag("td", value, class_="number" if isinstance(value, (int, float, np.number)) else None)

    head = tag("tr", (tag("th", heading) for heading in headings))
    return tag("table", head, (tag("tr", map(cell, row)) for row in rows))


def bar_chart(title: str, bars: Sequence[Bar]) -> Markup:
    most = max([bar.count for bar in bars] + [1])

    def row(bar: Bar) -> Content:
        length = f"width: max({100 * bar.count / most:.1f}%, {2 if bar.count else 0}px)"
        drawn = tag("div", class_="bar flagged" if bar.is_flagged else "bar", style=length)
        return tag("div", bar.name, class_="number"), drawn, tag("div", bar.count, class_="number")

    return tag("figure", tag("b", title), tag("div", map(row, bars), class_="bars"), class_="chart")


def require_page(page: Path, flag: str) -> None:
    """It must be new, or a page that one of our commands wrote."""
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise Refusal(f"{flag} {page}: name a page that ends in .html.")
    with contextlib.suppress(OSError), open(page, "rb") as file:  # writing it explains any other fault
        if render(POLICY).encode() not in file.read(1000):
            raise Refusal(f"{flag} {page} is a page that this command did not write. Name another.")


def write_page(path: Path, title: str, *body: Content) -> None:
    """Replaces the file in one step. The page runs no script and loads nothing."""
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": POLICY}),
        tag("title", title),
        tag("style", Markup(STYLE)),
    ]
    page = tag("html", tag("head", head), tag("body", tag("h1", title), body), lang="en")
    files.write_text(path, f"<!DOCTYPE html>\n{page.source}\n")
