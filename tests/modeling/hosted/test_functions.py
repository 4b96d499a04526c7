"""Each stand-in for one of Paddle's functions, called as PaddleOCR calls it, against Paddle's own."""

from unittest import mock

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import nn

from ppocr.modeling.cpu import bridge
from ppocr.modeling.hosted import faster_functions


def ctc(x, steps=(50, 50), blank=0, reduction="none"):
    labels, lengths = paddle.to_tensor([[1, 1, 2], [3, 0, 0]], "int32"), paddle.to_tensor([3, 1])
    by_step = x.reshape([2, 50, -1]).transpose([1, 0, 2])
    return nn.CTCLoss(blank, reduction)(by_step, labels, paddle.to_tensor(steps), lengths)


FASTER = {
    "hardswish": lambda x: F.hardswish(x),
    "softmax": lambda x: F.softmax(x.detach(), axis=3) * x,
    "upsample": lambda x: F.upsample(x, scale_factor=4, mode="nearest", align_mode=1),
    "interpolate": lambda x: F.interpolate(x, scale_factor=2, mode="nearest"),
    "ctc": ctc,
}
LEFT_TO_PADDLE = {
    "by keyword": lambda x: F.hardswish(x=x),
    "float64": lambda x: F.hardswish(x.astype("float64")),
    "softmax with a gradient": lambda x: F.softmax(x),
    "softmax of channels": lambda x: F.softmax(x.detach(), 1) * x,
    "bilinear": lambda x: F.upsample(x, scale_factor=2, mode="bilinear"),
    "channels last": lambda x: F.upsample(x, scale_factor=2, mode="nearest", data_format="NHWC"),
    "to a size": lambda x: F.interpolate(x, size=[7, 9], mode="nearest"),
    "by a fraction": lambda x: F.interpolate(x, scale_factor=1.5, mode="nearest"),
    "ctc of fewer steps": lambda x: ctc(x, steps=(50, 20)),
    "ctc with another blank": lambda x: ctc(x, blank=5),
    "mean ctc": lambda x: ctc(x, reduction="mean"),
}


def output_and_gradient(function):
    generator = np.random.default_rng(0)
    x = paddle.to_tensor(3 * generator.standard_normal([2, 4, 50, 100]).astype("float32"), stop_gradient=False)
    output = function(x)
    (output * paddle.to_tensor(generator.standard_normal(output.shape), output.dtype)).sum().backward()
    return output.numpy(), x.grad.numpy()


@pytest.mark.parametrize("name", [*FASTER, *LEFT_TO_PADDLE])
def test_equals_paddles(name):
    function, before = {**FASTER, **LEFT_TO_PADDLE}[name], dict(vars(F))
    expected = output_and_gradient(function)
    with faster_functions(), mock.patch.object(bridge, "_Memory", wraps=bridge._Memory) as memory:
        found = output_and_gradient(function)
    assert memory.called == (name in FASTER) and vars(F) == before
    for one, other in zip(found, expected):
        np.testing.assert_allclose(one, other, rtol=0, atol=3e-4 * np.abs(other).max())
