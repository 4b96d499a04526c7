"""Keeps the whole batch through the layers with live BatchNorm, so that the heads can run in micro-batches exactly.

Those layers, the feature extractor, run once on the batch. Then the model runs on each micro-batch with them standing
in for themselves: they hand out its rows of their outputs. The gradients of those rows go back through the extractor.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, Sequence

import paddle

from ...compat.families import members
from ...compat.norms import live_norms_in
from ...runtime.tensors import aliases, backward_from, map_tensors, tensors_in
from .wrapping import Unsupported, wrapped


class _FeaturesDone(Exception):
    """Leaves a model's forward pass after its last BatchNorm."""


def extractor_layers(member: Any) -> list[Any]:
    found = []
    for name, part in member.named_children():
        children = [child for child in part.children() if child.parameters()]
        with_norms = [child for child in children if live_norms_in(child)]
        # MultiHead: the CTC neck has BatchNorm, and the decoders beside it have none.
        if name == "head" and hasattr(part, "ctc_encoder"):
            found += with_norms
        elif live_norms_in(part):
            found.append(part)
    return found


def has_heads_to_split(model: Any) -> bool:
    """Whether any weights lie outside the extractor."""
    inside = {
        id(p) for member in members(model).values() for layer in extractor_layers(member) for p in layer.parameters()
    }
    return bool(inside) and any(id(parameter) not in inside for parameter in model.parameters())


class FeatureExtractor:
    def __init__(self, model: Any) -> None:
        self._members = list(members(model).values())
        self._layers_of = {id(member): extractor_layers(member) for member in self._members}
        self.layers = [layer for layers in self._layers_of.values() for layer in layers]
        self._outputs: dict[int, Any] = {}
        self._rows: list[list[paddle.Tensor]] = []  # for each micro-batch, its rows of every output

    def run(self, call_model: Callable[[], Any], size: int) -> None:
        waiting: set[int] = set()

        def run_member(member: Any, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
            waiting.update(id(layer) for layer in self._layers_of[id(member)])
            if waiting:
                with contextlib.suppress(_FeaturesDone):
                    forward(*args, **kwargs)
            if waiting:
                raise Unsupported("not every part with BatchNorm is called")

        def record(layer: Any, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            output = forward(*args, **kwargs)
            if id(layer) not in waiting or any(tensor.shape[:1] != [size] for tensor in tensors_in(output)):
                raise Unsupported(f"its {type(layer).__name__} does not return one row for each sample, once")
            self._outputs[id(layer)] = output
            waiting.remove(id(layer))
            if not waiting:
                raise _FeaturesDone
            return aliases(output)

        with wrapped(self._members, run_member), wrapped(self.layers, record):
            call_model()

    @contextlib.contextmanager
    def standing_in(self, span: slice) -> Iterator[None]:
        def rows_of(tensor: paddle.Tensor) -> paddle.Tensor:
            rows = tensor.detach()[span].clone()
            rows.stop_gradient = tensor.stop_gradient
            return rows

        rows = {key: map_tensors(rows_of, output) for key, output in self._outputs.items()}
        self._rows.append(tensors_in(rows))

        def stand_in(layer: Any, *_: Any, **__: Any) -> Any:
            if id(layer) not in rows:
                raise Unsupported(f"its {type(layer).__name__} is called twice")
            return aliases(rows.pop(id(layer)))

        with wrapped(self.layers, stand_in):
            yield

    def backward(self) -> None:
        gradients = [_joined_gradient(rows) for rows in zip(*self._rows)]
        outputs = tensors_in(self._outputs)
        self._rows, self._outputs = [], {}
        backward_from(outputs, gradients)


@paddle.no_grad()
def _joined_gradient(rows: Sequence[paddle.Tensor]) -> paddle.Tensor | None:
    if all(micro_batch.grad is None for micro_batch in rows):
        return None
    return paddle.concat(
        [paddle.zeros_like(micro_batch) if micro_batch.grad is None else micro_batch.grad for micro_batch in rows]
    )
