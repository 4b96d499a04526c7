"""Lets Paddle 3 trace a network into the .pdmodel format, which Paddle Lite and older runtimes need."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import paddle
import paddle.nn.functional as F
from paddle.base.layer_helper import LayerHelper


@contextlib.contextmanager
def tracing(network: Any) -> Iterator[None]:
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
