"""Finds sizes that the network cannot take."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple, Tuple

from ..config import Config
from ..config.advice import as_overrides
from ..data.section import Section, sections_of
from .model_kinds import architectures
from .transforms import CROPS, LINE_RESIZERS

Shape = Tuple[int, ...]  # channels, height, width

DETECTION_STEP = 32  # the backbone halves the image five times, and the neck adds the levels up again
AXIS_NAMES = {"c": "channels", "h": "height", "w": "width"}
# Each transform's setting for a size, and the order of its axes.
SETTINGS = {
    **dict.fromkeys(LINE_RESIZERS, ("image_shape", "chw")),
    **dict.fromkeys(CROPS, ("size", "wh")),
    "DetResizeForTest": ("image_shape", "hw"),
    "RecConAug": ("image_shape", "hwc"),
}


class Size(NamedTuple):
    key: str
    value: Any
    axes: str

    def side(self, axis: str) -> int:
        return self.value[self.axes.index(axis)]

    @property
    def is_well_formed(self) -> bool:
        is_list = isinstance(self.value, list) and len(self.value) == len(self.axes)
        return is_list and all(type(side) is int and side > 0 for side in self.value)


def _sizes_in(section: Section) -> list[Size]:
    found = []
    for name in filter(SETTINGS.__contains__, section.transform_names):
        setting, axes = SETTINGS[name]
        if section.arguments(name).get(setting) is not None:
            found.append(Size(section.key(f"transforms.{name}.{setting}"), section.arguments(name)[setting], axes))
    return found


def _changed(config: Config, size: Size, value: list[int]) -> str:
    """The overrides for this key, and for its twin in the other section."""
    twins = [each for section in sections_of(config) for each in _sizes_in(section) if each[1:] == size[1:]]
    return as_overrides({each.key: value for each in [size, *twins]})


def impossible_sizes(section: Section) -> Iterator[str]:
    for size in _sizes_in(section):
        problem, better = _judge(size, section)
        if problem:
            remedy = f" Use {_changed(section.config, size, better)}" if better else ""
            yield f"{size.key} is {size.value}, but {problem}.{remedy}"
    scales = (section.sampler or {}).get("scales") or []
    if any(isinstance(scale, list) and scale[0] < scale[1] for scale in scales):
        upright = {"Train.sampler.scales": [sorted(scale, reverse=True) for scale in scales]}
        yield f"Train.sampler.scales is {scales}, but each is read as [width, height]. Use {as_overrides(upright)}"


def _judge(size: Size, section: Section) -> tuple[str | None, list[int] | None]:
    form = f"[{', '.join(map(AXIS_NAMES.__getitem__, size.axes))}]"
    value = size.value
    if not size.is_well_formed:
        return f"it must be {form}, in whole numbers above 0", None
    if "c" not in size.axes:
        is_width_free = size.axes == "hw" and section.arguments("DetResizeForTest").get("keep_ratio")
        if not any(side % DETECTION_STEP for side in value[: 1 if is_width_free else 2]):
            return None, None
        return f"each side must be a multiple of {DETECTION_STEP}", [side + -side % DETECTION_STEP for side in value]
    sides = dict(zip("chw", sorted(value)))
    if sides["c"] in (1, 3) and (size.side("c") not in (1, 3) or size.side("h") > size.side("w") > 3):
        return f"it is read as {form}", [sides[axis] for axis in size.axes]
    key, architecture = next(iter(architectures(section.config).items()))
    channels = architecture.get("in_channels", 3)
    if size.axes == "chw" and size.side("c") != channels:
        problem = f"the first number is the channels, and {key}.in_channels is {channels}"
        return problem, [channels, *value[1:]]
    return None, None


def _sound_line_sizes(section: Section) -> list[Size]:
    return [size for size in _sizes_in(section) if size.axes == "chw" and not _judge(size, section)[0]]


def other_height(section: Section) -> Iterator[str]:
    training = Section(section.config, "Train")
    heights = {size.key: [size.side("h")] for size in _sound_line_sizes(training)}
    if training.sampler:
        heights = {"Train.sampler.scales": [scale[1] for scale in training.sampler["scales"]]}
    for size in _sound_line_sizes(section) if not section.is_training else ():
        for key, trained in heights.items():
            if not min(trained) <= size.side("h") <= max(trained):
                better = [size.side("c"), sorted(trained)[len(trained) // 2], size.side("w")]
                yield (
                    f"{size.key} has a height of {size.side('h')}, but by {key} the model learns from lines of "
                    f"{better[1]}. Use {as_overrides({size.key: better})}"
                )


def misfit(section: Section, shape: Shape) -> Iterator[str]:
    """For a model that has failed on the section's images, which are of `shape`."""
    key, architecture = next(iter(architectures(section.config).items()))
    channels = architecture.get("in_channels", 3)
    if shape[0] != channels:
        yield f"{key}.in_channels is {channels}, but {section.key('transforms')} gives images of {shape[0]} channel(s)."
    others = [size for other in sections_of(section.config) for size in _sound_line_sizes(other)]
    for size in _sound_line_sizes(section):
        better = next((other for other in others if other.side("h") != size.side("h")), None)
        if better:
            yield (
                f"{size.key} is {size.value}, but {better.key} is {better.value}, and a recogniser is built for one "
                f"height. Use {as_overrides({size.key: better.value})}"
            )


def origin_of(section: Section) -> str:
    """The key that sets the size of the section's images."""
    if section.sampler:
        return "Train.sampler.scales"
    return [section.key("transforms"), *(size.key for size in _sizes_in(section))][-1]
