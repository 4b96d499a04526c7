"""Drops a block's activations after the forward pass and makes them again in the backward pass.

Paddle's own `recompute` moves BatchNorm's statistics twice, and gives no gradient to a block whose input needs none.
"""

from __future__ import annotations

from typing import Any, Callable, ContextManager, Iterator, Sequence

import numpy as np
import paddle
from paddle import nn

from ..families import members
from ..seeding import RandomState
from ..tensors import aliases, as_leaf, backward_from, leaves, tensors_in, view_of, with_tensors
from . import norms
from .wrapping import Unsupported, wrapped

_CONTAINERS = (nn.Sequential, nn.LayerList, nn.LayerDict)
_PLAIN_VALUES = (paddle.Tensor, np.ndarray, np.generic, int, float, str, type(None))
# Level -> how many blocks deep the recomputation nests.
_DEPTHS = {1: 1, 2: 2, 3: 4}


def _is_composite(layer: Any) -> bool:
    return any(child.parameters() for child in layer.children())


def _blocks_under(layer: Any) -> Iterator[Any]:
    """The nearest layers below `layer` that are made of others, looking through containers."""
    for child in layer.children():
        if isinstance(child, _CONTAINERS):
            inner = list(_blocks_under(child))
            # A Sequential of plain layers, such as convolution, BatchNorm and activation, is a block too.
            yield from inner or [child] * (isinstance(child, nn.Sequential) and len(child) > 1 and _is_composite(child))
        elif _is_composite(child):
            yield child


def _nested_blocks(layer: Any, depth: int) -> Iterator[Any]:
    for block in _blocks_under(layer) if depth else ():
        yield block
        yield from _nested_blocks(block, depth - 1)


def parts_of(model: Any) -> list[Any]:
    """Backbone, neck and head, of each model."""
    return [part for member in members(model).values() for part in member.children()]


def find_blocks(parts: Sequence[Any], level: int) -> list[Any]:
    found = []
    for part in filter(_is_composite, parts):
        blocks = list(_nested_blocks(part, _DEPTHS[level]))
        is_backbone = part is parts[0]
        # Whole parts and stages drop even the tensors between their blocks, for one more forward pass.
        if not blocks or (level >= 2 and not is_backbone) or level >= 3:
            blocks.append(part)
        if level >= 3:
            blocks += [stage for stage in part.children() if isinstance(stage, nn.Sequential) and len(stage) > 1]
        found += blocks
    return list({id(block): block for block in found}.values())


class _Call:
    """One call of a block, with what is needed to make it again."""

    def __init__(
        self, layer: Any, forward: Callable[..., Any], arguments: Any, autocast: Callable[[], ContextManager[Any]]
    ) -> None:
        self._layer, self._forward, self._autocast = layer, forward, autocast
        self._inputs = [as_leaf(tensor) for tensor in tensors_in(arguments)]
        self._versions = [tensor.inplace_version for tensor in self._inputs]
        self._arguments = with_tensors(arguments, self._inputs)
        self._random = RandomState()
        self.output: Any = None

    def _run(self) -> Any:
        if self._versions != [tensor.inplace_version for tensor in self._inputs]:
            raise Unsupported(f"the input of its {type(self._layer).__name__} is changed in place")
        args, kwargs = aliases(self._arguments)
        return self._forward(*args, **kwargs)

    def first_pass(self) -> list[paddle.Tensor]:
        self.output = self._run()
        if not all(isinstance(leaf, _PLAIN_VALUES) for leaf in leaves(self.output)):
            raise Unsupported(f"its {type(self._layer).__name__} returns more than tensors")
        return [view_of(tensor) for tensor in tensors_in(self.output) if tensor.is_floating_point()]

    def second_pass(self, gradients: Sequence[paddle.Tensor | None]) -> list[paddle.Tensor | None]:
        with norms.moving(norms.live_norms_in(self._layer), 0), paddle.set_grad_enabled(True):
            with self._random.again(), self._autocast():
                outputs = [tensor for tensor in tensors_in(self._run()) if tensor.is_floating_point()]
            backward_from(outputs, gradients)
        # The graph keeps this object until the whole backward pass is over.
        inputs, self._inputs, self._arguments = self._inputs, [], None
        return [tensor.grad for tensor in inputs if not tensor.stop_gradient]


class _Recomputed(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx: Any, call: _Call, *needing_gradient: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        ctx.call = call
        ctx.set_materialize_grads(False)
        return tuple(call.first_pass())

    @staticmethod
    def backward(ctx: Any, *gradients: paddle.Tensor | None) -> tuple[paddle.Tensor | None, ...]:
        return (None, *ctx.call.second_pass(gradients))


def recomputing(blocks: Sequence[Any], autocast: Callable[[], ContextManager[Any]]) -> ContextManager[None]:
    """Hold this open through the backward pass, where the inner blocks come into play."""

    def run(layer: Any, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not paddle.is_grad_enabled():
            return forward(*args, **kwargs)
        needing_gradient = [tensor for tensor in tensors_in((args, kwargs)) if not tensor.stop_gradient]
        if not needing_gradient and all(parameter.stop_gradient for parameter in layer.parameters()):
            return forward(*args, **kwargs)
        # Puts the block in the graph even if only its parameters need a gradient.
        anchor = paddle.zeros([1])
        anchor.stop_gradient = False
        call = _Call(layer, forward, (args, kwargs), autocast)
        results = _Recomputed.apply(call, anchor, *needing_gradient)
        tracked = iter(results if isinstance(results, (tuple, list)) else [results])
        output, call.output = call.output, None
        return with_tensors(
            output, [next(tracked) if each.is_floating_point() else each for each in tensors_in(output)]
        )

    return wrapped(blocks, run)
