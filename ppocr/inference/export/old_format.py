"""Mends the way to the .pdmodel format, which Paddle Lite and older runtimes need."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Iterator

import paddle
import paddle.nn.functional as F
from paddle.base.layer_helper import LayerHelper


def restore_shape_outputs(graph: Path) -> None:
    """Paddle saves `flatten` without its unused XShape output, and Paddle Lite's converter then crashes."""
    program = paddle.base.core.ProgramDesc(graph.read_bytes())
    block = program.block(0)
    for index in range(block.op_size()):
        operator = block.op(index)
        if operator.type() == "flatten_contiguous_range" and not operator.outputs().get("XShape"):
            source = block.find_var(operator.input("X")[0].encode())
            shape = block.var(f"xshape_{index}".encode())
            shape.set_type(source.type())
            shape.set_dtype(source.dtype())
            shape.set_shape([0, *source.shape()])
            operator.set_output("XShape", [shape.name()])
    graph.write_bytes(program.serialize_to_string())


@contextlib.contextmanager
def tracing(network: Any) -> Iterator[None]:
    """Has Paddle 3 trace into this format."""
    _fill_empty_buffers(network)
    with contextlib.ExitStack() as stack:
        stack.enter_context(paddle.pir_utils.DygraphOldIrGuard())
        # Paddle 3.3 has moved these into C++, where only the new format's tensors are taken.
        for owner, name, function in ((F, "sigmoid", _sigmoid), (F, "gelu", _gelu), (paddle, "matmul", _matmul)):
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, function)
        yield


def _fill_empty_buffers(network: Any) -> None:
    """The tracer fails on an LSTM's dropout state, which is empty on the CPU."""
    for buffer in network.buffers():
        if not buffer._is_initialized():
            paddle.assign(paddle.zeros([1], buffer.dtype), buffer)


def _append(operator: str, inputs: dict[str, Any], attributes: dict[str, Any]) -> Any:
    helper = LayerHelper(operator)
    output = helper.create_variable_for_type_inference(inputs["X"].dtype)
    helper.append_op(type=operator, inputs=inputs, outputs={"Out": output}, attrs=attributes)
    return output


@paddle.jit.not_to_static
def _sigmoid(x: Any, name: str | None = None) -> Any:
    return _append("sigmoid", {"X": x}, {})


@paddle.jit.not_to_static
def _gelu(x: Any, approximate: bool = False, name: str | None = None) -> Any:
    return _append("gelu", {"X": x}, {"approximate": approximate})


@paddle.jit.not_to_static
def _matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    return _append("matmul_v2", {"X": x, "Y": y}, {"trans_x": transpose_x, "trans_y": transpose_y})
