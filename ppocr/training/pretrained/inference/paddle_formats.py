"""Reads Paddle's two inference formats, whichever version of Paddle is installed."""

from __future__ import annotations

import io
import json
import math
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any, Hashable, Iterable, Mapping, NamedTuple, Sequence

import numpy as np
from paddle.base.proto import framework_pb2

from . import graph
from .graph import Graph, Operator, UnusableModel, Weight

_KINDS = {
    name: kind
    for kind, names in {
        graph.CONV: "conv2d depthwise_conv2d",
        graph.CONV_TRANSPOSE: "conv2d_transpose depthwise_conv2d_transpose",
        graph.LINEAR: "matmul matmul_v2 mul linear_v2",
        graph.BATCH_NORM: "batch_norm sync_batch_norm",
        graph.LAYER_NORM: "layer_norm",
        graph.ADD: "add elementwise_add",
        graph.MULTIPLY: "multiply elementwise_mul",
        graph.COPY: "assign cast dropout",
        graph.RESHAPE: "reshape reshape2 squeeze squeeze2 unsqueeze unsqueeze2",
        graph.SHAPE: "shape shape64 full_like fill_any_like fill_constant_batch_size_like",
    }.items()
    for name in names.split()
}
# The old format names an operator's inputs and outputs, where the new one orders them.
_SLOT_ORDER = ["X", "Input", "Y", "Filter", "Mean", "Variance", "Scale", "Bias", "Out", "Output"]
_IGNORED_OUTPUTS = {"MeanOut", "VarianceOut"}  # BatchNorm's, which reuse the names of its statistics
_VAR_TYPES = framework_pb2.VarType
_DTYPES = {
    _VAR_TYPES.FP16: "<f2",
    _VAR_TYPES.FP32: "<f4",
    _VAR_TYPES.FP64: "<f8",
    _VAR_TYPES.INT32: "<i4",
    _VAR_TYPES.INT64: "<i8",
    _VAR_TYPES.INT8: "i1",
    _VAR_TYPES.UINT8: "u1",
    _VAR_TYPES.BOOL: "?",
}
_DENSE_TENSOR = 7  # its name differs between Paddle 2 and 3


class Program(NamedTuple):
    operators: list[Operator]
    names: dict[Hashable, str]  # of each value that is stored
    shapes: dict[str, list[int]]  # by those names


def operator(name: str, inputs: Sequence[Hashable], outputs: Sequence[Hashable], attributes: Mapping) -> Operator:
    name = name.rpartition(".")[2].rstrip("_")  # without the dialect, and the mark of working in place
    return Operator(_KINDS.get(name, name), inputs, outputs, attributes)


def with_idle_steps_as_copies(operators: Sequence[Operator]) -> list[Operator]:
    """Turns `a * 1 + 0` into a copy. Summing branches as `0 + a + b` leaves it, and it would hide the branch `a`."""
    numbers = {each.outputs[0]: each.attributes.get("value") for each in operators if each.kind == "full"}

    def is_idle(step: Operator) -> bool:
        factor = numbers.get(step.inputs[-1]) if len(step.inputs) > 1 else step.attributes.get("scale")
        return factor == 1 and step.attributes.get("bias") == 0

    return [replace(each, kind=graph.COPY) if each.kind == "scale" and is_idle(each) else each for each in operators]


def read(path: Path) -> Graph:
    """Reads a graph from inference.pdmodel or inference.json, and the .pdiparams beside it."""
    try:
        parse = _parse_json if path.suffix == ".json" else parse_pdmodel
        operators, names, shapes = parse(path.read_bytes())
    except (OSError, MemoryError):
        raise
    except Exception as error:
        raise UnusableModel(f"is truncated or is not a Paddle inference model ({error}). Copy it again.") from error
    graph.refuse_if_quantised([each.kind for each in operators])
    arrays = _read_tensors(path.with_suffix(".pdiparams"), shapes)
    return Graph(
        with_idle_steps_as_copies(operators), {value: Weight(name, arrays[name]) for value, name in names.items()}
    )


def parse_pdmodel(content: bytes) -> Program:
    block = framework_pb2.ProgramDesc.FromString(content).blocks[0]
    operators = []
    for op in block.ops:
        attributes = {each.name: list(each.ints) or each.i or each.f or each.float64 for each in op.attrs}
        operators.append(operator(op.type, _in_slot_order(op.inputs), _in_slot_order(op.outputs), attributes))
    stored = [var for var in block.vars if var.persistable and var.type.type == _DENSE_TENSOR]
    # The field after the type describes the tensor. Its name, too, differs between Paddle 2 and 3.
    shapes = {var.name: list(var.type.ListFields()[1][1].tensor.dims) for var in stored}
    return Program(operators, {name: name for name in shapes}, shapes)


def _in_slot_order(slots: Iterable[Any]) -> list[Hashable]:
    by_name = {slot.parameter: slot.arguments for slot in slots if slot.parameter not in _IGNORED_OUTPUTS}
    names = [name for name in _SLOT_ORDER if name in by_name] + sorted(by_name.keys() - set(_SLOT_ORDER))
    return [argument for name in names for argument in by_name[name]]


def _parse_json(content: bytes) -> Program:
    operators = []
    names = {}
    shapes = {}
    for op in json.loads(content)["program"]["regions"][0]["blocks"][0]["ops"]:
        if op["#"] == "p":
            if op["A"][3].endswith("__non_persistable"):  # an LSTM's dropout state, which is not saved
                continue
            names[op["O"]["%"]] = op["A"][3]
            shapes[op["A"][3]] = op["O"]["TT"]["D"][1]
        else:
            inputs, outputs = ([value["%"] for value in op.get(key, ()) if value["%"]] for key in "IO")
            operators.append(operator(op["#"], inputs, outputs, {a["N"]: _plain(a["AT"]) for a in op.get("A", ())}))
    return Program(operators, names, shapes)


def _plain(attribute: Any) -> Any:
    value = attribute.get("D") if isinstance(attribute, dict) else attribute
    return list(map(_plain, value)) if isinstance(value, list) else value


def _read_tensors(path: Path, shapes: Mapping[str, list[int]]) -> dict[str, np.ndarray]:
    """Reads a .pdiparams file, which holds one tensor after another, in the order of their sorted names."""
    if not path.is_file():
        raise UnusableModel(f"has no {path.name} beside it, which holds its weights.")
    content = path.read_bytes()
    stream = io.BytesIO(content)
    arrays = {}
    for name in sorted(shapes):
        try:
            _, _, _, description_size = struct.unpack("<IQIi", stream.read(20))
            description = _VAR_TYPES.TensorDesc.FromString(stream.read(description_size))
            dtype = np.dtype(_DTYPES[description.data_type])
            values = stream.read(math.prod(description.dims) * dtype.itemsize)
            arrays[name] = np.frombuffer(values, dtype).reshape(description.dims)
        except MemoryError:
            raise
        except Exception as error:
            raise UnusableModel(
                f"needs {len(shapes)} tensors, but {path.name} ({len(content):,} bytes) holds only {len(arrays)}: it "
                "is truncated, or belongs to another model. Copy it again."
            ) from error
    foreign = "it belongs to another model. Use the two files of one export."
    if stream.read(1):
        raise UnusableModel(f"needs {len(shapes)} tensors, but {path.name} holds more: {foreign}")
    for name, array in arrays.items():
        if array.size != math.prod(shapes[name]):
            raise UnusableModel(f"needs {name} as {shapes[name]}, but {path.name} holds {list(array.shape)}: {foreign}")
    return arrays
