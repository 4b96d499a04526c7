"""The page's figures: label lengths, characters, classes and sizes."""

from __future__ import annotations

import bisect
import itertools
import math
import unicodedata
from collections import Counter
from typing import Mapping

from ..reporting import html
from ..reporting.html import Bar, Content, tag
from . import inspector
from .inspection import Inspection

MAX_BARS = 30
SIZE_BARS = 12
MAX_LISTED_CHARACTERS = 200
LONG_ENTRIES = "Dictionary entries of several characters"
THEIR_FATE = (
    "Labels are looked up one character (one Unicode code point) at a time, so each of these keeps a class that is "
    "never taught and never read. A label that holds one is spelt with its parts, and loses any part that has no line "
    "of its own in the dictionary."
)
SIZE_TITLES = {
    inspector.IMAGE_WIDTHS: "Image width, in pixels",
    inspector.IMAGE_HEIGHTS: "Image height, in pixels",
    inspector.BOX_LENGTHS: "Long side of a box, in pixels",
    inspector.BOX_HEIGHTS: "Short side of a box, in pixels",
    inspector.BOX_COUNTS: "Boxes in an image",
}


def histogram(counts: Mapping[int, int], most_bars: int, limit: int | None = None) -> list[Bar]:
    """No bar straddles `limit`, and those above it are flagged. The rarest large values share the last bar."""
    values = sorted(counts)
    start = values[0]
    bars = []
    totals = list(itertools.accumulate(counts[value] for value in values))
    bulk_end = values[bisect.bisect_left(totals, 0.99 * totals[-1]) if values[-1] - start >= most_bars else -1]
    width = math.ceil((bulk_end - start + 1) / most_bars)
    while start <= values[-1]:
        end = min(start + width - 1, values[-1]) if start <= bulk_end else values[-1]
        if limit is not None and start <= limit < end:
            end = limit
        count = sum(counts[value] for value in values if start <= value <= end)
        if not count:  # one empty bar for a whole gap
            end = next(value for value in values if value > end) - 1
        bars.append(Bar(start if start == end else [start, "–", end], count, limit is not None and start > limit))
        start = end + 1
    return bars


def lengths(inspection: Inspection) -> Content:
    audit = inspection.dataset.audit
    in_characters = inspection.tallies[inspector.LABEL_LENGTHS]
    needed_steps = inspection.tallies[inspector.NEEDED_STEPS]
    charts = []
    sentences = []
    if audit.time_steps and needed_steps:
        title = f"Time steps that a label needs; the model has {audit.time_steps}"
        charts.append(html.bar_chart(title, histogram(needed_steps, MAX_BARS, audit.time_steps)))
        sentences.append("CTC needs a step for each character, and one more between two equal characters. ")
    elif audit.time_steps:
        sentences.append(f"The model has {audit.time_steps} time steps. ")
    if in_characters:
        charts.append(html.bar_chart("Characters in a usable label", histogram(in_characters, MAX_BARS)))
    if audit.text:
        sentences.append(f"Labels of more than {audit.text.longest} characters are left out, and are not charted.")
    return [tag("h3", "Label lengths"), tag("p", sentences), html.gallery(charts)] if charts else None


def characters(inspection: Inspection, training: Inspection) -> Content:
    counts = inspection.characters
    unknown = inspection.unknown_characters
    if not counts:
        return None
    entries = inspection.known_characters if inspection is training else frozenset()
    long_entries = sorted(entry for entry in entries if len(entry) > 1)
    ranked = [Bar(_character(each), count, each in unknown) for each, count in counts.most_common()]
    charts = [html.bar_chart("Most frequent" if len(ranked) > MAX_BARS else "Frequency", ranked[:MAX_BARS])]
    if len(ranked) > MAX_BARS:
        charts.append(html.bar_chart("Rarest", ranked[MAX_BARS:][-MAX_BARS:]))
    lists = {"Outside the dictionary (red in the charts)": unknown}
    if inspection is training:
        unused = sorted(entries.difference(counts, long_entries))
        lists["In the dictionary but in no label"] = Counter(dict.fromkeys(unused, 0))
    elif training.characters:
        lists["In no training label"] = Counter({c: n for c, n in counts.items() if c not in training.characters})
    listed = [_character_list(title, found) for title, found in lists.items() if found]
    if long_entries:
        listed += [_character_list(LONG_ENTRIES, Counter(dict.fromkeys(long_entries, 0))), tag("p", THEIR_FATE)]
    return [tag("h3", "Characters"), tag("p", len(counts), " different characters."), listed, html.gallery(charts)]


def _character(character: str) -> Content:
    if character == " ":
        return tag("i", "space")
    # A Cyrillic A or a full-width digit looks like the character that the dictionary does have.
    name = ", ".join(f"U+{ord(each):04X} {unicodedata.name(each, '')}" for each in character if not each.isascii())
    return tag("span", html.label(character), title=name or None)


def _character_list(title: str, counts: Counter[str]) -> Content:
    shown = counts.most_common(MAX_LISTED_CHARACTERS)
    items = [[_character(each), tag("small", "×", count) if count else None, " "] for each, count in shown]
    return tag("p", tag("b", title, ", ", len(counts), ": "), items, "…" if len(counts) > len(shown) else None)


def classes(inspection: Inspection) -> Content:
    bars = [Bar(html.label(name), count) for name, count in inspection.tallies[inspector.CLASSES].most_common(MAX_BARS)]
    return [tag("h3", "Classes"), html.gallery([html.bar_chart("Samples in each class", bars)])] if bars else None


def sizes(inspection: Inspection) -> Content:
    tallies = {title: inspection.tallies[name] for name, title in SIZE_TITLES.items()}
    charts = [html.bar_chart(title, histogram(tally, SIZE_BARS)) for title, tally in tallies.items() if tally]
    return [tag("h3", "Sizes on disk"), html.gallery(charts)] if charts else None
