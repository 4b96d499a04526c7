"""With BatchNorm frozen, a block runs as one convolution, with the outputs and gradients of its branches."""

import contextlib
from unittest import mock

import numpy as np
import paddle
import pytest
from paddle import nn

from ppocr.modeling.backbones.lcnet_v3 import BranchedConv, Branching
from ppocr.modeling.backbones.lcnet_v4 import BranchedDepthwise, conv_norm
from ppocr.modeling.blocks.folding import KernelCache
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


def frozen_norms(name):
    """The block, and a list that grows whenever one of its BatchNorm layers runs."""
    paddle.seed(0)
    block, generator, norm_calls = BLOCKS[name](), np.random.default_rng(0), []
    for tensor in (tensor for tensor in block.parameters() if tensor.ndim == 1):
        tensor.set_value(generator.uniform(0.5, 1.5, tensor.shape).astype("float32"))
    for norm in (layer for layer in block.sublayers() if isinstance(layer, nn.BatchNorm2D)):
        norm._use_global_stats = True
        norm.register_forward_pre_hook(lambda *_: norm_calls.append(1))
    return block, norm_calls


def results(block, scope=None):
    """Of two micro-batches."""
    block.clear_gradients()
    found = []
    with scope or contextlib.nullcontext():
        for images in np.random.default_rng(0).normal(size=(2, 2, 8, 10, 12)).astype("float32"):
            x = paddle.to_tensor(images, stop_gradient=False)
            y = block(x)
            y.square().mean().backward()
            found += [y.numpy(), x.grad.numpy()]
    return found + [each.grad.numpy() for each in block.parameters() if not each.stop_gradient]


def assert_close(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected):
        np.testing.assert_allclose(one, other, atol=1e-5 * np.abs(other).max())


@pytest.fixture
def builds():
    with mock.patch.object(paddle, "rsqrt", wraps=paddle.rsqrt) as spy:
        yield spy


@pytest.mark.parametrize("name", BLOCKS)
def test_merged_equals_branched_and_micro_batches_share_the_kernel(name, monkeypatch, builds):
    block, norm_calls = frozen_norms(name)
    shared = results(block, KernelCache().in_use())
    once, merged = builds.call_count, results(block)
    assert once and builds.call_count == 3 * once and not norm_calls
    monkeypatch.setattr(bridge, "ENABLED", False)
    branched = results(block)
    assert norm_calls
    assert_close(merged, branched)
    assert_close(shared, branched)


def test_a_frozen_blocks_kernel_is_kept_until_it_is_trained(builds):
    block, cache = frozen_norms("pointwise")[0], KernelCache()
    trained = [tensor for tensor in block.parameters() if not tensor.stop_gradient]
    for is_frozen, is_built in [(True, True), (True, False), (False, True), (False, True), (True, True)]:
        for tensor in trained:
            tensor.stop_gradient = is_frozen
        builds.reset_mock()
        found = results(block, cache.in_use())
        assert builds.call_count == is_built
        assert_close(found, results(block))
        for tensor in [] if is_frozen else trained:
            tensor.set_value(tensor * 1.1)


def test_a_pass_that_fails_leaves_no_gradient_in_the_kernel():
    block, cache = frozen_norms("depthwise")[0], KernelCache()
    with pytest.raises(MemoryError), cache.in_use():
        block(paddle.ones([1, 8, 4, 4])).sum().backward()
        raise MemoryError
    assert_close(results(block, cache.in_use()), results(block))
