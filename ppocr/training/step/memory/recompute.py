"""Drops a block's activations after the forward pass and makes them again in the backward pass.

Paddle's own `recompute` moves BatchNorm's statistics twice, and gives no gradient to a block whose input needs none.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, ContextManager, Hashable, Iterator, Optional, Sequence

import numpy as np
import paddle
from paddle import nn

from ...compat import norms
from ...compat.families import members
from ...runtime.seeding import RandomState
from ...runtime.tensors import aliases, as_leaf, backward_from, leaves, tensors_in, view_of, with_tensors
from . import split_norms
from .choosing import Prices, layers_worth_recomputing
from .tracing import Traced, are_maps, trace
from .wrapping import Unsupported, wrapped

Gradients = Sequence[Optional[paddle.Tensor]]

_CONTAINERS = (nn.Sequential, nn.LayerList, nn.LayerDict)
_PLAIN_VALUES = (paddle.Tensor, np.ndarray, np.generic, int, float, str, type(None))
# Level -> how many blocks deep the recomputation nests.
_DEPTHS = {1: 1, 2: 2, 3: 4}
# The levels at which a backbone's blocks are chosen by their sizes.
_PRICES = {2: Prices(forward_pass=0.08, held=0.5), 3: Prices(forward_pass=0.02, held=1)}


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


class _Part:
    """A backbone, a neck or a head, with the ids of the blocks that its structure suggests."""

    def __init__(self, layer: Any, level: int, is_backbone: bool) -> None:
        self.layer, self.level, self.is_backbone = layer, level, is_backbone
        blocks = list(_nested_blocks(layer, _DEPTHS[level]))
        # Whole parts and stages drop even the tensors between their blocks, for one more forward pass.
        if not blocks or level >= (3 if is_backbone else 2):
            blocks.append(layer)
        if level >= 3:
            blocks += [stage for stage in layer.children() if isinstance(stage, nn.Sequential) and len(stage) > 1]
        self.blocks = {id(block) for block in blocks if _can_repeat(block)}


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


class Recomputer:
    def __init__(self, model: Any, autocast: Callable[[], ContextManager[Any]], uses_sizes: bool) -> None:
        """Without `uses_sizes`, the blocks follow from the model's structure alone, whatever the input."""
        self._members, self._autocast, self.uses_sizes = list(members(model).values()), autocast, uses_sizes
        self._choices: dict[Hashable, Sequence[Any]] = {}
        self._is_paused = False

    @contextlib.contextmanager
    def at_level(self, level: int, only_in: Sequence[Any] | None = None) -> Iterator[None]:
        """Hold this open through the backward pass, where the inner blocks come into play."""
        backbones = [getattr(member, "backbone", None) for member in self._members]
        parts = only_in or [part for member in self._members for part in member.children()]
        with contextlib.ExitStack() as stack:
            for layer in filter(_is_composite, parts):
                part = _Part(layer, level, any(layer is backbone for backbone in backbones))
                may_choose = part.is_backbone and self.uses_sizes and level in _PRICES
                layers = [each for each in layer.sublayers(include_self=True) if may_choose or id(each) in part.blocks]
                stack.enter_context(wrapped(layers, functools.partial(self._run, part, may_choose)))
            yield

    def _run(self, part: _Part, may_choose: bool, layer: Any, forward: Any, /, *args: Any, **kwargs: Any) -> Any:
        arguments = (args, kwargs)
        if self._is_paused:
            return forward(*args, **kwargs)
        if may_choose and layer is part.layer and are_maps(arguments) and _is_trained(layer, arguments):
            choose = functools.partial(layers_worth_recomputing, prices=_PRICES[part.level], can_repeat=_can_repeat)
            part.blocks = set(map(id, self._choice(choose, part.level, layer, forward, arguments)))
        if id(layer) in part.blocks:
            may_split = not part.is_backbone and part.level >= (2 if self.uses_sizes else 3)
            if may_split and split_norms.suits(layer, arguments):
                return self._run_split(part, layer, forward, arguments)
            if _is_trained(layer, arguments):
                return _recomputed(_Call(layer, forward, arguments, self._autocast), arguments)
        return forward(*args, **kwargs)

    def _run_split(self, part: _Part, layer: Any, forward: Any, arguments: Any) -> Any:
        # A micro-batch is small enough to keep its activations.
        plain: Callable[..., Any] = functools.partial(self._paused, forward)
        if part.level == 2 and norms.live_norms_in(layer):
            if layer is part.layer and any(map(norms.live_norms_in, _blocks_under(layer))):
                return forward(*arguments[0], **arguments[1])  # its blocks need fewer passes each by itself
            stem = self._choice(split_norms.stem_of, part.level, layer, forward, arguments)
            if stem:
                plain, arguments = split_norms.run_stem(stem, plain, arguments)
        if _is_trained(layer, arguments):
            return _recomputed(_SplitCall(layer, plain, arguments, self._autocast), arguments)
        return split_norms.SplitBlock(layer, plain, arguments, self._autocast).forward()

    def _choice(
        self, choose: Callable[[Traced], Sequence[Any]], level: int, layer: Any, forward: Any, arguments: Any
    ) -> Sequence[Any]:
        key = (level, id(layer), *(tuple(tensor.shape) for tensor in tensors_in(arguments)))
        if key not in self._choices:
            self._choices[key] = choose(self._paused(trace, layer, forward, arguments))
        return self._choices[key]

    def _paused(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._is_paused = True
        try:
            return function(*args, **kwargs)
        finally:
            self._is_paused = False


def _is_trained(layer: Any, arguments: Any) -> bool:
    """Whether a gradient will pass through this call."""
    return paddle.is_grad_enabled() and not (
        all(tensor.stop_gradient for tensor in tensors_in(arguments))
        and all(parameter.stop_gradient for parameter in layer.parameters())
    )


def _recomputed(call: _Call, arguments: Any) -> Any:
    # Puts the block in the graph even if only its parameters need a gradient.
    anchor = paddle.zeros([1])
    anchor.stop_gradient = False
    results = _Recomputed.apply(call, anchor, *(each for each in tensors_in(arguments) if not each.stop_gradient))
    tracked = iter(results if isinstance(results, (tuple, list)) else [results])
    output, call.output = call.output, None
    return with_tensors(output, [next(tracked) if each.is_floating_point() else each for each in tensors_in(output)])
