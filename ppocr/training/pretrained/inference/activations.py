"""Finds a graph's activation functions, as their values on a range of numbers.

Formats spell one function in many ways: hard-swish is one operator, or two, or four. Its values are always the same.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Callable, Hashable, Mapping

import numpy as np

from . import graph
from .graph import Graph, Operator

_RANGE = np.linspace(-8, 8, 65)
_TOLERANCE = 0.01  # GELU's approximation is within it, and swish is not
_erf = np.vectorize(math.erf)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def _first(attributes: Mapping[str, Any], names: str, default: float) -> float:
    return next((attributes[name] for name in names.split() if name in attributes), default)


def _cube(attributes: Mapping[str, Any], x: np.ndarray, power: Any = None) -> np.ndarray:
    """The third power, as in GELU's approximation. Other powers are parts of LayerNorm, and get no value."""
    return np.where(_first(attributes, "y factor", power) == 3, x**3, np.nan)


# By the operator's name in lower case, without underscores. Each takes the attributes, then the inputs.
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "relu": lambda _, x: np.maximum(x, 0),
    "relu6": lambda _, x: np.clip(x, 0, 6),
    "leakyrelu": lambda a, x: np.where(x > 0, x, x * _first(a, "negative_slope alpha", 0.01)),
    "hardsigmoid": lambda a, x: np.clip(x * _first(a, "slope alpha", 0.2) + _first(a, "offset beta", 0.5), 0, 1),
    "hardswish": lambda _, x: x * np.clip(x + 3, 0, 6) / 6,
    "sigmoid": lambda _, x: _sigmoid(x),
    **dict.fromkeys(["swish", "silu"], lambda _, x: x * _sigmoid(x)),
    "gelu": lambda _, x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "mish": lambda _, x: x * np.tanh(np.logaddexp(0, x)),
    **dict.fromkeys(["elu", "celu"], lambda _, x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0))),
    "selu": lambda _, x: 1.0507 * np.where(x > 0, x, 1.6733 * np.expm1(x)),
    "softplus": lambda _, x: np.logaddexp(0, x),
    "softsign": lambda _, x: x / (1 + np.abs(x)),
    "tanh": lambda _, x: np.tanh(x),
    "erf": lambda _, x: _erf(x),
    "clip": lambda a, x, *ends: np.clip(x, *(ends if len(ends) == 2 else (a.get("min", 0), a.get("max", np.inf)))),
    "scale": lambda a, x, factor=None: x * (a.get("scale", 1) if factor is None else factor) + a.get("bias", 0),
    **dict.fromkeys(["pow", "elementwisepow"], _cube),
    graph.ADD: lambda _, x, y: x + y,
    graph.MULTIPLY: lambda _, x, y: x * y,
    **dict.fromkeys(["div", "divide", "elementwisediv"], lambda _, x, y: x / y),
}


@dataclass(frozen=True, eq=False)
class Activation:
    """An element-wise function of one tensor."""

    argument: Hashable
    values: np.ndarray
    steps: tuple[Operator, ...] = ()

    def __str__(self) -> str:
        names = (step.kind for step in self.steps if step.kind not in (graph.ADD, graph.MULTIPLY, graph.COPY))
        return " with ".join(dict.fromkeys(names)) or "a product"

    def is_like(self, other: Activation) -> bool:
        """Whether the two are equal up to a factor, which is how some exports write the dropout that follows."""
        factor = self.values @ other.values / (self.values @ self.values)
        return bool(np.allclose(factor * self.values, other.values, rtol=0, atol=_TOLERANCE))


def activations_in(network: Graph) -> dict[int, Activation]:
    """The graph's activation functions, by the `id` of each one's last operator."""
    known: dict[Hashable, Any] = {}  # numbers, and functions of a tensor
    found = {}
    for operator in network.operators:
        inputs = [known.get(name, Activation(name, _RANGE)) for name in operator.inputs]
        result = _evaluate(operator, inputs)
        if result is not None:
            known[operator.outputs[0]] = result
        elif operator.kind != graph.SHAPE:
            found.update({id(each.steps[-1]): each for each in inputs if _is_curved(each)})
    read = {name for operator in network.operators for name in operator.inputs}
    found.update({id(each.steps[-1]): each for name, each in known.items() if name not in read and _is_curved(each)})
    return found


def _evaluate(operator: Operator, inputs: list[Any]) -> Activation | float | None:
    """The operator's result, if that is a number or an element-wise function of one tensor."""
    if operator.kind in graph.NUMBERS:
        value = operator.attributes.get("value")
        return float(value) if isinstance(value, (int, float)) else None
    if operator.kind == graph.COPY or (operator.kind == graph.RESHAPE and isinstance(inputs[0], float)):
        return inputs[0] if inputs else None
    function = _FUNCTIONS.get(operator.kind.lower().replace("_", ""))
    tensors = [each for each in inputs if isinstance(each, Activation)]
    if function is None or len({each.argument for each in tensors}) != 1:
        return None
    with np.errstate(all="ignore"):
        values = function(operator.attributes, *(getattr(each, "values", each) for each in inputs))
    steps = (*(step for each in tensors for step in each.steps), operator)
    return Activation(tensors[0].argument, values, steps) if np.isfinite(values).all() else None


def _is_curved(value: Any) -> bool:
    return isinstance(value, Activation) and not np.allclose(np.diff(value.values, 2), 0)
