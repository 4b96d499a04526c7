"""Writes a network as ONNX, by running it once and recording what it calls.

paddle2onnx has no build for Python 3.13 or for current Paddle on Windows, and needs a static graph, which is slow to
make. Sizes that a network reads from a tensor are recorded as numbers, so callers check the result
on an input of another size.
"""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
import paddle

from .. import host
from .operators import WRITERS, Graph

DICTIONARY_KEY = "character"  # of the metadata, with one entry a line
_ANY_SIDE = 64


def write(network: Any, shape: Sequence[int | None], characters: Sequence[str] | None, graph: Path) -> None:
    graph.write_bytes(to_onnx(network, shape, characters))


def to_onnx(network: Any, shape: Sequence[int | None], characters: Sequence[str] | None = None) -> bytes:
    """`shape` is the input's, with None for each free size. The characters go where other tools look for them."""
    from onnx import TensorProto, helper, numpy_helper

    example = paddle.zeros([1, *(side or _ANY_SIDE for side in shape[1:])])
    graph = Graph(example)
    output = _record(graph, lambda: network(example))
    output = output["maps"] if isinstance(output, dict) else output
    classes_axis = 1 if output.ndim == 4 else output.ndim - 1  # other tools check a dictionary against its size
    output_shape = [size if axis == classes_axis else None for axis, size in enumerate(output.shape)]

    def declared(name: str, sizes: Sequence[int | None]) -> Any:
        named = [size or f"{name}_{axis}" for axis, size in enumerate(sizes)]
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, named)

    content = helper.make_graph(
        [helper.make_node(kind, inputs, [name], name, **attributes) for kind, inputs, name, attributes in graph.nodes],
        "ppocr",
        [declared("x", shape)],
        [declared(graph.name_of(output), output_shape)],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in graph.constants.items()],
    )
    model = helper.make_model_gen_version(content, opset_imports=[helper.make_opsetid("", graph.opset)])
    if characters:
        model.metadata_props.add(key=DICTIONARY_KEY, value="\n".join(characters))
    return model.SerializeToString()


def _record(graph: Graph, run: Callable[[], Any]) -> Any:
    """Adds to the graph each outermost call in `WRITERS` that depends on the input."""
    is_inside_a_call = False

    def recording(function: Callable[..., Any], write: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            nonlocal is_inside_a_call
            if is_inside_a_call or not graph.computes_any([*arguments, *keywords.values()]):
                return function(*arguments, **keywords)
            is_inside_a_call = True
            output = function(*arguments, **keywords)
            keywords.pop("name", None)
            graph.bind(output, write(graph, *arguments, **keywords))
            is_inside_a_call = False
            return output

        return call

    bridge = host.shared_module("cpu.bridge")
    with contextlib.ExitStack() as stack, paddle.no_grad():
        replacements = [(owner, name, recording(getattr(owner, name), write)) for owner, name, write in WRITERS]
        for owner, name, value in [(bridge, "ENABLED", False), *replacements]:  # the fast paths bypass Paddle
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        return run()
