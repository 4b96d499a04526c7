"""Label Studio's JSON export. Its predictions and drafts are unchecked, and are not read."""

from __future__ import annotations

import re
import urllib.parse
from typing import Any, Iterator

from ..box_geometry import rectangle, rotated
from ..image_paths import looks_like_image
from ..settings import LabelKind
from .adapter import Entry, Format, LabelFile, Shape, one_line, pairs_in, size_or_none
from .text_fields import choose_texts, fields_of


def recognise(name: str, start: str) -> LabelKind | None:
    if not (re.match(r'\s*\[\s*\{.*?"annotations"\s*:', start, re.DOTALL) and re.search('"(result|data)"', start)):
        return None
    return LabelKind.TEXTS if '"textarea"' in start and '"original_width"' not in start else LabelKind.BOXES


def read(file: LabelFile) -> Iterator[Entry]:
    for number, task in enumerate(file.json(), 1):
        annotations = [each for each in task["annotations"] if not each.get("was_cancelled")]
        if not annotations:
            continue
        chosen = max(annotations, key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or ""))
        results = [result for result in chosen["result"] if "value" in result]
        regions: dict[Any, list[dict[str, Any]]] = {}  # an outline, its class and its text share an id
        for index, result in enumerate(results):
            if "original_width" in result:
                regions.setdefault(result.get("id", index), []).append(result)
        texts = [_text(result) for result in results if result["type"] == "textarea"]
        if texts and not regions:
            yield Entry(number, _image(task["data"]), one_line("\n".join(texts).splitlines()))
            continue
        first = next(iter(regions.values()), [{}])[0]
        size = size_or_none(first.get("original_width"), first.get("original_height"))
        yield Entry(number, _image(task["data"]), list(map(_shape, regions.values())), size)


def _image(data: dict[str, Any]) -> str:
    """The path in an upload's address, a local file's or a bucket's. Nothing is fetched."""
    for address in (urllib.parse.urlsplit(value) for value in data.values() if isinstance(value, str)):
        path = urllib.parse.unquote(address.query[2:] if address.query.startswith("d=") else address.path)
        if looks_like_image(path):
            return path.lstrip("/")
    raise ValueError(f"a task has no image: {str(data)[:80]}")


def _text(result: dict[str, Any]) -> str:
    text = result["value"]["text"]
    return text if isinstance(text, str) else "\n".join(text)


def _shape(results: list[dict[str, Any]]) -> Shape:
    value = {key: each for result in results for key, each in result["value"].items()}
    across = float(results[0]["original_width"]) / 100
    down = float(results[0]["original_height"]) / 100
    if "points" in value:
        points = [[round(x * across, 2), round(y * down, 2)] for x, y in pairs_in(sum(value["points"], []))]
    elif "width" in value and "height" in value:
        x, y, width, height = (float(value[name]) for name in ("x", "y", "width", "height"))
        sides = (x * across, y * down, (x + width) * across, (y + height) * down)
        points = rectangle(*(round(side, 2) for side in sides))
        points = rotated(points, float(value.get("rotation") or 0), points[0])
    else:  # a brush stroke, an ellipse or a key point
        points = []
    texts = {result["from_name"]: _text(result) for result in results if result["type"] == "textarea"}
    if len(texts) == 1:  # whatever the project calls it
        texts = dict.fromkeys(["text"], *texts.values())
    labels = [label for key, labels in value.items() if key.endswith("labels") for label in labels]
    return Shape(points, fields=fields_of(next(iter(labels), None), texts))


FORMAT = Format("Label Studio's JSON", (".json",), recognise, read, settle=choose_texts)
