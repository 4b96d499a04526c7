"""Turns a model into a static graph by tracing it."""

from __future__ import annotations

from typing import Any, Sequence

import paddle

INPUT = "x"


def traced(model: Any, shape: Sequence[int | None]) -> Any:
    """The layer for `paddle.jit.save`. `shape` is its input's, with None for each size that is free."""
    spec = paddle.static.InputSpec(list(shape), "float32", INPUT)
    return paddle.jit.to_static(_Unconverted(model), input_spec=[spec], full_graph=True)


class _Unconverted(paddle.nn.Layer):
    """Keeps Paddle from rewriting the layers' source, which is slow and lasting. None branches on a tensor's values."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.run = paddle.jit.not_to_static(lambda images: network(images))

    def forward(self, x: paddle.Tensor) -> Any:
        return self.run(x)
