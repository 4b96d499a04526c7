"""Random flips, turns, zooms and perspective for detection."""

from __future__ import annotations

import math
import random
from typing import Any, Mapping, Sequence

import numpy as np

from ppocr.data import polygons
from ppocr.data.sample import Sample, keep_boxes
from ppocr.data.view import GeometricTransform, View, fit_frame, move_points, rotation, translation
from ppocr.registry import construct, look_up, warn_once


def _interval(setting: str, value: float | Sequence[float]) -> tuple[float, float]:
    if isinstance(value, (int, float)):
        return value, value
    if len(value) != 2:
        raise ValueError(f"{setting} is {value!r}. Give one number, or the lowest and highest as [low, high].")
    return value[0], value[1]


class Fliplr(GeometricTransform):
    axis = 0

    def __init__(self, p: float = 1.0) -> None:
        self.p = p

    def plan(self, data: Sample, view: View) -> View:
        if random.random() >= self.p:
            return view
        matrix = np.eye(3)
        matrix[self.axis, [self.axis, 2]] = -1, (view.width, view.height)[self.axis] - 1
        data["polys"] = move_points(data["polys"], matrix)
        return view.mirror(matrix)


class Flipud(Fliplr):
    axis = 1


class Affine(GeometricTransform):
    def __init__(self, rotate: float | Sequence[float] = 0, p: float = 1.0, fit_output: bool = False) -> None:
        self.rotate = _interval("Affine.rotate", rotate)
        self.p = p
        self.fit_output = fit_output

    def plan(self, data: Sample, view: View) -> View:
        if random.random() >= self.p:
            return view
        width = view.width
        height = view.height
        matrix = rotation(random.uniform(*self.rotate), ((width - 1) / 2, (height - 1) / 2))
        if self.fit_output:
            matrix, width, height = fit_frame(matrix, width, height)
            width = width + 1
            height = height + 1
        data["polys"] = move_points(data["polys"], matrix)
        return view.warp(matrix, width, height, trims=not self.fit_output)


class Resize(GeometricTransform):
    def __init__(self, size: float | Sequence[float] = 1.0) -> None:
        self.size = _interval("Resize.size", size)

    def plan(self, data: Sample, view: View) -> View:
        zoom = random.uniform(*self.size)
        data["polys"] = data["polys"] * zoom
        return view.resize(max(int(view.width * zoom), 1), max(int(view.height * zoom), 1))


class IaaAugment(GeometricTransform):
    """Runs a list of `{type: ..., args: {...}}` steps."""

    def __init__(self, augmenter_args: Sequence[Mapping[str, Any]] | None = None) -> None:
        if augmenter_args is None:
            self.steps = [Fliplr(0.5), Affine((-10, 10)), Resize((0.5, 3))]
        else:
            self.steps = [self._step(entry) for entry in augmenter_args]

    @staticmethod
    def _step(entry: Mapping[str, Any]) -> GeometricTransform:
        if not isinstance(entry, Mapping) or "type" not in entry:
            raise ValueError(f"IaaAugment has the step {entry!r}. Write each like {{type: Fliplr, args: {{p: 0.5}}}}.")
        for key in set(entry) - {"type", "args"}:
            warn_once(f"The IaaAugment step {entry['type']} has {key} beside its args, so it is ignored.")
        steps: dict[str, type] = {step.__name__: step for step in (Affine, Fliplr, Flipud, Resize)}
        return construct(look_up("IaaAugment step", entry.get("type"), steps), entry.get("args"))

    def plan(self, data: Sample, view: View) -> View:
        for step in self.steps:
            view = step.plan(data, view)
        return view


class RandomPerspective(GeometricTransform):
    """Tilts, turns and shears. Boxes that collapse, or whose centre leaves the frame, are dropped."""

    def __init__(
        self,
        prob: float = 0.3,
        degrees: float = 0.0,
        scale: float = 0.2,
        shear: float = 5.0,
        perspective: float = 0.0002,
        fit_output: bool = True,
        fill_value: float | Sequence[float] = (123.675, 116.28, 103.53),
        min_area_ratio: float = 0.1,
    ) -> None:
        self.prob = prob
        self.degrees = degrees
        self.scale = scale
        self.shear = shear
        self.perspective = perspective
        self.fit_output = fit_output
        self.fill = tuple(np.broadcast_to(fill_value, 3).tolist())
        self.min_area_ratio = min_area_ratio

    def plan(self, data: Sample, view: View) -> View:
        if random.random() > self.prob:
            return view
        width = view.width
        height = view.height
        matrix = self._draw(max(width, height)) @ translation(-width / 2, -height / 2)
        if self.fit_output:
            matrix, width, height = fit_frame(matrix, width, height)
        else:
            matrix = translation(width / 2, height / 2) @ matrix
        before = data["polys"]
        after = move_points(data["polys"], matrix)
        centres = after.mean(axis=1)
        in_frame = ((centres > 0) & (centres < (width, height))).all(axis=1)
        keep_boxes(data, after, in_frame & (polygons.areas(after) > polygons.areas(before) * self.min_area_ratio))
        return view.warp(matrix, width, height, trims=not self.fit_output, fill=self.fill)

    def _draw(self, long_side: int) -> np.ndarray:
        strength = self.perspective * 640 / long_side  # The setting is stated for an image of 640 pixels.
        tilt = np.eye(3)
        slant = np.eye(3)
        tilt[2, :2] = [random.uniform(-strength, strength) for _ in "xy"]
        zoom = 1 + random.uniform(-self.scale, self.scale)
        turn = rotation(random.uniform(-self.degrees, self.degrees), scale=zoom)
        slant[[0, 1], [1, 0]] = [math.tan(math.radians(random.uniform(-self.shear, self.shear))) for _ in "xy"]
        return slant @ turn @ tilt
