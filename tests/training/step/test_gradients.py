import numpy as np
import paddle
import pytest

from ppocr.training.runtime.ranks import Ranks
from ppocr.training.step.gradients import Totals, reduce_gradients

VALUES = np.arange(6, dtype="float32").reshape(2, 3)


def with_gradients(scale):
    """A plain gradient, a strided one, and two parameters with none, one of them of another type."""
    weights = [paddle.create_parameter([2, 3], dtype) for dtype in ("float32", "float32", "float64", "float32")]
    loss = (weights[0] * paddle.to_tensor(VALUES)).sum() + (weights[1].t() * paddle.to_tensor(VALUES.T.copy())).sum()
    (loss * scale).backward()
    return weights


def test_a_strided_gradient_is_unscaled_too():
    weights = with_gradients(1024.0)
    assert reduce_gradients(weights, [], 1024.0, Totals(), Ranks(), True)() == Totals()
    for weight in weights[:2]:
        np.testing.assert_array_equal(weight.grad.numpy(), VALUES)


@pytest.mark.parametrize("as_one_buffer, exchanges", [(True, 2), (False, 4)])
def test_ranks_average_by_samples_what_any_of_them_used(monkeypatch, as_one_buffer, exchanges):
    sent = []

    def add_the_other_ranks(tensor):
        """It has three samples, and adds 10 to the first three gradients."""
        tensor.add_(paddle.full_like(tensor, 10) if sent else paddle.to_tensor([1.0, 1, 1, 0, 3, 0, 0, 0, 0, 0]))
        sent.append(tensor)

    monkeypatch.setattr(paddle.distributed, "all_reduce", add_the_other_ranks)
    weights = with_gradients(8.0)
    assert reduce_gradients(weights, [], 8.0, Totals(samples=1), Ranks(0, 2), as_one_buffer)() == Totals(samples=4)
    for weight, own in zip(weights, (VALUES, VALUES, 0)):
        np.testing.assert_array_equal(weight.grad.numpy(), own / 4 + 10)
    assert weights[3].grad is None and len(sent) == exchanges
