"""COCO's JSON, with each text as a key or an attribute of its annotation."""

from __future__ import annotations

from typing import Any, Iterator

from ..box_geometry import rectangle, rotated
from .adapter import Entry, Format, LabelFile, Shape, is_set, number, pairs_in, size_or_none, starts_like
from .text_fields import choose_texts, fields_of


def read(file: LabelFile) -> Iterator[Entry]:
    content = file.json()
    categories = {category["id"]: category["name"] for category in content.get("categories") or []}
    shapes: dict[Any, list[Shape]] = {image["id"]: [] for image in content["images"]}
    if len(shapes) < len(content["images"]):
        raise ValueError("several images have one id, as after two files were joined. Give each file by itself")
    for annotation in content["annotations"]:
        if annotation["image_id"] not in shapes:
            raise ValueError(f"an annotation has the image_id {annotation['image_id']!r}, which no image has")
        shapes[annotation["image_id"]].append(_shape(annotation, categories.get(annotation.get("category_id"))))
    for place, image in enumerate(content["images"], 1):
        size = size_or_none(image.get("width"), image.get("height"))
        yield Entry(place, str(image["file_name"]), shapes[image["id"]], size)


def _shape(annotation: dict[str, Any], category: str | None) -> Shape:
    attributes = {**annotation, **(annotation.get("attributes") or {})}
    outlines = annotation.get("segmentation")
    if isinstance(outlines, list) and len(outlines) == 1 and outlines[0]:
        points = pairs_in(outlines[0])
    else:  # none, a mask, or several pieces
        left, top, width, height = map(number, annotation["bbox"])
        points = rotated(rectangle(left, top, left + width, top + height), float(attributes.get("rotation") or 0))
    is_ignored = any(is_set(attributes.get(flag)) for flag in ("iscrowd", "ignore", "difficult"))
    is_illegible = attributes.get("legibility") == "illegible"
    return Shape(points, fields=fields_of(category, attributes), is_ignored=is_ignored or is_illegible)


FORMAT = Format(
    "COCO's JSON",
    (".json",),
    starts_like(r'\s*\{.*?"(images|annotations)"\s*:\s*\[\s*\{[^{}]*"(file_name|image_id)"'),
    read,
    settle=choose_texts,
)
