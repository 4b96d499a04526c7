"""Reads an .onnx file, through the optional `onnx` package."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any, Hashable

import numpy as np

from ...compat.onnx.writing import DICTIONARY_KEY
from . import graph
from .graph import Graph, Operator, UnusableModel, Weight

_KINDS = {
    "Conv": graph.CONV,
    "ConvTranspose": graph.CONV_TRANSPOSE,
    "MatMul": graph.LINEAR,
    "Gemm": graph.LINEAR,
    "BatchNormalization": graph.BATCH_NORM,
    "LayerNormalization": graph.LAYER_NORM,
    "Add": graph.ADD,
    "Mul": graph.MULTIPLY,
    **dict.fromkeys(["Identity", "Cast", "Dropout"], graph.COPY),
    **dict.fromkeys(["Reshape", "Squeeze", "Unsqueeze"], graph.RESHAPE),
    "Shape": graph.SHAPE,
}


def _load(path: Path) -> Any:
    if importlib.util.find_spec("onnx") is None:
        raise UnusableModel("is an ONNX model, and reading one needs the onnx package. Run: pip install onnx")
    import onnx
    from google.protobuf.message import DecodeError

    try:
        # From bytes, so that no other file is opened on the model's say-so.
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError as error:
        raise UnusableModel("is truncated or is not an ONNX model. Copy it again.") from error
    if not model.graph.node:
        raise UnusableModel("is empty or is not an ONNX model. Copy it again.")
    return model


def read_dictionary(path: Path) -> list[str] | None:
    text = {entry.key: entry.value for entry in _load(path).metadata_props}.get(DICTIONARY_KEY)
    return [line.rstrip("\r") for line in text.split("\n") if line] if text else None


def read(path: Path) -> Graph:
    network = _load(path).graph
    from onnx import helper, numpy_helper

    graph.refuse_if_quantised([node.op_type for node in network.node])
    if any(node.op_type == "LSTM" for node in network.node):
        raise UnusableModel(
            "has an LSTM, which is not read from ONNX. Use its Paddle inference model or its .pdparams."
        )
    tensors = {tensor.name: tensor for tensor in network.initializer}
    tensors.update({node.output[0]: node.attribute[0].t for node in network.node if node.op_type == "Constant"})
    if any(tensor.external_data for tensor in tensors.values()):
        raise UnusableModel("keeps its weights in other files. Save it as one file.")
    constants = {name: numpy_helper.to_array(tensor) for name, tensor in tensors.items() if tensor.data_type}

    operators = [Operator("feed", [], [each.name]) for each in network.input if each.name not in tensors]
    for node in network.node:
        inputs = [name for name in node.input if name]
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type == "BatchNormalization":
            inputs = [inputs[index] for index in (0, 3, 4, 1, 2)]
        elif node.op_type == "Resize":
            inputs = inputs[:1] + [name for name in inputs[1:] if name not in constants]  # the factors are not weights
        elif node.op_type == "Gemm" and attributes.get("transB") and inputs[1] in constants:
            constants[inputs[1]] = constants[inputs[1]].T
        if node.op_type != "Constant":
            attributes["groups"] = attributes.get("group", 1)
            operators.append(Operator(_KINDS.get(node.op_type, node.op_type), inputs, list(node.output), attributes))
    weights = _learnt(constants, operators)
    numbers = [
        Operator("full", [], [name], {"value": values.item()})
        for name, values in constants.items()
        if values.size == 1 and name not in weights
    ]
    return Graph([*numbers, *operators], weights)


def _learnt(constants: dict[str, np.ndarray], operators: list[Operator]) -> dict[Hashable, Weight]:
    """The constants that are weights. ONNX stores those and the literals of formulas alike.

    A single number is a weight if it is a kernel's bias, or one of the pair in `x * [scale] + [bias]`.
    """
    floats = {name: values for name, values in constants.items() if values.dtype.kind == "f" and values.ndim}
    origins = {name: name for name in floats}
    learnt = {name for name, values in floats.items() if values.size > 1}
    producers: dict[Hashable, Operator] = {}
    for operator in operators:
        if operator.kind in (graph.COPY, graph.RESHAPE) and operator.inputs[0] in origins:
            origins[str(operator.outputs[0])] = origins[str(operator.inputs[0])]
            continue
        own = _constants_of(operator, origins)
        before = next((producers[name] for name in operator.inputs if name in producers), None)
        if operator.kind in (graph.CONV, graph.CONV_TRANSPOSE, graph.LINEAR, graph.BATCH_NORM):
            learnt.update(own)
        elif operator.kind == graph.ADD and own and before and before.kind != graph.ADD:
            earlier = _constants_of(before, origins)
            if earlier and before.kind in (graph.MULTIPLY, graph.CONV, graph.CONV_TRANSPOSE, graph.LINEAR):
                learnt.update(own + earlier)
        producers[operator.outputs[0]] = before if operator.kind == graph.COPY and before else operator
    return {name: Weight(name, floats[name]) for name in learnt}


def _constants_of(operator: Operator, origins: dict[str, str]) -> list[str]:
    return [origins[str(name)] for name in operator.inputs if name in origins]
