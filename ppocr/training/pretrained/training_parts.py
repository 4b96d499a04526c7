"""Supplies what training needs and an inference model has lost: BatchNorm's statistics, and DB's threshold branch."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from typing import Any, Collection

import numpy as np
import paddle

from ..checkpoint.assigning import assign
from ..compat.families import Family
from ..compat.paddle_files import Arrays
from ..data.loading.batches import BatchSource
from ..runtime.tensors import sample_count, spans, take, to_tensors

MEASURED_SAMPLES = 48
MEASURED_IF_FROZEN = 8  # statistics that never change need only have the right scale
MEASURED_PIXELS = 16 * 640 * 640  # fewer large images will do
PIXELS_PER_PASS = 8 * 48 * 320
USUAL_THRESHOLD = 0.3


def threshold_branch(arrays: Arrays, keys: Collection[str]) -> Arrays:
    """DB's threshold branch, as the text branch with a constant output. A random one would disturb the neck."""
    made = {}
    for key in (key for key in keys if "head.thresh." in key and key not in arrays):
        twin = arrays.get(key.replace("head.thresh.", "head.binarize."))
        if twin is not None and key.endswith("conv3.weight"):
            made[key] = np.zeros_like(twin)
        elif twin is not None and key.endswith("conv3.bias"):
            made[key] = np.full_like(twin, math.log(USUAL_THRESHOLD / (1 - USUAL_THRESHOLD)))
        elif twin is not None:
            made[key] = twin
    return made


def measure_norms(
    model: Any, names: Collection[str], data: BatchSource, family: Family, is_frozen: bool = False
) -> None:
    """Gives these BatchNorm layers the statistics of real inputs, and a scale and shift that undo the change.

    In evaluation the model computes what it did before, and with a batch's own statistics nearly the same.
    """
    norms = {name: layer for name, layer in model.named_sublayers() if name in names}
    arrays = {}
    wanted = MEASURED_IF_FROZEN if is_frozen else MEASURED_SAMPLES
    for name, moments in _input_moments(model, norms, data, family, wanted).items():
        means, variances, counts = map(np.array, zip(*moments))
        mean = np.average(means, 0, counts)
        variance = np.average(variances + (means - mean) ** 2, 0, counts)
        norm = norms[name]
        gain = norm.weight.numpy() / np.sqrt(norm._variance.numpy() + norm._epsilon)
        arrays[f"{name}.bias"] = norm.bias.numpy() + (mean - norm._mean.numpy()) * gain
        arrays[f"{name}.weight"] = gain * np.sqrt(variance + norm._epsilon)
        arrays[f"{name}._mean"] = mean
        arrays[f"{name}._variance"] = variance
    assign(model, arrays)


def _input_moments(
    model: Any, norms: dict[str, Any], data: BatchSource, family: Family, wanted: int
) -> dict[str, list[Any]]:
    moments = defaultdict(list)
    name_of = {id(norm): name for name, norm in norms.items()}

    def observe(norm: Any, inputs: tuple[paddle.Tensor]) -> None:
        norm.training = False
        channels = np.moveaxis(inputs[0].numpy(), 1, 0).reshape(inputs[0].shape[1], -1)
        if np.isfinite(channels).all():
            moments[name_of[id(norm)]].append((channels.mean(1), channels.var(1), channels.shape[1]))

    samples = pixels = 0
    with contextlib.ExitStack() as stack:
        stack.callback(model.train)
        stack.callback(data.incidents.clear)  # these batches are loaded again when training starts
        stack.enter_context(paddle.no_grad())
        for norm in norms.values():
            stack.callback(norm.register_forward_pre_hook(observe).remove)
        indices = range(min(len(data.batch_sizes(1)), wanted))
        for batch in filter(len, stack.enter_context(contextlib.closing(data.batches(1, indices)))):
            size = math.prod(batch.fields[0].shape[-2:])
            for span in spans(sample_count(batch.fields), max(PIXELS_PER_PASS // size, 1)):
                model.eval()
                for norm in norms.values():
                    norm.training = True  # until it is called, so that no block merges it into a convolution
                family.call(model, to_tensors(take(batch.fields, span)))
                samples += span.stop - span.start
                pixels += (span.stop - span.start) * size
                if samples >= wanted or pixels >= MEASURED_PIXELS:
                    return moments
    return moments
