"""Runs a block in micro-batches that share BatchNorm's sums, forward and backward, so the result is the whole batch's.

Each BatchNorm costs one more pass over the micro-batches in each direction: a layer's statistics need those of the
layers before it, and its gradient's sums need those of the layers after it. That pays only for a block with few of them
and large maps, such as a detector's neck and head.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import random
from typing import Any, Callable, ContextManager, Iterator, Sequence

import paddle
import paddle.nn.functional as F

from ...compat.norms import live_norms_in
from ...runtime.seeding import RandomState, seed_for
from ...runtime.tensors import aliases, backward_from, map_tensors, spans, tensors_in, to_float32, view_of, with_tensors
from .tracing import Traced, are_maps
from .wrapping import Unsupported, wrapped

MOST_NORMS = 4
MICRO_BATCHES = 8

_OVER_PIXELS = [0, 2, 3]


def suits(layer: Any, arguments: Any) -> bool:
    norms = live_norms_in(layer)
    if not are_maps(arguments) or len(norms) > MOST_NORMS:
        return False
    samples, _, height, _ = tensors_in(arguments)[0].shape
    are_plain = all(
        "Sync" not in type(norm).__name__ and norm.weight is not None and norm.bias is not None for norm in norms
    )
    return samples > 1 and height > 1 and are_plain  # a text line's one row is too small to pay


class _Reached(Exception):
    """Leaves a pass that has gone as far as it needs to."""


def stem_of(block: Traced) -> list[Any]:
    """The block's first layers, up to the last BatchNorm before its maps grow. They cost little to keep whole."""
    calls = collections.Counter(id(call.layer) for call in block.walk())
    stem = list(itertools.takewhile(lambda part: calls[id(part.layer)] == 1 and _is_small(part, block), block.parts))
    while stem and not live_norms_in(stem[-1].layer):
        stem.pop()
    return [part.layer for part in stem]


def _is_small(part: Traced, block: Traced) -> bool:
    return all(2 * call.outputs <= block.inputs for call in part.walk())


