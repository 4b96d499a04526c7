"""With BatchNorm frozen, a block runs as one convolution, with the outputs and gradients of its branches."""

import numpy as np
import paddle
import pytest
from paddle import nn

from ppocr.modeling.backbones.lcnet_v3 import BranchedConv, Branching
from ppocr.modeling.backbones.lcnet_v4 import BranchedDepthwise, conv_norm
from ppocr.modeling.cpu import bridge
from ppocr.modeling.necks.pyramid import DilatedBlock

BLOCKS = {
    "depthwise": lambda: BranchedConv(8, 8, 5, 1, 8, Branching(4, 1, 1)),
    "strided": lambda: BranchedConv(8, 8, 3, (2, 1), 8, Branching(2, 1, 1)),
    "pointwise": lambda: BranchedConv(8, 8, 1, 1, 1, Branching(4, 1, 1)),
    "v4": lambda: BranchedDepthwise(8),
    "dilated": lambda: DilatedBlock(8, 7),
    "plain": lambda: conv_norm(8, 4, 3),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_merged_equals_branched(name, monkeypatch):
    paddle.seed(0)
    block, generator, norm_calls = BLOCKS[name](), np.random.default_rng(0), []
    for tensor in (tensor for tensor in block.parameters() if tensor.ndim == 1):
        tensor.set_value(generator.uniform(0.5, 1.5, tensor.shape).astype("float32"))
    for norm in (layer for layer in block.sublayers() if isinstance(layer, nn.BatchNorm2D)):
        norm._use_global_stats = True
        norm.register_forward_pre_hook(lambda *_: norm_calls.append(1))
    images = generator.normal(size=(2, 8, 10, 12)).astype("float32")

    def results():
        block.clear_gradients()
        x = paddle.to_tensor(images, stop_gradient=False)
        y = block(x)
        y.square().mean().backward()
        return [
            y.numpy(),
            x.grad.numpy(),
            *(each.grad.numpy() for each in block.parameters() if not each.stop_gradient),
        ]

    merged = results()
    assert not norm_calls
    monkeypatch.setattr(bridge, "ENABLED", False)
    for found, expected in zip(merged, results()):
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
    assert norm_calls
