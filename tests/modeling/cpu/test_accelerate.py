"""What an accelerated model keeps, and where it steps back to the stock layers."""

import copy
import gc
import weakref
from unittest import mock

import cv2
import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.distributed.fleet.utils import recompute

from ppocr.modeling.cpu import accelerate, bridge, layers


def stock_model():
    paddle.seed(0)
    return nn.Sequential(
        nn.Conv2D(8, 8, 3, padding=1, groups=8),
        nn.Hardswish(),
        nn.Conv2D(8, 4, 3, padding=1),
        nn.Linear(48, 96),
    )


@pytest.fixture
def model():
    model = stock_model()
    accelerate(model)
    return model


@pytest.fixture
def kernel_calls():
    with mock.patch.object(layers, "run", wraps=layers.run) as spy:
        yield spy


def images(dtype="float32"):
    return paddle.to_tensor(np.random.default_rng(0).standard_normal([2, 8, 48, 48]).astype(dtype), stop_gradient=False)


def gradient(function):
    x = images()
    function(x).square().sum().backward()
    return x.grad.numpy()


def assert_close(result, expected):
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def test_parameters_and_types_are_kept():
    model = stock_model()
    state, kinds = model.state_dict(), [type(layer) for layer in model]
    accelerate(model)
    accelerate(model)
    assert [(key, id(value)) for key, value in model.state_dict().items()] == [(k, id(v)) for k, v in state.items()]
    assert all(isinstance(layer, kind) and type(layer) is not kind for layer, kind in zip(model, kinds))


def test_a_users_subclass_is_left_alone():
    class Custom(nn.Conv2D):
        pass

    layer = Custom(2, 2, 1)
    accelerate(layer)
    assert type(layer) is Custom


def test_gradients_equal_stock_and_repeat_exactly_also_when_recomputed(model):
    first = gradient(model)
    assert_close(first, gradient(stock_model()))
    np.testing.assert_array_equal(gradient(copy.deepcopy(model)), first)
    np.testing.assert_array_equal(gradient(lambda x: recompute(model.forward, x, preserve_rng_state=False)), first)


@pytest.mark.parametrize("index", range(4))
def test_strided_inputs_and_gradients(model, index):
    def strided(layer):
        return lambda x: layer(x.transpose([0, 1, 3, 2])[:, :, 1:]).transpose([1, 0, 3, 2])[1:]

    assert_close(gradient(strided(model[index])), gradient(strided(stock_model()[index])))


def test_a_gradient_that_two_branches_share_is_not_changed():
    stock = nn.LayerList([nn.Conv2D(8, 8, 3, padding=1, groups=8) for _ in range(2)])
    fast = copy.deepcopy(stock)
    accelerate(fast)
    assert_close(*(gradient(lambda x, pair=pair: pair[0](x) + pair[1](x) + x) for pair in (fast, stock)))


@pytest.mark.parametrize(
    "options", [{"dilation": 2}, {"stride": 3}, {"padding": 0}, {"padding": "SAME"}, {"padding_mode": "reflect"}]
)
def test_other_convolutions_run_stock(options, kernel_calls):
    layer = nn.Conv2D(8, 8, 3, groups=8, bias_attr=False, **{"padding": 1, **options})
    expected = layer(images()).numpy()
    accelerate(layer)
    np.testing.assert_array_equal(layer(images()).numpy(), expected)
    assert not kernel_calls.called


def test_float64_runs_stock(model, kernel_calls):
    model.to(dtype="float64")
    assert model(images("float64")).dtype == paddle.float64
    assert not kernel_calls.called


def test_mixed_precision_runs_stock(model, kernel_calls):
    tracer = mock.Mock(_amp_level=bridge.core.AmpLevel.O1)  # auto_cast turns itself off on most CPUs
    with mock.patch.object(bridge, "framework", wraps=bridge.framework, _dygraph_tracer=lambda: tracer):
        model(images())
    assert not kernel_calls.called


@pytest.mark.parametrize("full_graph", [True, False])
def test_static_graphs_run_stock(model, kernel_calls, full_graph):
    static = paddle.jit.to_static(model, full_graph=full_graph)
    assert_close(static(images()).numpy(), stock_model()(images()).numpy())
    assert not kernel_calls.called


def test_wrong_channel_count_gets_paddles_message(model):
    with pytest.raises(ValueError, match="channel"):
        model(paddle.ones([1, 3, 8, 8]))


@pytest.mark.parametrize("backward", [True, False])
def test_activations_are_freed_by_the_backward_pass_or_with_the_output(backward):
    held = []

    def double(x):
        factor = np.full(1, 2, "float32")
        held.append(weakref.ref(factor))
        return x * 2, lambda grad, wanted: [grad * factor.item()]

    gc.disable()
    try:
        output = bridge.run(double, images())
        assert held[0]() is not None
        if backward:
            output.backward()
        else:
            del output
        assert held[0]() is None
    finally:
        gc.enable()


def test_opencv_running_out_of_memory_is_a_memory_error(model):
    failure = cv2.error("(-4:Insufficient memory) Failed to allocate 4096 bytes")
    with mock.patch.object(cv2, "filter2D", side_effect=failure), pytest.raises(MemoryError):
        model(images())
