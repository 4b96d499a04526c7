"""Reads from a traceback which part of a network failed, in this project's models and in a host's alike."""

from __future__ import annotations

import re
import traceback

from ..config import Config
from .model_kinds import architectures, name_in

PARTS = ("Transform", "Backbone", "Neck", "Head")
_SIZE_SETTING = re.compile(r"channels|dim|size|stride|heads")


def failing_part(error: BaseException) -> str | None:
    inside: dict[int, str] = {}
    for frame, _ in traceback.walk_tb(error.__traceback__):
        builder, owner = frame.f_code.co_name, frame.f_locals.get("self")
        if builder in (f"build_{part.lower()}" for part in PARTS):
            return builder.partition("_")[2].title()
        if id(owner) in inside:
            return inside[id(owner)]
        layers = getattr(owner, "_sub_layers", {})
        if "backbone" in layers:
            inside = {id(layers[part.lower()]): part for part in PARTS if part.lower() in layers}
    return None


def describe_part(config: Config, part: str, images: str) -> str:
    """Names the part and what feeds it, since the fault may lie in either. `images` says what the network was fed."""
    key, architecture = next(iter(architectures(config).items()))
    if key != "Architecture":
        return f"The {part} of one of Architecture.Models fails{f' on {images}' if images else ''}."

    def named(each: str) -> str:
        section = architecture[each] if name_in(architecture.get(each)) else {"name": "with no name"}
        sizes = [f"{setting}: {value}" for setting, value in section.items() if _SIZE_SETTING.search(str(setting))]
        return f"Architecture.{each} ({', '.join([name_in(section), *sizes])})"

    before = [each for each in PARTS[: PARTS.index(part)] if architecture.get(each)]
    if before:
        source = (
            f"what {' and '.join(map(named, before))} make{'s' * (len(before) == 1)}{f' of {images}' * bool(images)}"
        )
        return f"{named(part)} fails on {source}."
    circumstance = f"on {images}" if images else f"with Architecture.model_type {architecture.get('model_type')}"
    return f"{named(part)} fails {circumstance}."
