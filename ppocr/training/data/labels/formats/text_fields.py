"""Chooses which of a shape's fields is its text. Some people type it as the label, and others keep a class there."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Mapping

from ....errors import Refusal
from ..settings import LabelSettings
from .adapter import Entry, Shape, shapes_in

LABEL = "label"
MOST_CLASSES = 30
FEWEST_ALIKE = 10  # so many boxes with one label have a class, such as LP or 0, or else one text
_TEXT_FIELD = re.compile(
    "description|.*(text|transcri|ocr|string).*|content|value|words?|文本|文字|内容", re.IGNORECASE
)
_ABOUT_TEXT = re.compile("type|class|colou?r|lang|(?<![a-z])script|direction|orient|font|score|conf", re.IGNORECASE)
_CLASS_NAME = re.compile(r"[^\W\d]+([ -][^\W\d]+)?[ -]?\d?")


def fields_of(label: Any, *others: Mapping[str, Any]) -> dict[str, str]:
    """The label, and every other field that holds something typed."""
    fields = {name: value for other in others for name, value in other.items()}
    typed = {name: value for name, value in fields.items() if isinstance(value, str) or _is_typed_number(name, value)}
    return {name: str(value) for name, value in {**typed, LABEL: label}.items() if value not in (None, "")}


def _is_typed_number(name: str, value: Any) -> bool:
    return type(value) in (int, float) and bool(_TEXT_FIELD.fullmatch(name))


def choose_texts(parts: dict[str, list[Entry]], settings: LabelSettings) -> None:
    """Each part is decided alone, since each may have had another labeller. A class in one is a class in all."""
    shapes = {place: [shape for shape in shapes_in(part) if not shape.is_ignored] for place, part in parts.items()}
    labels = Counter(shape.fields.get(LABEL, "") for part in shapes.values() for shape in part)
    half = max(sum(labels.values()) / 2, 2)
    classes = {name for name, count in labels.items() if _is_class_name(name) and count > half}
    for part in shapes.values():
        if _field_of(part, set()) not in (LABEL, None):
            classes.update(shape.fields.get(LABEL, "") for shape in part)
    for place, part in shapes.items():
        chosen = _field_of(part, classes | {"", "text"})
        # A part that lacks the named field had no need of the setting.
        if settings.text_field and (chosen is None or any(settings.text_field in shape.fields for shape in part)):
            chosen = settings.text_field
        if chosen is None and settings.needs_box_texts:
            raise Refusal(_question(place, part, settings))
        for shape in part:
            shape.text = shape.fields.get(chosen or "", "")
            shape.is_ignored = shape.fields.get(LABEL) == "###"


def _is_class_name(label: str) -> bool:
    return bool(_CLASS_NAME.fullmatch(label)) and not label.isupper()


def _field_of(shapes: list[Shape], classes: set[str]) -> str | None:
    """The field that holds the texts: an empty name if none does, and None if that cannot be told."""
    counts = Counter(name for shape in shapes for name in shape.fields if name != LABEL)
    typed = [name for name in counts if _TEXT_FIELD.fullmatch(name) and not _ABOUT_TEXT.search(name)]
    labels = {shape.fields.get(LABEL, "") for shape in shapes}
    are_words = all(map(_is_class_name, labels))
    repeat = 2 * len(labels) <= len(shapes) and len(labels) <= MOST_CLASSES
    are_classes = labels <= classes or (are_words and repeat)
    if len(typed) > 1:
        return None
    if typed:
        is_a_remark = counts[typed[0]] > 2 and len({shape.fields.get(typed[0]) for shape in shapes} - {None}) == 1
        if are_classes or (2 * counts[typed[0]] > len(shapes) and (repeat or not is_a_remark)):
            return typed[0]
        return None if are_words or repeat or 2 * counts[typed[0]] > len(shapes) else LABEL
    if not are_classes:
        return None if (counts and repeat) or (len(labels) == 1 and len(shapes) >= FEWEST_ALIKE) else LABEL
    return "" if not counts and (labels <= classes or len(labels) == 1) else None


def _question(place: str, shapes: list[Shape], settings: LabelSettings) -> str:
    values: dict[str, dict[str, None]] = {}
    for shape in shapes:
        for name, value in shape.fields.items():
            values.setdefault(name, {})[value[:30]] = None
    choices = [f"  {settings.override('text_field', name)}   {list(found)[:3]}" for name, found in values.items()]
    return "\n".join(
        [
            f"It is unclear which field of the boxes in {place} is their text, and which a class or a remark. If none "
            "is the text, type it as each box's description or text attribute. Otherwise add its setting:",
            *choices,
        ]
    )
