"""The ONNX nodes for each of Paddle's layers and functions that the models call in evaluation.

A writer takes the graph and the call's arguments, and returns the name of the result.
"""

from __future__ import annotations

import math
from typing import Any, Callable, Sequence

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn
from paddle.vision.ops import DeformConv2D

OPSET = 14
_LATER_OPSETS = {"GridSample": 16, "DeformConv": 19}


class Graph:
    """The nodes and constants so far. A tensor that no node computes is a constant."""

    def __init__(self, example: Tensor) -> None:
        self.nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self.constants: dict[str, np.ndarray] = {}
        self.opset = OPSET
        self._names = {id(example): ("x", example)}  # holding a tensor keeps its id its own

    def computes_any(self, values: Any) -> bool:
        return any(map(self.computes_any, values)) if isinstance(values, (list, tuple)) else id(values) in self._names

    def bind(self, output: Any, name: Any) -> None:
        for tensor, each in zip(output, name) if isinstance(name, list) else [(output, name)]:
            self._names[id(tensor)] = each, tensor

    def name_of(self, value: Any) -> str:
        """Of a tensor, an array, a number or a list of integers. None is an input that is left out."""
        if value is None or isinstance(value, str):
            return value or ""
        if id(value) in self._names:
            return self._names[id(value)][0]
        name = f"constant_{len(self.constants)}"
        values = value.numpy() if isinstance(value, Tensor) else value
        self.constants[name] = np.asarray(values, np.int64 if isinstance(value, list) else np.float32)
        return name

    def add(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = list(map(self.name_of, inputs))
        while not names[-1]:
            names.pop()
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append((kind, names, name, attributes))
        self.opset = max(self.opset, _LATER_OPSETS.get(kind, OPSET))
        return name


def _sides(size: int | Sequence[int], count: int = 2) -> list[int]:
    return [size] * count if isinstance(size, int) else list(size)


def _window(kernel: Any, stride: Any, padding: Any, count: int = 2) -> dict[str, Any]:
    pads = {"auto_pad": "SAME_UPPER"} if padding == "SAME" else {"pads": _sides(padding, count) * 2}
    return {"kernel_shape": _sides(kernel, count), "strides": _sides(stride or kernel, count), **pads}


def _convolution(kind: str) -> Callable[..., str]:
    def write(graph: Graph, layer: nn.Layer, x: Tensor) -> str:
        window = _window(layer._kernel_size, layer._stride, layer._padding, x.ndim - 2)
        return graph.add(kind, x, layer.weight, layer.bias, dilations=layer._dilation, group=layer._groups, **window)

    return write


def _deformable(graph: Graph, layer: nn.Layer, x: Tensor, offsets: Tensor, mask: Tensor) -> str:
    window = _window(layer._kernel_size, layer._stride, layer._padding)
    inputs = x, layer.weight, offsets, layer.bias, mask
    return graph.add("DeformConv", *inputs, offset_group=layer._deformable_groups, **window)


def _batch_norm(graph: Graph, layer: nn.Layer, x: Tensor) -> str:
    values = layer.weight, layer.bias, layer._mean, layer._variance
    return graph.add("BatchNormalization", x, *values, epsilon=layer._epsilon)


def _layer_norm(graph: Graph, layer: nn.Layer, x: Tensor) -> str:
    centred = graph.add("Sub", x, graph.add("ReduceMean", x, axes=[-1]))
    variance = graph.add("ReduceMean", graph.add("Pow", centred, 2), axes=[-1])
    normal = graph.add("Div", centred, graph.add("Sqrt", graph.add("Add", variance, layer._epsilon)))
    return graph.add("Add", graph.add("Mul", normal, layer.weight), layer.bias)


def _linear(graph: Graph, layer: nn.Layer, x: Tensor) -> str:
    product = graph.add("MatMul", x, layer.weight)
    return product if layer.bias is None else graph.add("Add", product, layer.bias)


def _lstm(graph: Graph, layer: nn.Layer, x: Tensor) -> list[str]:
    def stacked(kind: str, depth: int) -> np.ndarray:
        """Both directions. Paddle's gates are input, forget, cell, output; ONNX's are input, output, forget, cell."""
        both = np.stack([getattr(layer, f"{kind}_l{depth}{suffix}").numpy() for suffix in ("", "_reverse")])
        gates = np.split(both, 4, axis=1)
        return np.concatenate([gates[index] for index in (0, 3, 1, 2)], axis=1)

    steps = graph.add("Transpose", x, perm=[1, 0, 2])
    for depth in range(layer.num_layers):
        bias = np.concatenate([stacked("bias_ih", depth), stacked("bias_hh", depth)], axis=1)
        weights = stacked("weight_ih", depth), stacked("weight_hh", depth), bias
        states = graph.add("LSTM", steps, *weights, direction="bidirectional", hidden_size=layer.hidden_size)
        steps = graph.add("Reshape", graph.add("Transpose", states, perm=[0, 2, 1, 3]), [0, 0, -1])
    return [graph.add("Transpose", steps, perm=[1, 0, 2])]


def _dropout(graph: Graph, layer: nn.Layer, x: Tensor) -> str:
    return graph.add("Mul", x, 1 - layer.p) if layer.mode == "downscale_in_infer" else graph.name_of(x)


def _hard_sigmoid(graph: Graph, x: Tensor, slope: float = 1 / 6, offset: float = 0.5) -> str:
    return graph.add("HardSigmoid", x, alpha=slope, beta=offset)


def _gelu(graph: Graph, x: Tensor, *_: Any, **__: Any) -> str:
    """In the form that ONNX Runtime fuses."""
    gate = graph.add("Add", graph.add("Erf", graph.add("Div", x, math.sqrt(2))), 1)
    return graph.add("Mul", graph.add("Mul", x, gate), 0.5)


def _pool(kind: str) -> Callable[..., str]:
    def write(graph: Graph, x: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, **more: Any) -> str:
        return graph.add(kind, x, ceil_mode=int(more.get("ceil_mode", 0)), **_window(kernel_size, stride, padding))

    return write


def _adaptive_pool(graph: Graph, x: Tensor, output_size: Any, **_: Any) -> str:
    if _sides(output_size) == [1, 1]:
        return graph.add("GlobalAveragePool", x)
    return _pool("AveragePool")(graph, x, [side // count for side, count in zip(x.shape[2:], output_size)])


def _interpolate(graph: Graph, x: Tensor, size: Any = None, scale_factor: Any = None, **_: Any) -> str:
    """The necks enlarge by a factor, to the nearest pixel. The rectifier shrinks to a size, with aligned corners."""
    if scale_factor:
        scales = np.array([1, 1, scale_factor, scale_factor])
        rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return graph.add("Resize", x, None, scales, mode="nearest", **rounding)
    sizes = graph.add("Concat", graph.add("Slice", graph.add("Shape", x), [0], [2]), list(size), axis=0)
    return graph.add("Resize", x, None, None, sizes, mode="linear", coordinate_transformation_mode="align_corners")


def _matmul(graph: Graph, x: Tensor, y: Tensor, transpose_y: bool = False) -> str:
    swapped = [*range(y.ndim - 2), y.ndim - 1, y.ndim - 2]
    return graph.add("MatMul", x, graph.add("Transpose", y, perm=swapped) if transpose_y else y)


def _split(graph: Graph, x: Tensor, sizes: int | list[int], axis: int) -> list[str]:
    ends = np.cumsum(sizes if isinstance(sizes, list) else [x.shape[axis] // sizes] * sizes).tolist()
    return [graph.add("Slice", x, [start], [end], [axis]) for start, end in zip([0, *ends], ends)]


def _item(graph: Graph, x: Tensor, index: int) -> str:
    return graph.add("Squeeze", graph.add("Slice", x, [index], [index + 1], [0]), [0])


def _flatten(graph: Graph, x: Tensor, start: int) -> str:
    return graph.add("Reshape", x, [*[0] * start, -1])


def _mean(graph: Graph, x: Tensor, axis: int, keepdim: bool) -> str:
    """ReduceMean takes its axes in another way from opset 18, which the models that call this can need."""
    return graph.add("Div", graph.add("ReduceSum", x, [axis], keepdims=int(keepdim)), x.shape[axis])


def _node(kind: str, **attributes: Any) -> Callable[..., str]:
    return lambda graph, *inputs: graph.add(kind, *inputs, **attributes)


WRITERS: list[tuple[Any, str, Callable[..., Any]]] = [
    (nn.Conv1D, "forward", _convolution("Conv")),
    (nn.Conv2D, "forward", _convolution("Conv")),
    (nn.Conv2DTranspose, "forward", _convolution("ConvTranspose")),
    (DeformConv2D, "forward", _deformable),
    *((norm, "forward", _batch_norm) for norm in (nn.BatchNorm, nn.BatchNorm1D, nn.BatchNorm2D)),
    (nn.LayerNorm, "forward", _layer_norm),
    (nn.Linear, "forward", _linear),
    (nn.LSTM, "forward", _lstm),
    (nn.Dropout, "forward", _dropout),
    (nn.ReLU, "forward", lambda graph, layer, x: graph.add("Relu", x)),
    (F, "relu", _node("Relu")),
    (nn.Sigmoid, "forward", lambda graph, layer, x: graph.add("Sigmoid", x)),
    (F, "sigmoid", _node("Sigmoid")),
    (F, "hardsigmoid", _hard_sigmoid),
    (nn.Hardswish, "forward", lambda graph, layer, x: graph.add("Mul", x, _hard_sigmoid(graph, x))),
    (F, "swish", lambda graph, x: graph.add("Mul", x, graph.add("Sigmoid", x))),
    (F, "gelu", _gelu),
    (F, "softmax", _node("Softmax", axis=-1)),
    (F, "max_pool2d", _pool("MaxPool")),
    (F, "avg_pool2d", _pool("AveragePool")),
    (F, "adaptive_avg_pool2d", _adaptive_pool),
    (F, "interpolate", _interpolate),
    (F, "grid_sample", _node("GridSample", align_corners=1)),
    (paddle, "concat", lambda graph, parts, axis: graph.add("Concat", *parts, axis=axis)),
    (paddle, "matmul", _matmul),
    (Tensor, "__add__", _node("Add")),
    (Tensor, "__sub__", _node("Sub")),
    (Tensor, "__mul__", _node("Mul")),
    (Tensor, "__rmul__", _node("Mul")),
    (Tensor, "__getitem__", _item),
    (Tensor, "astype", lambda graph, x, dtype: graph.name_of(x)),
    (Tensor, "detach", lambda graph, x: graph.name_of(x)),
    (Tensor, "clip", _node("Clip")),
    (Tensor, "flatten", _flatten),
    (Tensor, "mean", _mean),
    (Tensor, "reshape", _node("Reshape")),
    (Tensor, "split", _split),
    (Tensor, "transpose", lambda graph, x, order: graph.add("Transpose", x, perm=order)),
]
