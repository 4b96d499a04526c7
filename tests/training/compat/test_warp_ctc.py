"""The stand-ins for warp-ctc, and labels against the model's real time steps."""

import functools

import numpy as np
import paddle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paddle.nn.functional import ctc_loss

from ppocr.training.compat.warp_ctc import ctc_from_basic_ops, ctc_on_cpu


def loss_and_gradient(function, logits, *rest):
    leaf = paddle.to_tensor(logits, stop_gradient=False)
    losses = function(leaf, *map(paddle.to_tensor, rest), 0)
    (losses * paddle.arange(1, len(losses) + 1, dtype="float32")).sum().backward()
    return losses.numpy(), leaf.grad.numpy()


@pytest.mark.parametrize("stand_in", [ctc_from_basic_ops, functools.partial(ctc_on_cpu, ctc_loss)], ids=["ops", "cpu"])
@settings(max_examples=25)
@given(seed=st.integers(0, 9999), steps=st.integers(2, 14), size=st.integers(1, 4))
def test_a_stand_in_equals_warp_ctc_in_loss_and_gradient(stand_in, seed, steps, size):
    rng = np.random.default_rng(seed)
    logits = 3 * rng.standard_normal((steps, size, 4), "float32")
    # Few classes make repeats common, and some labels do not fit.
    batch = (logits, rng.integers(1, 4, (size, 6), "int32"), np.full(size, steps, "int64"), rng.integers(1, 7, size))
    expected = loss_and_gradient(lambda *arguments: ctc_loss(*arguments, "none"), *batch)
    for found, wanted in zip(loss_and_gradient(stand_in, *batch), expected):
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


def test_a_label_that_needs_more_steps_than_the_model_has_is_named_and_left_out(trainer):
    recipe = trainer.recipe()
    labels = recipe.with_name("train.txt")
    lines = labels.read_text(encoding="utf-8").splitlines()
    for number, text in ((11, "1" * 11), (12, "1" * 10 + "2")):  # 21 and 20 steps, of the 20 that 80 pixels give
        lines[number - 1] = lines[number - 1].split("\t")[0] + "\t" + text
    labels.write_text("\n".join(lines), encoding="utf-8")
    result = trainer.fork(recipe, "Global.max_text_length=25", "Global.max_steps=1").ok()
    assert "train.txt:11" in result.output and "train.txt:12" not in result.output
    assert "31 of 32 samples" in result.output and "image_shape" in result.output
