"""Re-parameterisation: merging linear branches and their BatchNorm into one convolution.

Export does it for good. It is differentiable, so a block whose BatchNorm is frozen also does it as it trains.
This file is vendored, so its imports are relative.
"""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator, NamedTuple, Sequence

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ..cpu.bridge import is_eager


class Kernel(NamedTuple):
    weight: Tensor
    bias: Tensor


class KernelCache:
    """Spares a block building its merged kernel for every call."""

    active: KernelCache | None = None

    def __init__(self) -> None:
        self._parameters: dict[nn.Layer, list[Tensor]] = {}
        self._constant: dict[nn.Layer, Kernel] = {}
        self._trained: dict[nn.Layer, tuple[Kernel, Kernel]] = {}  # as built, and the leaves that collect its gradient
        self._is_training = False

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """No weight may change while this is open, and no frozen one before it is opened again.

        The branches get their gradients as it closes, in one backward pass for all the micro-batches.
        """
        outer, KernelCache.active, self._is_training = KernelCache.active, self, paddle.is_grad_enabled()
        try:
            yield
            pairs = [pair for kernels in self._trained.values() for pair in zip(*kernels) if pair[1].grad is not None]
            if pairs:
                paddle.autograd.backward([built for built, _ in pairs], [leaf.grad for _, leaf in pairs])
        finally:
            KernelCache.active, self._trained = outer, {}

    def get(self, block: nn.Layer, build: Callable[[], Kernel]) -> Kernel:
        if block not in self._parameters:
            self._parameters[block] = block.parameters()
        if not self._is_training or all(tensor.stop_gradient for tensor in self._parameters[block]):
            if block not in self._constant:
                self._constant[block] = build()
            return self._constant[block]
        self._constant.pop(block, None)
        if block not in self._trained:
            with paddle.set_grad_enabled(True):  # a recomputed block's first pass has none
                built = build()
            self._trained[block] = built, Kernel(*map(_as_leaf, built))
        return self._trained[block][1]


def _as_leaf(tensor: Tensor) -> Tensor:
    leaf = tensor.detach()
    leaf.stop_gradient = tensor.stop_gradient
    return leaf


def cached(block: nn.Layer, build: Callable[[], Kernel]) -> Kernel:
    return KernelCache.active.get(block, build) if KernelCache.active else build()


def reparameterize(model: nn.Layer) -> None:
    """Merges every block that can be merged. The model can then be evaluated and exported, but not trained."""
    if hasattr(model, "rep") and not getattr(model, "is_repped", False):
        model.rep()
        model.is_repped = True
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


def _centred(weights: Sequence[Tensor]) -> list[Tensor]:
    """Square filters of odd sizes, padded to the largest."""
    margins = [(max(each.shape[-1] for each in weights) - weight.shape[-1]) // 2 for weight in weights]
    return [F.pad(weight, [margin] * 4) if margin else weight for weight, margin in zip(weights, margins)]


def summed(kernels: Sequence[Kernel]) -> Kernel:
    weights, biases = zip(*kernels)
    return Kernel(paddle.add_n(_centred(weights)), paddle.add_n(list(biases)))


def fold_branches(weights: Sequence[Tensor], norms: Sequence[nn.Layer]) -> Kernel:
    """The sum of convolutions without a bias, each with its BatchNorm. Stacked, they take a third of the calls."""
    gain, shift, mean = (paddle.stack([getattr(norm, name) for norm in norms]) for name in ("weight", "bias", "_mean"))
    scale = gain * paddle.rsqrt(paddle.stack([norm._variance for norm in norms]) + norms[0]._epsilon)
    filters = _centred(weights)
    # As a product for each channel: Paddle's broadcasts, and above all their gradients, are slow on a CPU.
    rows = paddle.stack(filters, axis=1).flatten(2)
    weight = paddle.matmul(scale.t().unsqueeze(1), rows).reshape(filters[0].shape)
    return Kernel(weight, (shift - mean * scale).sum(axis=0))


# The blocks below have the same parts in PaddleOCR, since checkpoints name them.


def lcnet_v3_branches(block: nn.Layer) -> tuple[list[nn.Layer], list[nn.Layer]]:
    """The convolutions, and the BatchNorm layers with that of the input last."""
    pairs = [pair for pair in (*block.conv_kxk, block.conv_1x1) if pair is not None]
    own = [] if block.identity is None else [block.identity]
    return [pair.conv for pair in pairs], [pair.bn for pair in pairs] + own


def lcnet_v3_kernel(block: nn.Layer) -> Kernel:
    convs, norms = lcnet_v3_branches(block)
    weights = [conv.weight for conv in convs]
    if len(norms) > len(convs):
        weights.append(identity_kernel(convs[0]._in_channels, convs[0]._groups).weight)
    return fold_branches(weights, norms)


def scaled_lcnet_v3_kernel(block: nn.Layer) -> Kernel:
    (weight, bias), affine = lcnet_v3_kernel(block), block.lab
    return Kernel(weight * affine.scale, bias * affine.scale + affine.bias)


def lcnet_v4_kernel(block: nn.Layer) -> Kernel:
    weight, bias = fold(block.conv.conv, block.conv.bn)
    return normalised(Kernel(paddle.add_n(_centred([weight, block.conv1.weight + 1])), bias), block.bn)


def dilated_branches(block: nn.Layer) -> tuple[list[nn.Layer], list[nn.Layer]]:
    """The convolutions, the largest first, and their BatchNorm layers."""
    layers = list(block.children())
    return layers[::2], layers[1::2]


def dilated_kernel(block: nn.Layer) -> Kernel:
    convs, norms = dilated_branches(block)
    return fold_branches([dilated(kernel_of(conv), conv._dilation[0]).weight for conv in convs], norms)


def conv_like(conv: nn.Layer, kernel: Kernel) -> nn.Layer:
    """A new convolution with the geometry of `conv` and the values of `kernel`."""
    kind = nn.Conv2DTranspose if isinstance(conv, nn.Conv2DTranspose) else nn.Conv2D
    sizes = conv._in_channels, conv._out_channels, conv._kernel_size
    merged = kind(*sizes, stride=conv._stride, padding=conv._padding, groups=conv._groups)
    merged.weight.set_value(kernel.weight.detach().astype("float32"))
    merged.bias.set_value(kernel.bias.detach().astype("float32"))
    return merged
