"""ALTO, versions 1 to 4: a box for each `TextLine`."""

from __future__ import annotations

from typing import Iterator
from xml.etree.ElementTree import Element

from ..box_geometry import rectangle
from .adapter import Entry, Format, LabelFile, Shape, number, pairs_in, size_or_none, starts_like, xml_root

SIDES = ("HPOS", "VPOS", "WIDTH", "HEIGHT")


def read(file: LabelFile) -> Iterator[Entry]:
    root = file.xml()
    pages = root.findall("Layout/Page")
    if len(pages) != 1:
        raise ValueError(f"it has {len(pages)} pages, and a file is read as one image's")
    size = size_or_none(pages[0].get("WIDTH"), pages[0].get("HEIGHT"))
    unit = root.findtext("Description/MeasurementUnit", "pixel").strip()
    if unit != "pixel" and not size:
        raise ValueError(f"it measures in {unit}, and its Page has no WIDTH and HEIGHT to turn that into pixels")
    shapes = [Shape(_outline(line), _text(line)) for line in root.iter("TextLine")]
    untranscribed = [block for block in root.iter("TextBlock") if block.find("TextLine") is None]
    shapes += [Shape(outline, is_ignored=True) for outline in map(_outline, untranscribed) if outline]
    yield Entry(0, root.findtext("Description/sourceImageInformation/fileName", "").strip(), shapes, size)


def _outline(element: Element) -> list[list[float]]:
    polygon = element.find("Shape/Polygon")
    if polygon is not None:
        return pairs_in(polygon.attrib["POINTS"])
    if not all(map(element.get, SIDES)):
        return []
    left, top, width, height = (number(element.attrib[side]) for side in SIDES)
    return rectangle(left, top, left + width, top + height)


def _text(line: Element) -> str:
    """As printed: a hyphenated word's CONTENT and its HYP, not the whole word in SUBS_CONTENT."""
    gap = "" if line.find("SP") is not None else " "
    starts = {"String": gap, "SP": " ", "HYP": ""}
    pieces = (starts[child.tag] + child.get("CONTENT", "") for child in line if child.tag in starts)
    return "".join(pieces).replace("\xad", "-").strip(" ")


FORMAT = Format("ALTO", (".xml", ".alto"), starts_like(xml_root("alto")), read, is_per_image=True)
