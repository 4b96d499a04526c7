"""Each faster layer against the stock one."""

import copy
from unittest import mock

import numpy as np
import paddle
from hypothesis import given, settings
from hypothesis import strategies as st
from paddle import nn

from ppocr.modeling.cpu import accelerate, depthwise, layers, winograd

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)
small = st.integers(1, 4)
sides = st.tuples(st.integers(1, 11), st.integers(1, 11))
odd_kernels = st.tuples(st.sampled_from([1, 3, 5, 7]), st.sampled_from([1, 3, 5, 7]))
strides = st.tuples(st.integers(1, 2), st.integers(1, 2))
frozen_parts = st.sampled_from(["nothing", "input", "parameters"])


def noise(shape, seed=0):
    return (3 * np.random.default_rng(seed).standard_normal(shape)).astype("float32")


def output_and_gradients(layer, values, frozen):
    x = paddle.to_tensor(values, stop_gradient=frozen == "input")
    for parameter in layer.parameters():
        parameter.stop_gradient = frozen == "parameters"
    output = layer(x)
    (output * paddle.to_tensor(noise(output.shape, 1))).sum().backward()
    return [output, x.grad, *(parameter.grad for parameter in layer.parameters())]


def assert_equals_stock(stock, values, frozen="nothing"):
    for seed, parameter in enumerate(stock.parameters(), 2):
        parameter.set_value(noise(parameter.shape, seed))
    fast = copy.deepcopy(stock)
    accelerate(fast)
    spy = mock.Mock(wraps=layers.run)
    with mock.patch.multiple(layers, MIN_PIXELS=0, MIN_VALUES=0, run=spy):
        results = output_and_gradients(fast, values, frozen)
        with paddle.no_grad():
            np.testing.assert_array_equal(fast(paddle.to_tensor(values)).numpy(), results[0].numpy())
    assert spy.called
    for result, expected in zip(results, output_and_gradients(stock, values, frozen)):
        assert (result is None) == (expected is None)
        if expected is not None:
            assert result.shape == expected.shape
            scale = max(10, np.abs(expected.numpy()).max())
            np.testing.assert_allclose(result.numpy(), expected.numpy(), rtol=0, atol=1e-5 * scale)


@settings(seeded, max_examples=120)
@given(small, small, sides, odd_kernels, strides, st.booleans(), frozen_parts, st.sampled_from([1, 100, 10000]))
def test_depthwise_convolution(batch, channels, size, kernel, stride, bias, frozen, group_values):
    padding = [side // 2 for side in kernel]
    conv = nn.Conv2D(channels, channels, kernel, stride, padding, groups=channels, bias_attr=bias)
    with mock.patch.object(depthwise, "GROUP_VALUES", group_values):
        assert_equals_stock(conv, noise([batch, channels, *size]), frozen)


@seeded
@given(small, small, sides, odd_kernels.filter(lambda kernel: kernel != (1, 1)), st.booleans(), frozen_parts)
def test_narrowing_convolution(batch, channels, size, kernel, bias, frozen):
    conv = nn.Conv2D(8, channels, kernel, padding=[side // 2 for side in kernel], bias_attr=bias)
    assert_equals_stock(conv, noise([batch, 8, *size]), frozen)


@seeded
@given(small, small, sides, st.booleans(), frozen_parts, st.sampled_from([1, 200, 10000]))
def test_winograd_convolution(batch, channels, size, bias, frozen, strip_values):
    with mock.patch.object(layers, "MIN_CHANNELS", 0), mock.patch.object(winograd, "STRIP_VALUES", strip_values):
        assert_equals_stock(nn.Conv2D(4, channels, 3, padding=1, bias_attr=bias), noise([batch, 4, *size]), frozen)


@seeded
@given(small, sides, odd_kernels, strides, st.sampled_from([1, 2]), st.booleans(), frozen_parts)
def test_dense_convolution_with_a_bias(batch, size, kernel, stride, groups, same, frozen):
    conv = nn.Conv2D(4, 6, kernel, stride, "SAME" if same else [side // 2 for side in kernel], groups=groups)
    assert_equals_stock(conv, noise([batch, 4, *size]), frozen)


@seeded
@given(st.lists(small, min_size=1, max_size=3), sides, frozen_parts)
def test_linear(leading, features, frozen):
    assert_equals_stock(nn.Linear(*features), noise([*leading, features[0]]), frozen)


def test_hardswish_over_several_blocks_and_at_its_corners():
    values = noise([3, 30000])
    values[0, :3] = -3, 0, 3
    assert_equals_stock(nn.Hardswish(), values)


def test_gelu_over_several_blocks_and_far_from_zero():
    values = noise([3, 30000])
    values[0, :3] = -40, 0, 40
    assert_equals_stock(nn.GELU(), values)
