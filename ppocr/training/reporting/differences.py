"""Shows a text with the characters marked that another lacks."""

from __future__ import annotations

from rapidfuzz.distance import Levenshtein

from . import html
from .html import Content, tag


def marked(text: str, other: str) -> Content:
    pieces = [(code.tag, text[code.src_start : code.src_end]) for code in Levenshtein.opcodes(text, other)]
    shown = [tag("span" if kind == "equal" else "mark", _bare(piece)) for kind, piece in pieces if piece]
    return tag("bdi", shown, class_="label") if text else tag("i", "nothing")


def _bare(piece: str) -> Content:
    """A piece in a box of its own would break the joining and the direction of the text around it."""
    return html.label(piece) if html.UNSEEN.search(piece) else piece
