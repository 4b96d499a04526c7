"""PAGE XML, as Transkribus, eScriptorium and OCR-D write it: a box for each `TextLine`."""

from __future__ import annotations

from typing import Iterator
from xml.etree.ElementTree import Element

from .adapter import Entry, Format, LabelFile, Shape, pairs_in, size_or_none, starts_like, xml_root


def read(file: LabelFile) -> Iterator[Entry]:
    page = file.xml().find("Page")
    if page is None:
        raise ValueError("it has no Page")
    shapes = [Shape(_outline(line), _text(line)) for line in page.iter("TextLine")]
    # Such a region holds text, so it is no background; but nothing says where its lines are.
    unlined = [region for region in page.iter("TextRegion") if region.find(".//TextLine") is None]
    shapes += [Shape(_outline(region), is_ignored=True) for region in unlined]
    size = size_or_none(page.get("imageWidth"), page.get("imageHeight"))
    yield Entry(0, page.get("imageFilename", ""), shapes, size)


def _outline(element: Element) -> list[list[float]]:
    before_2013 = [point.attrib[axis] for point in element.findall("Coords/Point") for axis in "xy"]
    return pairs_in(before_2013 or "".join(coords.get("points", "") for coords in element.findall("Coords")))


def _text(element: Element) -> str:
    """Of several readings, the main one has the lowest index."""
    readings = sorted(element.findall("TextEquiv"), key=lambda reading: int(reading.get("index", 0)))
    own = readings[0].findtext("Unicode") if readings else None
    return own or " ".join(map(_text, element.findall("Word"))).strip()


FORMAT = Format("PAGE XML", (".xml",), starts_like(xml_root("PcGts")), read, is_per_image=True)
