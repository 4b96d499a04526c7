"""An inference model is imported only into a model with the same activation functions, however they are spelt."""

import itertools

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from ppocr.training.pretrained.inference import onnx_format
from ppocr.training.pretrained.inference.matching import OtherArchitecture, restore
from ppocr.training.pretrained.inference.tracing import trace

SPELLINGS = {
    "none": [lambda x: x],
    "relu": [F.relu],
    "relu6": [F.relu6, lambda x: paddle.clip(x, 0, 6)],
    "leaky": [F.leaky_relu],
    "leakier": [lambda x: F.leaky_relu(x, 0.2)],
    "hardswish": [F.hardswish, lambda x: x * F.hardsigmoid(x), lambda x: x * F.relu6(x + 3) / 6],
    "hardsigmoid": [F.hardsigmoid],
    "steeper": [lambda x: F.hardsigmoid(x, slope=0.2)],
    "swish": [F.swish, F.silu, lambda x: x * F.sigmoid(x)],
    "gelu": [F.gelu, lambda x: 0.5 * x * (1 + paddle.tanh(0.79788 * (x + 0.044715 * x**3)))],
    "mish": [F.mish],
}


class TwoLayers(paddle.nn.Layer):
    def __init__(self, activation):
        super().__init__()
        self.first = paddle.nn.Conv2D(3, 2, 1, bias_attr=False)
        self.second = paddle.nn.Conv2D(2, 4, 1, bias_attr=False)
        self.activation = activation

    def forward(self, x):
        return self.second(self.activation(self.first(x)))


@pytest.fixture(scope="module")
def graphs():
    return [(name, trace(TwoLayers(each), (3, 4, 4))) for name, spellings in SPELLINGS.items() for each in spellings]


def fits(stored, model):
    try:
        return bool(restore(stored, model))
    except OtherArchitecture as error:
        assert "activation function after first.weight" in str(error)
        return False


def test_each_function_fits_its_own_spellings_and_no_other(graphs):
    for (name, stored), (other, model) in itertools.product(graphs, repeat=2):
        assert fits(stored, model) == (name == other), (name, other)


def test_a_function_that_onnx_spells_in_four_operators_is_recognised(graphs, tmp_path):
    onnx = pytest.importorskip("onnx")
    arrays = {"a": np.ones((2, 3, 1, 1)), "b": np.ones((4, 2, 1, 1)), "0": 0, "3": 3, "6": 6}
    steps = ["Conv x a h", "Add h 3 i", "Clip i 0 6 j", "Mul h j k", "Div k 6 l", "Conv l b y"]
    network = onnx.helper.make_graph(
        [onnx.helper.make_node(words[0], words[1:-1], words[-1:]) for words in map(str.split, steps)],
        "two layers",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None)],
        [],
        [onnx.numpy_helper.from_array(np.array(values, "float32"), name) for name, values in arrays.items()],
    )
    (tmp_path / "model.onnx").write_bytes(onnx.helper.make_model(network).SerializeToString())
    stored = onnx_format.read(tmp_path / "model.onnx")
    assert {name for name, model in graphs if fits(stored, model)} == {"hardswish"}
