"""The XML that CVAT exports as "CVAT for images"."""

from __future__ import annotations

from typing import Iterator
from xml.etree.ElementTree import Element

from ..box_geometry import rectangle, rotated
from .adapter import Entry, Format, LabelFile, Shape, is_set, number, pairs_in, size_or_none, starts_like, xml_root
from .text_fields import choose_texts, fields_of


def read(file: LabelFile) -> Iterator[Entry]:
    root = file.xml()
    if root.find("track") is not None:
        raise ValueError('it has the tracks of "CVAT for video". Export the task as "CVAT for images"')
    for place, image in enumerate(root.findall("image"), 1):
        shapes = [_shape(element) for element in image if element.tag not in ("tag", "skeleton", "cuboid")]
        name = "/".join(filter(None, [image.get("subset"), image.attrib["name"]]))  # a project has a folder for each
        yield Entry(place, name, shapes, size_or_none(image.get("width"), image.get("height")))


def _shape(element: Element) -> Shape:
    def values(*names: str) -> list[float]:
        return [number(element.attrib[name]) for name in names]

    if element.tag == "box":
        points = rectangle(*values("xtl", "ytl", "xbr", "ybr"))
    elif element.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        points = rectangle(x - across, y - down, x + across, y + down)
    elif element.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        points = rectangle(left, top, left + width, top + height)
    else:
        points = pairs_in(element.attrib["points"])
    attributes = {each.attrib["name"]: each.text or "" for each in element.findall("attribute")}
    is_ignored = any(is_set(attributes.get(flag)) for flag in ("ignore", "difficult"))
    return Shape(
        rotated(points, float(element.get("rotation", 0))),
        fields=fields_of(element.get("label"), attributes),
        is_ignored=is_ignored or element.tag not in ("box", "polygon"),
    )


FORMAT = Format("CVAT's XML", (".xml",), starts_like(xml_root("annotations")), read, settle=choose_texts)
