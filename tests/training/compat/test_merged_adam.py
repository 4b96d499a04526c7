"""The merged step ends where Paddle's own does, in float32."""

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.optimizer import Adam, AdamW, lr
from paddle.regularizer import L1Decay, L2Decay

from ppocr.training.compat import merged_adam, optimizer_state


def parameters():
    paddle.seed(1)
    attributes = [{}, {"learning_rate": 0.1}, {"regularizer": L2Decay(0.0)}, {"regularizer": L1Decay(0.2)}, {}, {}]
    shapes = [[3, 5], [7], [2, 2, 3], [4], [], [6]]
    return [
        paddle.create_parameter(shape, "float32", attr=paddle.ParamAttr(initializer=nn.initializer.Normal(), **each))
        for shape, each in zip(shapes, attributes)
    ]


def back_propagate(weights, update):
    paddle.seed(update + 1)
    # The first has a strided gradient, and the last has none in every second update.
    used = [weights[0].t(), *weights[1 : len(weights) - update % 2]]
    (sum((each * paddle.randn(each.shape)).sum() for each in used) * 3.0 ** (2 - update)).backward()


def trained(is_merged, **settings):
    with paddle.utils.unique_name.guard():
        weights, schedule = parameters(), lr.CosineAnnealingDecay(0.1, 10)
        optimizer = Adam(schedule, epsilon=0.1, parameters=weights, **settings)  # so that the gradient's size counts
        optimizer_state.allocate(optimizer)
    assert merged_adam.suits(optimizer, weights)
    for update in range(6):
        back_propagate(weights, update)
        merged_adam.prepare(optimizer, weights)() if is_merged else optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
        schedule.step()
    state = {key: value for key, value in optimizer.state_dict().items() if key != "LR_Scheduler"}
    return {key: value.numpy() for key, value in {**state, **dict(enumerate(weights))}.items()}


@pytest.mark.parametrize("decay", [None, 0.3, L1Decay(0.3)])
@pytest.mark.parametrize("limit", [None, 4.0])
def test_weights_and_state_equal_paddles(decay, limit):
    settings = {"weight_decay": decay, "grad_clip": limit and nn.ClipGradByGlobalNorm(limit)}
    merged, plain = trained(True, **settings), trained(False, **settings)
    assert list(merged) == list(plain)
    for key, expected in plain.items():
        np.testing.assert_allclose(merged[key], expected, rtol=1e-5, atol=1e-6)


def test_other_optimizers_keep_their_own_step():
    weights = parameters()
    for optimizer in (
        AdamW(parameters=weights),
        Adam(parameters=[{"params": weights}]),
        Adam(parameters=weights, grad_clip=nn.ClipGradByNorm(1.0)),
        type("Theirs", (Adam,), {})(parameters=weights),
    ):
        assert not merged_adam.suits(optimizer, weights)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_preparing_changes_no_weight_and_leaves_a_bad_value_in_its_own_gradient(value):
    weights = parameters()
    optimizer = Adam(parameters=weights, weight_decay=0.1, grad_clip=nn.ClipGradByGlobalNorm(1.0))
    optimizer_state.allocate(optimizer)
    before = [each.numpy() for each in (*weights, *optimizer.state_dict().values())]
    back_propagate(weights, 0)
    (weights[1] * value).sum().backward()
    merged_adam.prepare(optimizer, weights)
    assert [index for index, each in enumerate(weights) if not np.isfinite(each.grad.numpy()).all()] == [1]
    for each, expected in zip((*weights, *optimizer.state_dict().values()), before):
        np.testing.assert_array_equal(each.numpy(), expected)
