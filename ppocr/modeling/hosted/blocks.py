"""Faster forms of PaddleOCR's blocks. A block is known by its source, so one that a user has changed is left alone."""

from __future__ import annotations

import functools
import hashlib
import inspect
import re
from typing import Any, Callable, Optional

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ..blocks import folding
from ..cpu import functional as cpu
from ..cpu import layers
from ..cpu.bridge import is_plain
from . import losses

# A block's output, or None where its own code has to run.
Shortcut = Callable[..., Optional[Tensor]]


def _lcnet_v3(block: Any, x: Tensor) -> Tensor | None:
    convs, norms = folding.lcnet_v3_branches(block)
    output = cpu.merged(block, x, folding.scaled_lcnet_v3_kernel, convs[0], norms)
    return output if output is None or block.stride == 2 else block.act(output)


def _lcnet_v4(block: Any, x: Tensor) -> Tensor | None:
    return cpu.merged(block, x, folding.lcnet_v4_kernel, block.conv.conv, [block.conv.bn, block.bn])


def _dilated(block: Any, x: Tensor) -> Tensor | None:
    return cpu.merged(block, x, folding.dilated_kernel, block.lk_origin, folding.dilated_branches(block)[1])


def _conv_norm(block: Any, x: Tensor) -> Tensor | None:
    if not is_plain(x):
        return None  # on a GPU, the calls that build the kernel would cost more than BatchNorm's one
    return cpu.merged(block, x, lambda _: folding.fold(block.conv, block.bn), block.conv, [block.bn])


def _affine(block: Any, x: Tensor) -> Tensor | None:
    return cpu.scale_and_shift(x, block.scale, block.bias) if is_plain(x) else None


def _squeeze_excite(slope: float, block: Any, x: Tensor) -> Tensor | None:
    if not is_plain(x):
        return None
    gates = block.conv2(F.relu(block.conv1(cpu.global_average(x))))
    return cpu.gate_channels(x, F.hardsigmoid(gates, slope=slope, offset=0.5))


_GENTLE_GATE, _STEEP_GATE = (functools.partial(_squeeze_excite, slope) for slope in (0.1666667, 0.2))

# By class name and the `digest` of each version that PaddleOCR has had from 2.7 to 3.7. None: a part of another block.
KNOWN: dict[str, dict[str, Shortcut | None]] = {
    "LearnableRepLayer": {"eb0d07e428331ab9": _lcnet_v3, "e6cdd0e593d73c08": _lcnet_v3},
    "LearnableAffineBlock": {"7052e08533ae9177": _affine},
    "Act": {"ed6704d0232bdb01": None},
    "ConvBNLayer": {"f9f24b7ac0f8a825": _conv_norm},
    "RepDWConv": {"e01fbef7fcc4e7a6": _lcnet_v4},
    "Conv2D_BN": {"d759f3bca5cf9d70": _conv_norm},
    "DilatedReparamBlock": {"cc67e600232c26e7": _dilated},
    "SELayer": dict.fromkeys(["8249c45626b995b1", "4d9e0529b0f14d64", "d7ea9001c9895093"], _GENTLE_GATE),
    "SEModule": {"6f4bd61aa56c55e5": _STEEP_GATE, "09a650e5400d326f": _STEEP_GATE, "95199be7751c21bd": _GENTLE_GATE},
    "BalanceLoss": {"2eb5fc771a91e563": losses.balanced},
    "DiceLoss": {"0235c179c2546bb4": losses.dice},
}
_STOCK_PARTS = (nn.Conv2D, nn.BatchNorm2D, nn.LayerList, nn.AdaptiveAvgPool2D, nn.Hardswish, nn.Hardsigmoid, nn.ReLU)


@functools.lru_cache(maxsize=None)
def digest(kind: type) -> str:
    """Of a class's source, without what a formatter changes. Empty if a method has been put in from elsewhere."""
    try:
        methods = [inspect.unwrap(each) for each in (kind.__init__, kind.forward)]  # type: ignore[misc, attr-defined]
        source = re.sub(r"""[\s'",()]""", "", inspect.getsource(kind))
    except (OSError, TypeError):
        return ""
    owners = {f"{each.__module__}.{each.__qualname__.rpartition('.')[0]}" for each in methods}
    is_own = owners <= {f"{each.__module__}.{each.__qualname__}" for each in kind.__mro__}
    return hashlib.sha256(source.encode()).hexdigest()[:16] if is_own else ""


def _is_known(kind: type) -> bool:
    return kind.__name__ in KNOWN and digest(kind) in KNOWN[kind.__name__]


def _is_unchanged(layer: nn.Layer) -> bool:
    """A shortcut does not call a block's parts, so it would miss a hook or a replacement, such as a quantised layer."""
    is_watched = layer._forward_pre_hooks or layer._forward_post_hooks or "forward" in vars(layer)
    return not is_watched and (type(layer) in _STOCK_PARTS or _is_known(type(layer)))


@functools.lru_cache(maxsize=None)
def _with_shortcut(kind: Any, shortcut: Shortcut) -> type:
    @paddle.jit.not_to_static
    def forward(self: nn.Layer, x: Tensor, *rest: Any, **named: Any) -> Tensor:
        output = None if getattr(self, "is_repped", False) else shortcut(self, x, *rest, **named)
        return kind.forward(self, x, *rest, **named) if output is None else output

    return type(kind.__name__, (kind,), {"forward": forward})


def accelerate(model: nn.Layer) -> None:
    """Gives the blocks and layers of a model or a loss their faster forms, in place. They keep state and names."""
    known = [layer for layer in model.sublayers(True) if _is_known(type(layer))]
    for block in [block for block in known if all(map(_is_unchanged, block.sublayers(True)))]:
        kind: Any = type(block)
        shortcut = KNOWN[kind.__name__][digest(kind)]
        if shortcut:
            block.__class__ = _with_shortcut(kind, shortcut)
    layers.accelerate(model)
