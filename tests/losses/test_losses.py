"""Losses on batches with no text and on bad values, and hard-negative mining."""

import numpy as np
import paddle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppocr.losses import build_loss
from ppocr.losses.masked import BalanceLoss
from tests.modeling import probes

DB_TYPES = ["DiceLoss", "BCELoss", "DiceFocalLoss"]


def assert_finite_with_gradient(loss, predictions):
    loss.backward()
    assert np.isfinite(loss.numpy()).all()
    assert np.isfinite(predictions.grad.numpy()).all()


@pytest.mark.parametrize("kind", DB_TYPES)
@pytest.mark.parametrize("mask", [0.0, 1.0])
@pytest.mark.parametrize("probability", [0.0, 0.3, 1.0])
def test_detection_loss_is_finite_without_text(kind, mask, probability):
    maps = paddle.full([2, 3, 4, 4], probability)
    maps.stop_gradient = False
    nothing = paddle.zeros([2, 4, 4])
    batch = [None, nothing, nothing, nothing, nothing + mask]
    assert_finite_with_gradient(
        build_loss({"name": "DBLoss", "main_loss_type": kind})({"maps": maps}, batch)["loss"], maps
    )


def test_nan_predictions_come_back_as_a_nan_loss():
    outputs, batch = probes.loss_inputs("det")
    assert np.isnan(build_loss({"name": "DBLoss"})({"maps": outputs["maps"] * np.nan}, batch)["loss"].numpy())


@pytest.mark.parametrize(
    "config, padding",
    [
        ({"name": "SARLoss", "ignore_index": 9}, 9),
        ({"name": "NRTRLoss"}, 0),
        ({"name": "NRTRLoss", "smoothing": False}, 0),
    ],
)
def test_guide_loss_is_zero_on_padding_alone(config, padding):
    logits = paddle.to_tensor(probes.noise("logits", (2, 4, 9)), stop_gradient=False)
    label = paddle.full([2, 4 if padding else 5], padding, "int64")
    loss = build_loss(config)(logits, [None, label, paddle.zeros([2], "int64")])["loss"]
    assert_finite_with_gradient(loss, logits)
    assert loss.numpy() == 0


@settings(derandomize=True, deadline=None, max_examples=25)
@given(seed=st.integers(0, 999), text_share=st.floats(0, 1), ratio=st.integers(1, 4))
def test_mining_takes_the_hardest_background_pixels(seed, text_share, ratio):
    rng = np.random.default_rng(seed)
    predicted = rng.uniform(0.01, 0.99, (2, 5, 5))
    text, valid = rng.random(predicted.shape) < text_share, rng.random(predicted.shape) < 0.8
    positives = -np.log(predicted[text & valid])
    negatives = np.sort(-np.log(1 - predicted[~text & valid]))[::-1][: ratio * len(positives)]
    expected = np.concatenate([positives, negatives]).mean() if len(positives) else 0
    tensors = [paddle.to_tensor(array.astype("float32")) for array in (predicted, text, valid)]
    assert BalanceLoss(True, "BCELoss", ratio)(*tensors).item() == pytest.approx(expected, rel=1e-4)
