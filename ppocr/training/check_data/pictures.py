"""The page's pictures: samples as they are on disk, and as the model sees them."""

from __future__ import annotations

import itertools
from typing import Any, Collection, Iterator

import numpy as np

from ..data.labels.boxes import Box, boxes_in
from ..data.loading.datasets import Dataset, LabelDataset
from ..data.loading.guards import Sample
from ..data.loading.sampling import Task
from ..data.section import Section
from ..reporting import html
from .inspection import Inspection
from .inspector import decoded
from .tracing import Trace

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
PICTURE_SIZE = 260  # four to a row
LINE_WIDTH = 320  # a line of text keeps the width that most recognisers give it
NOT_FOUND = None, None


def originals(inspection: Inspection, sources: Collection[str]) -> dict[str, tuple[html.Content, str | None]]:
    """The picture and the label of the samples at these places, whether or not they are usable."""
    dataset = inspection.dataset
    found = dataset.labels.originals(sources) if isinstance(dataset, LabelDataset) else _traced(dataset, sources)
    return {source: (_on_disk(dataset.section, image, label), label) for source, (image, label) in found.items()}


def _traced(dataset: Dataset, sources: Collection[str]) -> dict[str, tuple[Any, str | None]]:
    reader = dataset.reader
    keys = {reader.source(key): key for key in dataset.keys if reader.source(key) in sources}
    traces = {source: Trace(reader, Task(1, 0, [key])) for source, key in keys.items()}
    return {source: (trace.content, trace.first_label) for source, trace in traces.items()}


def _on_disk(section: Section, image: bytes | str | None, label: str | None) -> html.Content:
    pixels = decoded(image, section.ignores_orientation)
    return None if pixels is None else _drawn(pixels, boxes_in(label))


def _drawn(pixels: np.ndarray, boxes: list[Box]) -> html.Markup:
    outlines = [(np.array(box.points, np.float32), html.GREY if box.is_ignored else html.GREEN) for box in boxes]
    is_line = not boxes and pixels.shape[1] > 3 * pixels.shape[0]
    return html.thumbnail(pixels, outlines, width=LINE_WIDTH if is_line else PICTURE_SIZE, height=PICTURE_SIZE)


def previews(inspection: Inspection, count: int) -> Iterator[tuple[html.Content, str | None, str]]:
    """For some usable samples: the pictures before and after the transforms, the final label, and a caption."""
    dataset = inspection.dataset
    failed = {source for finding in inspection.failures.values() for source, _ in finding.places}
    places = [
        place for place in dataset.spread(count) if dataset.can_transform and inspection.source(place) not in failed
    ]
    before = originals(inspection, set(map(inspection.source, places)))
    for number, (place, size) in enumerate(zip(places, itertools.cycle(dataset.input_sizes))):
        trace = Trace(dataset.reader, Task(1, number, [dataset.keys[place]], size, dataset.audit.time_steps))
        source = inspection.source(place)
        failures = trace.loaded.failures
        pixels = None if failures else _viewable(trace.sample, dataset.section)
        if pixels is None:
            after = None
            remark = failures[0][2] if failures else "The model's input is not an image."
        else:
            after = _drawn(pixels, _final_boxes(trace.sample, pixels))
            remark = f"{pixels.shape[1]} x {pixels.shape[0]} pixels"
        yield [before.get(source, NOT_FOUND)[0], after], trace.last_label, f"{source}, {remark}"


def _viewable(sample: Sample, section: Section) -> np.ndarray | None:
    """The model's input as 8-bit BGR."""
    candidates = (sample.get(name) for name in ("image", *section.field_names))
    image: Any = next((each for each in candidates if isinstance(each, np.ndarray) and each.ndim == 3), None)
    if image is None or not image.size or not {image.shape[0], image.shape[2]} & {1, 3}:
        return None
    if image.shape[0] in (1, 3):
        image = image.transpose(1, 2, 0)
    pixels = np.broadcast_to(_unnormalised(np.nan_to_num(image), section), (*image.shape[:2], 3))
    is_rgb = section.arguments("DecodeImage").get("img_mode", "RGB") == "RGB"
    return np.ascontiguousarray((pixels[:, :, ::-1] if is_rgb else pixels).round().clip(0, 255), np.uint8)


def _unnormalised(image: np.ndarray, section: Section) -> np.ndarray:
    if image.dtype == np.uint8:
        return image
    mean: Any = 0.5
    std: Any = 0.5
    if "NormalizeImage" in section.transform_names and image.shape[2] == 3:
        arguments = section.arguments("NormalizeImage")
        mean = arguments.get("mean") or IMAGENET_MEAN
        std = arguments.get("std") or IMAGENET_STD
    pixels = 255 * (image * np.array(std) + np.array(mean))
    if pixels.min() < -1 or pixels.max() > 256:  # a family with a normalisation of its own
        pixels = 255 * (pixels - pixels.min()) / max(np.ptp(pixels), 1e-6)
    return pixels


def _final_boxes(sample: Sample, pixels: np.ndarray) -> list[Box]:
    outlines = sample.get("polys", [])
    scale = np.ones(2)
    if "shape" in sample and len(outlines):  # evaluation resizes the image, and leaves the boxes as they were
        scale = np.array(sample["shape"][3:1:-1], float)
    ignored = itertools.chain(sample.get("ignore_tags", []), itertools.repeat(False))
    return [
        Box((np.reshape(points, (-1, 2)) * scale).tolist(), is_ignored=bool(flag))
        for points, flag in zip(outlines, ignored)
    ]
