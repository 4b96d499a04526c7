"""Whether encoded labels fit a CTC model's time steps. One that does not gives no loss and no gradient."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple, Sequence, Tuple

import numpy as np

from ...config.advice import as_overrides
from ..section import Section, sections_of

TimeSteps = Callable[[Tuple[int, ...]], int]


class CtcFields(NamedTuple):
    """Where the CTC label and its length are among a sample's fields."""

    label: int
    length: int

    @classmethod
    def of(cls, section: Section) -> CtcFields | None:
        names = section.field_names
        label = "label_ctc" if "label_ctc" in names else "label"
        return cls(names.index(label), names.index("length")) if {label, "length"} <= set(names) else None

    def needed_steps(self, fields: Sequence[Any]) -> np.ndarray:
        """For each sample of a batch, or for a single one. Two equal characters need a blank between them."""
        codes = np.atleast_2d(fields[self.label])
        lengths = np.ravel(fields[self.length])
        repeats = (codes[:, 1:] == codes[:, :-1]) & (np.arange(1, codes.shape[1]) < lengths[:, None])
        return lengths + repeats.sum(axis=1)


def widening_remedy(section: Section, time_steps: TimeSteps, shape: tuple[int, ...], needed: int) -> str:
    """Measures whether a wider input would help: some backbones pool to a fixed number of steps."""
    channels, height, width = shape
    wider = 16 * math.ceil(width * needed / max(time_steps(shape), 1) / 16)
    for candidate in (wider, wider + 32):
        try:
            helps = time_steps((channels, height, candidate)) >= needed
        except Exception:  # a model with position embeddings takes one size only
            break
        if helps:
            return f"{_width_setting(section, channels, height, candidate)} would give the {needed} steps needed."
    return (
        f"A wider image_shape does not give this model the {needed} steps needed. "
        "Cut those images into shorter lines, or choose another Architecture.Backbone."
    )


def _width_setting(section: Section, channels: int, height: int, width: int) -> str:
    if section.sampler:
        key = "max_w" if section.dataset.get("ds_width") else "scales"
        scales = [[width, scale if isinstance(scale, int) else scale[1]] for scale in section.sampler["scales"]]
        override = as_overrides({f"Train.sampler.{key}": scales if key == "scales" else width})
        return f"A width of {width} in Train.sampler.{key}, as by {override}"
    keys = [
        each.key(f"transforms.{name}.image_shape")
        for each in sections_of(section.config)
        for name in ("RecResizeImg", "SVTRRecResizeImg")
        if name in each.transform_names
    ]
    setting = f"image_shape: [{channels}, {height}, {width}] in the Train and Eval transforms"
    return f"{setting}, as by {as_overrides(dict.fromkeys(keys, [channels, height, width]))}" if keys else setting
