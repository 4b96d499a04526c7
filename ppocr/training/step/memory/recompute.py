"""Drops a block's activations after the forward pass and makes them again in the backward pass.

Paddle's own `recompute` moves BatchNorm's statistics twice, and gives no gradient to a block whose input needs none.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, Callable, ContextManager, Iterator, Optional, Sequence

import numpy as np
import paddle
from paddle import nn

from ...compat import norms
from ...compat.families import members
from ...runtime.seeding import RandomState
from ...runtime.tensors import aliases, as_leaf, backward_from, leaves, tensors_in, view_of, with_tensors
from . import split_norms
from .wrapping import Unsupported, wrapped

Gradients = Sequence[Optional[paddle.Tensor]]

_CONTAINERS = (nn.Sequential, nn.LayerList, nn.LayerDict)
_PLAIN_VALUES = (paddle.Tensor, np.ndarray, np.generic, int, float, str, type(None))
# Level -> how many blocks deep the recomputation nests.
_DEPTHS = {1: 1, 2: 2, 3: 4}


@dataclass
class Blocks:
    layers: dict[int, Any] = field(default_factory=dict)  # by id
    splittable: set[int] = field(default_factory=set)  # those that may also run in micro-batches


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


def _can_repeat(block: Any) -> bool:
    """cuDNN keeps the state of a recurrent layer's dropout to itself, so a second pass would draw other masks."""
    recurrent = (nn.LSTM, nn.GRU, nn.SimpleRNN)
    return not any(isinstance(layer, recurrent) and layer.dropout for layer in block.sublayers())


def find_blocks(model: Any, level: int, only_in: Sequence[Any] | None = None) -> Blocks:
    """Among the backbone, neck and head of each model, or among the layers of `only_in`."""
    backbones = [getattr(member, "backbone", None) for member in members(model).values()]
    parts = only_in or [part for member in members(model).values() for part in member.children()]
    found = Blocks()
    for part in filter(_is_composite, parts):
        blocks = list(_nested_blocks(part, _DEPTHS[level]))
        is_backbone = any(part is backbone for backbone in backbones)
        # Whole parts and stages drop even the tensors between their blocks, for one more forward pass.
        if not blocks or level >= (3 if is_backbone else 2):
            blocks.append(part)
        if level >= 3:
            blocks += [stage for stage in part.children() if isinstance(stage, nn.Sequential) and len(stage) > 1]
            found.splittable.update(() if is_backbone else map(id, blocks))
        found.layers.update({id(block): block for block in blocks if _can_repeat(block)})
    return found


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

    def _compute(self) -> Any:
        args, kwargs = aliases(self._arguments)
        return self._forward(*args, **kwargs)

    def first_pass(self) -> list[paddle.Tensor]:
        self.output = self._compute()
        if not all(isinstance(leaf, _PLAIN_VALUES) for leaf in leaves(self.output)):
            raise Unsupported(f"its {type(self._layer).__name__} returns more than tensors")
        return [view_of(tensor) for tensor in tensors_in(self.output) if tensor.is_floating_point()]

    def second_pass(self, gradients: Gradients) -> Gradients:
        if self._versions != [tensor.inplace_version for tensor in self._inputs]:
            raise Unsupported(f"the input of its {type(self._layer).__name__} is changed in place")
        with paddle.set_grad_enabled(True):
            input_gradients = self._input_gradients(gradients)
        vars(self).clear()  # the graph keeps this object until the whole backward pass is over
        return input_gradients

    def _input_gradients(self, gradients: Gradients) -> Gradients:
        with norms.moving(norms.live_norms_in(self._layer), 0):
            with self._random.again(), self._autocast():
                outputs = [tensor for tensor in tensors_in(self._compute()) if tensor.is_floating_point()]
            backward_from(outputs, gradients)
        return [tensor.grad for tensor in self._inputs if not tensor.stop_gradient]


class _SplitCall(_Call):
    def _compute(self) -> Any:
        self._block = split_norms.SplitBlock(self._layer, self._forward, self._arguments, self._autocast)
        return self._block.forward()

    def _input_gradients(self, gradients: Gradients) -> Gradients:
        return self._block.backward(gradients)


class _Recomputed(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx: Any, call: _Call, *needing_gradient: paddle.Tensor) -> tuple[paddle.Tensor, ...]:
        ctx.call = call
        ctx.set_materialize_grads(False)
        return tuple(call.first_pass())

    @staticmethod
    def backward(ctx: Any, *gradients: paddle.Tensor | None) -> tuple[paddle.Tensor | None, ...]:
        return (None, *ctx.call.second_pass(gradients))


def recomputing(blocks: Blocks, autocast: Callable[[], ContextManager[Any]]) -> ContextManager[None]:
    """Hold this open through the backward pass, where the inner blocks come into play."""
    in_micro_batch = False

    def on_micro_batch(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        nonlocal in_micro_batch
        in_micro_batch = True  # a micro-batch is small enough to keep its activations
        try:
            return forward(*args, **kwargs)
        finally:
            in_micro_batch = False

    def run(layer: Any, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        arguments = (args, kwargs)
        if in_micro_batch:
            return forward(*args, **kwargs)
        is_split = id(layer) in blocks.splittable and split_norms.suits(layer, arguments)
        if is_split:
            forward = functools.partial(on_micro_batch, forward)
        needing_gradient = [tensor for tensor in tensors_in(arguments) if not tensor.stop_gradient]
        is_frozen = not needing_gradient and all(parameter.stop_gradient for parameter in layer.parameters())
        if is_frozen or not paddle.is_grad_enabled():
            if is_split:
                return split_norms.SplitBlock(layer, forward, arguments, autocast).forward()
            return forward(*args, **kwargs)
        # Puts the block in the graph even if only its parameters need a gradient.
        anchor = paddle.zeros([1])
        anchor.stop_gradient = False
        call = (_SplitCall if is_split else _Call)(layer, forward, arguments, autocast)
        results = _Recomputed.apply(call, anchor, *needing_gradient)
        tracked = iter(results if isinstance(results, (tuple, list)) else [results])
        output, call.output = call.output, None
        return with_tensors(
            output, [next(tracked) if each.is_floating_point() else each for each in tensors_in(output)]
        )

    return wrapped(blocks.layers.values(), run)
