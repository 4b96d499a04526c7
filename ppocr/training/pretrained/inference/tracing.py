"""The graph that a model computes in evaluation, whatever code its layers are written in."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Hashable, Iterator, Sequence

import paddle

from ...compat.static_graph import INPUT, traced
from ...runtime.modes import in_mode
from . import paddle_formats
from .graph import Graph, Operator, Weight


def trace(model: Any, image_shape: Sequence[int]) -> Graph:
    """The model's graph, whose weights are named by their keys in the state dict. The model is left as it was."""
    tensors = {tensor.name: (key, tensor) for key, tensor in model.state_dict().items()}
    with in_mode(model, is_training=False):
        program = _program_of(model, image_shape)
    is_old_format = hasattr(program, "desc")
    operators, names = (
        paddle_formats.parse_pdmodel(program.desc.serialize_to_string())[:2] if is_old_format else _walk(program)
    )
    stored = {value: tensors[name] for value, name in names.items() if name in tensors}
    # A traced program of the old format has no operator for its input.
    operators = [Operator("feed", [], [INPUT]), *paddle_formats.with_idle_steps_as_copies(operators)]
    return Graph(operators, {value: Weight(key, tensor.numpy()) for value, (key, tensor) in stored.items()})


def _program_of(model: Any, image_shape: Sequence[int]) -> Any:
    # Optimizer checkpoints depend on the usual counters of names.
    with paddle.utils.unique_name.guard("traced_"), _native_output_hidden():
        static = traced(model, [1, *image_shape])  # `forward` holds it only weakly
        return static.forward.concrete_program.main_program


@contextlib.contextmanager
def _native_output_hidden() -> Iterator[None]:
    """Hides the warnings that Paddle 3.3's C++ prints in every trace. Its errors arrive as exceptions."""
    console = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(console, 2)
        os.close(console)


def _walk(program: Any) -> tuple[list[Operator], dict[Hashable, str]]:
    operators = []
    names = {}
    for op in program.global_block().ops:
        inputs, outputs = ([v.id for v in values if v.initialized()] for values in (op.operands_source(), op.results()))
        if op.name() == "builtin.parameter":
            names[outputs[0]] = op.attrs()["parameter_name"]
        else:
            operators.append(paddle_formats.operator(op.name(), inputs, outputs, op.attrs()))
    return operators, names
