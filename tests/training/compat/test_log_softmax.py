import numpy as np
import paddle
import pytest
from paddle.nn import functional

from ppocr.training.compat.log_softmax import quick_log_softmax


def output_and_gradient(shape, **options):
    rng = np.random.default_rng(0)
    x = paddle.to_tensor(200 + 2 * rng.standard_normal(shape).astype("float32"), stop_gradient=False)  # exp overflows
    output = functional.log_softmax(x, **options)
    (output * paddle.to_tensor(rng.standard_normal(shape), output.dtype)).sum().backward()
    return output.numpy(), x.grad.numpy()


@pytest.mark.parametrize(
    "shape, options",
    [([2, 3, 300], {}), ([2, 300, 3], {"axis": 1}), ([300, 5], {}), ([2, 300], {"dtype": "float64"})],
)
def test_log_softmax_is_paddles(shape, options):
    kernel = functional.log_softmax
    with quick_log_softmax():
        results = output_and_gradient(shape, **options)
    assert functional.log_softmax is kernel
    for result, expected in zip(results, output_and_gradient(shape, **options)):
        assert result.dtype == expected.dtype
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=2e-5)


def test_a_loss_gets_it_in_training(trainer):
    hook = """
        own = paddle.nn.functional.log_softmax
        on_loss(lambda call, batch: print("is Paddle's:", paddle.nn.functional.log_softmax is own))
    """
    assert "is Paddle's: False" in trainer.fork(trainer.recipe(), "Global.max_steps=1", hook=hook).output
