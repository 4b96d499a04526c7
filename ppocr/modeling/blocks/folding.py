"""Re-parameterisation: merging linear branches and their BatchNorm into one convolution for inference."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from paddle import nn


class Kernel(NamedTuple):
    weight: np.ndarray
    bias: np.ndarray


def reparameterize(model: nn.Layer) -> None:
    """Merges every block that can be merged. The model can then be evaluated and exported, but not trained."""
    if hasattr(model, "rep"):
        model.rep()
    for child in model.children():
        reparameterize(child)


def kernel_of(conv: nn.Layer) -> Kernel:
    weight = conv.weight.numpy()
    bias = np.zeros(conv._out_channels, weight.dtype) if conv.bias is None else conv.bias.numpy()
    return Kernel(weight, bias)


def identity_kernel(channels: int, groups: int) -> Kernel:
    per_group = channels // groups
    weight = np.tile(np.eye(per_group, dtype="float32"), (groups, 1))
    return Kernel(weight[:, :, None, None], np.zeros(channels, "float32"))


def normalised(kernel: Kernel, norm: nn.Layer, out_axis: int = 0) -> Kernel:
    """The kernel that does the work of `kernel` followed by `norm` with its stored statistics."""
    scale = norm.weight.numpy() / np.sqrt(norm._variance.numpy() + norm._epsilon)
    shape = [-1 if axis == out_axis else 1 for axis in range(4)]
    return Kernel(kernel.weight * scale.reshape(shape), (kernel.bias - norm._mean.numpy()) * scale + norm.bias.numpy())


def fold(conv: nn.Layer, norm: nn.Layer) -> Kernel:
    return normalised(kernel_of(conv), norm, out_axis=int(isinstance(conv, nn.Conv2DTranspose)))


def dilated(kernel: Kernel, rate: int) -> Kernel:
    *channels, size, _ = kernel.weight.shape
    reach = rate * (size - 1) + 1
    weight = np.zeros([*channels, reach, reach], kernel.weight.dtype)
    weight[:, :, ::rate, ::rate] = kernel.weight
    return Kernel(weight, kernel.bias)


def summed(kernels: Sequence[Kernel]) -> Kernel:
    """The sum of square kernels of odd sizes, centre on centre."""
    size = max(kernel.weight.shape[-1] for kernel in kernels)
    padded = [np.pad(k.weight, [(0, 0)] * 2 + [((size - k.weight.shape[-1]) // 2,) * 2] * 2) for k in kernels]
    return Kernel(np.sum(padded, axis=0), np.sum([kernel.bias for kernel in kernels], axis=0))


def conv_like(conv: nn.Layer, kernel: Kernel) -> nn.Layer:
    """A new convolution with the geometry of `conv` and the values of `kernel`."""
    kind = nn.Conv2DTranspose if isinstance(conv, nn.Conv2DTranspose) else nn.Conv2D
    sizes = conv._in_channels, conv._out_channels, conv._kernel_size
    merged = kind(*sizes, stride=conv._stride, padding=conv._padding, groups=conv._groups)
    merged.weight.set_value(kernel.weight.astype("float32"))
    merged.bias.set_value(kernel.bias.astype("float32"))
    return merged