def run_stem(stem: Sequence[Any], forward: Callable[..., Any], arguments: Any) -> tuple[Callable[..., Any], Any]:
    """Runs the stem on the whole batch. Returns the rest of the block, and its arguments."""
    outputs = []

    def record(layer: Any, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        outputs.append(forward(*args, **kwargs))
        if layer is stem[-1]:
            raise _Reached
        return outputs[-1]

    def rest(given: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        remaining = iter(given)
        with wrapped(stem, lambda *_, **__: next(remaining)):
            return forward(*args, **kwargs)

    with wrapped(stem, record), contextlib.suppress(_Reached):
        forward(*arguments[0], **arguments[1])
    return rest, ((outputs, *arguments[0]), arguments[1])


def _affine(x: paddle.Tensor, origin: paddle.Tensor, slope: paddle.Tensor, offset: paddle.Tensor) -> paddle.Tensor:
    """(x - origin) * slope + offset for each channel, in one pass where broadcasting makes three slow ones."""
    return F.batch_norm(to_float32(x), origin, paddle.full_like(origin, 0.5), slope, offset, epsilon=0.5)


class _Sums:
    """One BatchNorm's sums over the whole batch."""

    def __init__(self, norm: Any) -> None:
        self.norm = norm
        self._micro_batches: list[tuple[int, paddle.Tensor, paddle.Tensor]] = []
        self.gradient_slope: Any = None

    def add_input(self, x: paddle.Tensor) -> None:
        if x.ndim != 4 or x.shape[1] != self.norm._mean.shape[0]:
            raise Unsupported("one of its BatchNorm layers does not work on maps")
        x = to_float32(x)
        mean = x.mean(_OVER_PIXELS)
        centred = _affine(x, mean, paddle.ones_like(mean), paddle.zeros_like(mean))
        self._micro_batches.append((int(x.size) // x.shape[1], mean, centred.square().mean(_OVER_PIXELS)))

    def finish_statistics(self) -> None:
        self._count = sum(count for count, _, _ in self._micro_batches)
        self.mean: Any = sum(mean * (count / self._count) for count, mean, _ in self._micro_batches)
        spreads = ((variance + (mean - self.mean).square()) * count for count, mean, variance in self._micro_batches)
        self.variance: Any = sum(spreads) / self._count
        momentum = self.norm._momentum
        for running, value in ((self.norm._mean, self.mean), (self.norm._variance, self.variance)):
            paddle.assign(running * momentum + value * (1 - momentum), running)

    @contextlib.contextmanager
    def summing_gradients(self) -> Iterator[None]:
        """The two sums that the backward pass needs are the gradients of the layer's own weight and bias."""
        weight, bias = self.norm.weight.detach(), self.norm.bias.detach()
        weight.stop_gradient = bias.stop_gradient = False
        with _replaced(self.norm._parameters, weight=weight, bias=bias):
            yield
        with paddle.no_grad():
            inverse = (self.variance + self.norm._epsilon).rsqrt()
            factor = weight * inverse / self._count
            self.gradient_slope = factor * inverse * (0.0 if weight.grad is None else weight.grad)
            self.gradient_mean = factor * (0.0 if bias.grad is None else bias.grad)

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        """The layer normalises by the whole batch's statistics, taking them for constants."""
        statistics = _replaced(self.norm._parameters, _mean=self.mean, _variance=self.variance)
        with statistics, _replaced(vars(self.norm), _use_global_stats=True):
            yield


@contextlib.contextmanager
def _replaced(table: dict[str, Any], **values: Any) -> Iterator[None]:
    own = {key: table[key] for key in values}
    table.update(values)
    try:
        yield
    finally:
        table.update(own)


class _ThroughStatistics(paddle.autograd.PyLayer):
    """Adds the gradient that reaches a BatchNorm's input by way of the mean and the variance."""

    @staticmethod
    def forward(ctx: Any, x: paddle.Tensor, sums: _Sums) -> paddle.Tensor:
        ctx.x, ctx.sums = x.detach(), sums
        return view_of(x)

    @staticmethod
    def backward(ctx: Any, gradient: paddle.Tensor) -> paddle.Tensor:
        x, sums, ctx.x = ctx.x, ctx.sums, None
        correction = _affine(x, sums.mean, sums.gradient_slope, sums.gradient_mean)
        return gradient - correction.astype(gradient.dtype)


class SplitBlock:
    def __init__(
        self, layer: Any, forward: Callable[..., Any], arguments: Any, autocast: Callable[[], ContextManager[Any]]
    ) -> None:
        self._layer, self._forward, self._arguments, self._autocast = layer, forward, arguments, autocast
        self._size = tensors_in(arguments)[0].shape[0]
        self._micro_batches = spans(self._size, -(-self._size // MICRO_BATCHES))
        self._norms = live_norms_in(layer)
        self._sums: dict[int, _Sums] = {}  # in the order of the forward pass
        self._seed = random.getrandbits(32)

    @paddle.no_grad()
    def forward(self) -> Any:
        for _ in range(len(self._norms) + 1):
            found: dict[int, _Sums] = {}

            def normalise(norm: Any, forward: Any, x: paddle.Tensor, found: dict[int, _Sums] = found) -> Any:
                if id(norm) not in self._sums:
                    found.setdefault(id(norm), _Sums(norm)).add_input(x)
                    raise _Reached
                return forward(x)

            joined, output = _Rows(self._size), None
            for span in self._micro_batches:
                with contextlib.suppress(_Reached):
                    output = self._run(self._rows_of(span, False), span, normalise)
                    joined.put(span, tensors_in(output))
            if not found:
                return with_tensors(output, joined.tensors)
            for sums in found.values():
                sums.finish_statistics()
            self._sums.update(found)
        raise Unsupported(f"its {type(self._layer).__name__} takes another path for each micro-batch")

    def backward(self, gradients: Sequence[paddle.Tensor | None]) -> list[paddle.Tensor | None]:
        """The gradients of the inputs that need one."""
        with _without_gradients(self._layer):
            for sums in reversed(list(self._sums.values())):
                with sums.summing_gradients():
                    for span in self._micro_batches:
                        self._pass_back(self._run(self._rows_of(span, False), span, self._normalise), span, gradients)
        joined = _Rows(self._size)
        for span in self._micro_batches:
            rows = self._rows_of(span, True)
            self._pass_back(self._run(rows, span, self._normalise), span, gradients)
            joined.put(span, [tensor.grad for tensor in tensors_in(rows) if not tensor.stop_gradient])
        return joined.tensors

    def _normalise(self, norm: Any, forward: Any, x: paddle.Tensor) -> paddle.Tensor:
        sums = self._sums[id(norm)]
        passes_back = sums.gradient_slope is not None and not x.stop_gradient
        return forward(_ThroughStatistics.apply(x, sums) if passes_back else x.detach())

    def _rows_of(self, span: slice, with_gradients: bool) -> Any:
        def rows(tensor: paddle.Tensor) -> paddle.Tensor:
            micro_batch = tensor.detach()[span].clone()
            micro_batch.stop_gradient = tensor.stop_gradient or not with_gradients
            return micro_batch

        return map_tensors(rows, self._arguments)

    def _run(self, rows: Any, span: slice, normalise: Callable[..., paddle.Tensor]) -> Any:
        called: set[int] = set()

        def once(norm: Any, forward: Any, x: paddle.Tensor) -> paddle.Tensor:
            if id(norm) in called:
                raise Unsupported(f"its {type(self._layer).__name__} uses one BatchNorm twice")
            called.add(id(norm))
            with self._sums[id(norm)].in_force() if id(norm) in self._sums else contextlib.nullcontext():
                return normalise(norm, forward, x)

        with RandomState().again(), self._autocast(), wrapped(self._norms, once):
            seed_for(self._seed, span.start)  # every pass over a micro-batch draws alike
            args, kwargs = aliases(rows)
            return self._forward(*args, **kwargs)

    @staticmethod
    def _pass_back(output: Any, span: slice, gradients: Sequence[paddle.Tensor | None]) -> None:
        outputs = [tensor for tensor in tensors_in(output) if tensor.is_floating_point()]
        backward_from(
            outputs, [None if gradient is None else gradient.detach()[span].clone() for gradient in gradients]
        )


class _Rows:
    """Joins micro-batches in place, since a concatenation would hold every row twice."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.tensors: list[Any] = []

    @paddle.no_grad()
    def put(self, span: slice, micro_batches: Sequence[paddle.Tensor | None]) -> None:
        if not self.tensors:
            self.tensors = [
                None if each is None else paddle.empty([self._size, *each.shape[1:]], each.dtype)
                for each in micro_batches
            ]
        for whole, micro_batch in zip(self.tensors, micro_batches):
            if micro_batch is not None:
                if micro_batch.shape != [span.stop - span.start, *whole.shape[1:]]:
                    raise Unsupported("one of its blocks does not return one row for each sample")
                # Into a view, as Paddle's sharding does. Assigning to a slice takes twenty times as long on a CPU.
                paddle.assign(micro_batch.detach().contiguous(), whole._slice(span.start, span.stop))


@contextlib.contextmanager
def _without_gradients(layer: Any) -> Iterator[None]:
    trained = [parameter for parameter in layer.parameters() if not parameter.stop_gradient]
    for parameter in trained:
        parameter.stop_gradient = True
    try:
        yield
    finally:
        for parameter in trained:
            parameter.stop_gradient = False
