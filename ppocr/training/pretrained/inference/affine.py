"""Affine functions of one input, written as the layers that compute them.

Export merges a convolution with its BatchNorm and its parallel branches. `fold` does the same to any such expression,
and `unfold` gives an expression the weights with which it computes a merged kernel.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, NamedTuple

import numpy as np

from ...compat.paddle_files import Arrays
from . import graph
from .graph import UnusableModel, Weight

INPUT = "input"
SCALE = "scale"
SHIFT = "shift"
SUM = "sum"
KERNELS = (graph.CONV, graph.CONV_TRANSPOSE, graph.LINEAR)


class Folded(NamedTuple):
    kernel: np.ndarray  # [output, input of its group, row, column], whatever the layer's own layout
    bias: np.ndarray


@dataclass(frozen=True)
class Expression:
    kind: str  # one of KERNELS, graph.BATCH_NORM or the four above; or any other operator that has weights
    operands: tuple[Expression, ...] = ()
    weights: tuple[Weight, ...] = ()
    strides: tuple[int, ...] = (1, 1)
    dilations: tuple[int, ...] = (1, 1)
    epsilon: float = 0.0

    def walk(self) -> Iterator[Expression]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def all_weights(self) -> list[Weight]:
        return [weight for part in self.walk() for weight in part.weights]

    def layout(self) -> tuple:
        """A key that is equal for two expressions whose weights correspond one to one."""
        own = (self.reach(), self.dilations) if self.kind in KERNELS else (round(self.epsilon, 9), len(self.weights))
        return self.kind, own, tuple(operand.layout() for operand in self.operands)

    def widest_kernel(self) -> Expression | None:
        kernels = [part for part in self.walk() if part.kind in KERNELS]
        return max(kernels, key=lambda part: np.prod(part.kernel().shape[2:]), default=None)

    def kernel(self) -> np.ndarray:
        values = self.weights[0].values
        if self.kind == graph.LINEAR:
            return values.T[:, :, None, None]
        values = values.reshape(*values.shape[:2], -1, values.shape[-1])  # a 1-D kernel is one row
        return values.swapaxes(0, 1) if self.kind == graph.CONV_TRANSPOSE else values

    def reach(self) -> tuple[int, ...]:
        return tuple(rate * (size - 1) + 1 for rate, size in zip(self.dilations, self.kernel().shape[2:]))


def summed(left: Expression, right: Expression) -> Expression:
    """The sum of two expressions, in an order that does not depend on how the source code wrote it."""
    terms = [term for side in (left, right) for term in (side.operands if side.kind == SUM else [side])]
    return Expression(SUM, tuple(sorted(terms, key=lambda term: repr(term.layout()))))


def fold(expression: Expression, shape: tuple[int, ...]) -> Folded:
    """The one kernel of that shape, and the bias, that compute the expression."""
    kind = expression.kind
    zeros = np.zeros(shape[0])
    if kind == INPUT:
        return Folded(_centred(np.resize(np.eye(shape[1]), shape[:2])[:, :, None, None], shape), zeros)
    if kind in KERNELS:
        dilated = np.zeros((*shape[:2], *expression.reach()))
        dilated[:, :, :: expression.dilations[0], :: expression.dilations[1]] = expression.kernel()
        return Folded(_centred(dilated, shape), zeros)
    operands = [fold(operand, shape) for operand in expression.operands]
    if kind == SUM:
        return Folded(*(np.sum(each, axis=0) for each in zip(*operands)))
    kernel, bias = operands[0]
    values = [weight.values.astype("float64").ravel() for weight in expression.weights]
    if values[0].size not in (1, shape[0]):
        raise UnusableModel(f"has a tensor, {expression.weights[0].name}, that this model has no place for.")
    if kind == SHIFT:
        return Folded(kernel, bias + values[0])
    if kind == SCALE:
        return Folded(kernel * _by_output(values[0]), bias * values[0])
    mean, variance, scale, shift = values
    gain = scale / np.sqrt(variance + expression.epsilon)
    return Folded(kernel * _by_output(gain), (bias - mean) * gain + shift)


def unfold(expression: Expression, target: Folded) -> Arrays:
    """Values for the expression's weights. Of parallel branches, the widest gets the kernel and the rest start off."""
    kind = expression.kind
    kernel, bias = target
    if kind in KERNELS:
        if bias.any():
            raise UnusableModel(f"has a bias after {expression.weights[0].name}, where this model has none.")
        stored = {graph.LINEAR: kernel.T, graph.CONV_TRANSPOSE: kernel.swapaxes(0, 1)}.get(kind, kernel)
        return _named(expression, stored)
    if kind == SUM:
        carrier = max(expression.operands, key=_kernel_taps)
        arrays: Arrays = {}
        for term in (term for term in expression.operands if term is not carrier):
            arrays.update(_switched_off(term))
            kernel = kernel - fold(term, kernel.shape).kernel if term.kind == INPUT else kernel
        return {**arrays, **unfold(carrier, Folded(kernel, bias))}
    operand = expression.operands[0]
    if kind == graph.BATCH_NORM:
        gain = _gain_for(kernel) if operand.kind in KERNELS else np.ones_like(bias)
        inner = unfold(operand, Folded(kernel / _by_output(gain), np.zeros_like(bias)))
        return {**inner, **_named(expression, 0, 1 - expression.epsilon, gain, bias)}
    if kind == SHIFT and expression.weights[0].values.size == bias.size:
        return {**unfold(operand, Folded(kernel, np.zeros_like(bias))), **_named(expression, bias)}
    return {**unfold(operand, target), **_named(expression, kind == SCALE)}


def _gain_for(kernel: np.ndarray) -> np.ndarray:
    """BatchNorm's scale for each filter, chosen so that the filters have the size that learning rates assume."""
    norms = np.linalg.norm(kernel.reshape(len(kernel), -1), axis=1)
    return np.maximum(norms / np.sqrt(2), 1e-6)


def _switched_off(term: Expression) -> Arrays:
    """A branch whose output is zero, but which can learn: behind a BatchNorm, its kernel keeps its initial values."""
    arrays = {weight.name: weight.values for weight in term.all_weights()}
    if term.kind == graph.BATCH_NORM:
        return {**arrays, **_named(term, 0, 1, 0, 0)}
    return {name: np.zeros_like(values) for name, values in arrays.items()}


def _kernel_taps(term: Expression) -> int:
    widest = term.widest_kernel()
    return int(np.prod(widest.kernel().shape[2:])) if widest else 0


def _named(expression: Expression, *values: np.ndarray | float) -> Arrays:
    arrays = {}
    for weight, value in zip(expression.weights, values):
        shape = weight.values.shape
        arrays[weight.name] = (np.reshape(value, shape) if np.ndim(value) else np.full(shape, value)).astype("float32")
    return arrays


def _by_output(values: np.ndarray) -> np.ndarray:
    return values[:, None, None, None]


def _centred(kernel: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    margins = [((wanted - size) // 2,) * 2 for wanted, size in zip(shape, kernel.shape)]
    return np.pad(kernel.astype("float64"), margins)
