"""Re-parameterisation: merging linear branches and their BatchNorm into one convolution.

Export does it for good. It is differentiable, so a block whose BatchNorm is frozen also does it for each call.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.cpu.bridge import is_eager


class Kernel(NamedTuple):
    weight: Tensor
    bias: Tensor


def reparameterize(model: nn.Layer) -> None:
    """Merges every block that can be merged. The model can then be evaluated and exported, but not trained."""
    if hasattr(model, "rep"):
        model.rep()
    for child in model.children():
        reparameterize(child)


@paddle.jit.not_to_static
def can_merge(x: Tensor, *norms: nn.Layer | None) -> bool:
    """Whether these BatchNorm layers are affine for this call, because they use their stored statistics."""
    if not is_eager() or x.dtype != paddle.float32:
        return False
    return all(norm is None or getattr(norm, "_use_global_stats", False) or not norm.training for norm in norms)


def kernel_of(conv: nn.Layer) -> Kernel:
    return Kernel(
        conv.weight, paddle.zeros([conv._out_channels], conv.weight.dtype) if conv.bias is None else conv.bias
    )


def identity_kernel(channels: int, groups: int) -> Kernel:
    weight = paddle.eye(channels // groups).tile([groups, 1])
    return Kernel(weight.unsqueeze([2, 3]), paddle.zeros([channels]))


def normalised(kernel: Kernel, norm: nn.Layer, out_axis: int = 0) -> Kernel:
    """The kernel that does the work of `kernel` followed by `norm` with its stored statistics."""
    scale = norm.weight * paddle.rsqrt(norm._variance + norm._epsilon)
    shape = [-1 if axis == out_axis else 1 for axis in range(4)]
    return Kernel(kernel.weight * scale.reshape(shape), (kernel.bias - norm._mean) * scale + norm.bias)


def fold(conv: nn.Layer, norm: nn.Layer) -> Kernel:
    return normalised(kernel_of(conv), norm, out_axis=int(isinstance(conv, nn.Conv2DTranspose)))


def dilated(kernel: Kernel, rate: int) -> Kernel:
    if rate == 1:
        return kernel
    size = kernel.weight.shape[-1]
    spread = paddle.eye(rate * (size - 1) + 1)[::rate]  # moves row or column i to i * rate
    return Kernel(paddle.matmul(spread, paddle.matmul(kernel.weight, spread), transpose_x=True), kernel.bias)


def summed(kernels: Sequence[Kernel]) -> Kernel:
    """The sum of square kernels of odd sizes, centre on centre."""
    size = max(kernel.weight.shape[-1] for kernel in kernels)
    margins = [(size - kernel.weight.shape[-1]) // 2 for kernel in kernels]
    weights = [F.pad(k.weight, [margin] * 4) if margin else k.weight for k, margin in zip(kernels, margins)]
    return Kernel(paddle.add_n(weights), paddle.add_n([kernel.bias for kernel in kernels]))


def conv_like(conv: nn.Layer, kernel: Kernel) -> nn.Layer:
    """A new convolution with the geometry of `conv` and the values of `kernel`."""
    kind = nn.Conv2DTranspose if isinstance(conv, nn.Conv2DTranspose) else nn.Conv2D
    sizes = conv._in_channels, conv._out_channels, conv._kernel_size
    merged = kind(*sizes, stride=conv._stride, padding=conv._padding, groups=conv._groups)
    merged.weight.set_value(kernel.weight.detach().astype("float32"))
    merged.bias.set_value(kernel.bias.detach().astype("float32"))
    return merged
