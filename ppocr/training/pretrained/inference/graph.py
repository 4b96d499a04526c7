"""A network's operators and weights, in one form for every file format."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import Any, Hashable, Iterator, Mapping, Sequence

import numpy as np

from ...errors import Refusal

# The operators that matching understands, and the order of their inputs. Any other is a link between blocks.
CONV = "conv"  # input, kernel, optional bias
CONV_TRANSPOSE = "conv_transpose"  # likewise
LINEAR = "linear"  # input, matrix, optional bias
BATCH_NORM = "batch_norm"  # input, mean, variance, scale, bias
LAYER_NORM = "layer_norm"  # input, scale, bias
ADD = "add"
MULTIPLY = "multiply"
COPY = "copy"
RESHAPE = "reshape"  # the same values in the same order
SHAPE = "shape"  # does not depend on its input's values
NUMBERS = ("full", "fill_constant")  # no input, and the attribute `value`


class UnusableModel(Exception):
    """A model file that cannot be imported. The message completes a sentence that starts with the file's name."""


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnusableModel as error:
        raise Refusal(f"{name} {error}") from error
    except OSError as error:
        raise Refusal(f"{error.filename or name} cannot be read: {error.strerror}.") from error


@dataclass(frozen=True)
class Operator:
    kind: str
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    attributes: Mapping[str, Any] = field(default_factory=dict)  # strides, dilations, groups, epsilon


@dataclass(frozen=True, eq=False)
class Weight:
    name: str
    values: np.ndarray


@dataclass(frozen=True)
class Graph:
    operators: Sequence[Operator]  # in an order in which they can run
    weights: Mapping[Hashable, Weight]


def refuse_if_quantised(operator_names: Sequence[str]) -> None:
    quantising = next((name for name in operator_names if "quant" in name.lower() or "Integer" in name), None)
    if quantising:
        raise UnusableModel(
            f"is quantised (it uses {quantising}), and quantised weights cannot be trained or restored. "
            "Use the model that it was made from."
        )
