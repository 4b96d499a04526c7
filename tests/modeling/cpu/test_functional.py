"""Each faster function against Paddle's own."""

from unittest import mock

import numpy as np
import paddle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paddle import nn

from ppocr.modeling.cpu import functional

seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def output_and_gradient(function, values):
    x = paddle.to_tensor(values, stop_gradient=False)
    output = function(x)
    weights = np.random.default_rng(1).standard_normal(output.shape).astype("float32")
    (output * paddle.to_tensor(weights)).sum().backward()
    return output.numpy(), x.grad.numpy()


def assert_equals_stock(function, shape):
    values = 2 * np.random.default_rng(0).standard_normal(shape).astype("float32")
    results = output_and_gradient(function, values)
    with mock.patch.object(functional, "is_plain", return_value=False):
        for result, expected in zip(results, output_and_gradient(function, values)):
            assert result.shape == expected.shape
            np.testing.assert_allclose(result, expected, rtol=1e-5, atol=2e-5)


def ctc_of(texts):
    labels = paddle.to_tensor([text + [0] * (6 - len(text)) for text in texts])
    return lambda logits: functional.ctc_loss(logits, labels, paddle.to_tensor([len(text) for text in texts]))


@seeded
@given(st.lists(st.lists(st.integers(1, 3), max_size=6), min_size=1, max_size=4), st.integers(1, 12))
def test_ctc_with_repeats_empty_labels_and_labels_that_do_not_fit(texts, steps):
    assert_equals_stock(ctc_of([*texts, [1]]), [len(texts) + 1, steps, 5])


def test_softmax_shows_a_diverged_row_and_gives_a_masked_class_nothing():
    logits = paddle.to_tensor(np.array([[0, np.nan], [0, np.inf], [0, -np.inf]], "float32"))
    np.testing.assert_allclose(functional.softmax_(logits).numpy(), [[np.nan] * 2] * 2 + [[1, 0]], atol=1e-20)


def test_ctc_shows_a_diverged_model():
    logits = paddle.to_tensor(np.full([2, 4, 3], [[[np.nan]], [[0]]], "float32"))
    assert np.isnan(ctc_of([[1], [2]])(logits).numpy()).tolist() == [True, False]


@pytest.mark.parametrize("factor", [1, 2, 3, 8])
def test_upsample(factor):
    assert_equals_stock(lambda x: functional.upsample(x, factor), [2, 3, 4, 5])


@pytest.mark.parametrize("shape", [[1, 1, 1], [2, 3, 50], [3, 20, 7000], [1, 2, 300_000]])
def test_softmax_in_place_and_with_a_gradient(shape):
    values = 200 + 5 * np.random.default_rng(0).standard_normal(shape).astype("float32")
    expected = nn.functional.softmax(paddle.to_tensor(values, "float64")).numpy()
    np.testing.assert_allclose(functional.softmax_(paddle.to_tensor(values)).numpy(), expected, rtol=1e-4)
    assert_equals_stock(functional.softmax_, shape)


@pytest.mark.parametrize("shape", [[1, 3, 4, 5], [3, 1, 1, 1], [2, 3, 4, 5]])
def test_squeeze_and_excite(shape):
    assert_equals_stock(lambda x: functional.gate_channels(x, functional.global_average(x).sin()), shape)


@pytest.mark.parametrize("shape", [[1, 1, 1, 2], [2, 3, 4, 5]])
def test_scale_and_shift(shape):
    # The two numbers come from the input, so that their gradients are compared too.
    assert_equals_stock(lambda x: functional.scale_and_shift(x, x.flatten()[:1], x.flatten()[1:2]), shape)


@pytest.mark.parametrize("groups", [1, 4])
def test_convolve_like(groups):
    conv, other = (nn.Conv2D(4, 4, 3, (2, 1), 1, groups=groups, bias_attr=nn.initializer.Normal()) for _ in range(2))
    x = paddle.arange(240, dtype="float32").sin().reshape([2, 4, 5, 6])
    result = functional.convolve_like(conv, x, other.weight.numpy(), other.bias.numpy())
    np.testing.assert_allclose(result.numpy(), other(x).numpy(), atol=1e-5)


def test_inference_needs_every_part_in_eval_mode_and_no_gradient():
    model, x = nn.Sequential(nn.BatchNorm2D(1)), paddle.ones([1, 1, 2, 2])
    model.eval()
    assert not functional.is_inference(model, x)
    with paddle.no_grad():
        assert functional.is_inference(model, x)
        model[0].train()
        assert not functional.is_inference(model, x)
