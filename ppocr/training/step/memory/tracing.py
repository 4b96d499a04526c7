"""Runs a layer on a sample or two, to learn which layers it calls and how large their tensors are."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator

import paddle

from ...compat import norms
from ...runtime.seeding import RandomState
from ...runtime.tensors import map_tensors, tensors_in
from .wrapping import wrapped


@dataclass(eq=False)
class Traced:
    """One call of a layer. Sizes are numbers of values for each sample."""

    layer: Any
    inputs: int = 0  # without those that an earlier layer was given too
    outputs: int = 0
    parts: list[Traced] = field(default_factory=list)

    def walk(self) -> Iterator[Traced]:
        yield self
        for part in self.parts:
            yield from part.walk()


def are_maps(arguments: Any) -> bool:
    """Whether these are feature maps or images, with one row for each sample."""
    inputs = tensors_in(arguments)
    return all(tensor.ndim == 4 for tensor in inputs) and len({tensor.shape[0] for tensor in inputs}) == 1


@paddle.no_grad()
def trace(layer: Any, forward: Callable[..., Any], arguments: Any) -> Traced:
    """Leaves no mark on the model. `arguments` must be maps."""
    args, kwargs = map_tensors(lambda tensor: tensor[:2].clone(), arguments)
    samples = tensors_in((args, kwargs))[0].shape[0]
    given: weakref.WeakValueDictionary[int, paddle.Tensor] = weakref.WeakValueDictionary()
    callers = [Traced(None)]

    def record(layer: Any, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        inputs = {id(tensor): tensor for tensor in tensors_in((args, kwargs)) if id(tensor) not in given}
        call = Traced(layer, sum(int(tensor.size) for tensor in inputs.values()) // samples)
        callers[-1].parts.append(call)
        callers.append(call)
        output = forward(*args, **kwargs)
        callers.pop()
        call.outputs = sum(int(tensor.size) for tensor in tensors_in(output)) // samples
        given.update({} if call.parts else inputs)
        return output

    with RandomState().again(), norms.moving(norms.live_norms_in(layer), 0), wrapped(layer.sublayers(), record):
        record(layer, forward, *args, **kwargs)
    return callers[0].parts[0]
