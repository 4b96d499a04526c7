"""LabelMe's and X-AnyLabeling's JSON."""

from __future__ import annotations

import math
from typing import Any, Iterator

from ..box_geometry import rectangle
from .adapter import Entry, Format, LabelFile, Shape, is_set, size_or_none, starts_like
from .text_fields import choose_texts, fields_of

# Text is there, so they are no background; but they do not outline it.
IGNORED_SHAPES = ("point", "points", "line", "linestrip", "circle", "cuboid", "mask")


def read(file: LabelFile) -> Iterator[Entry]:
    content = file.json()
    # Only X-AnyLabeling writes this key. Unlike LabelMe, it shows a photo without its EXIF orientation.
    is_as_stored = any("difficult" in shape for shape in content["shapes"])
    size = size_or_none(content.get("imageWidth"), content.get("imageHeight"))
    yield Entry(0, str(content.get("imagePath") or ""), list(map(_shape, content["shapes"])), size, is_as_stored)


def _shape(shape: dict[str, Any]) -> Shape:
    points = shape["points"]
    kind = str(shape.get("shape_type")).strip().lower()
    if kind == "rectangle" and len(points) == 2:
        points = rectangle(*points[0], *points[1])
    if kind == "circle":
        x, y = points[0]
        radius = math.dist(*points)
        points = rectangle(x - radius, y - radius, x + radius, y + radius)
    typed = {name: shape.get(name) for name in ("description", "text")}
    is_difficult = is_set(shape.get("difficult")) or is_set((shape.get("flags") or {}).get("difficult"))
    fields = fields_of(shape.get("label"), shape.get("attributes") or {}, typed)
    return Shape(points, fields=fields, is_ignored=is_difficult or kind in IGNORED_SHAPES)


FORMAT = Format(
    "LabelMe's or X-AnyLabeling's JSON",
    (".json",),
    starts_like(r'\s*\{.*?"(shapes|imagePath|imageData)"\s*:'),
    read,
    is_per_image=True,
    settle=choose_texts,
)
