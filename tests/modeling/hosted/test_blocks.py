"""Which blocks get a shortcut. The made-up ones here have the names of PaddleOCR's parts, and none of its code."""

import copy
from unittest import mock

import numpy as np
import paddle
import pytest
from paddle import nn

from ppocr.modeling.hosted import accelerate, blocks


class Pair(nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv, self.bn = nn.Conv2D(4, 4, 3, padding=1, bias_attr=False), nn.BatchNorm2D(4, use_global_stats=True)
        self.bn._variance.set_value(paddle.full([4], 3.0))

    def forward(self, x):
        return self.bn(self.conv(x))


class Subclassed(Pair):
    def forward(self, x):
        return super().forward(x) + 1


class Doubling(nn.Conv2D):
    def forward(self, x):
        return 2 * super().forward(x)


@pytest.fixture(autouse=True)
def shortcut(monkeypatch):
    spy = mock.Mock(wraps=blocks._conv_norm)
    monkeypatch.setitem(blocks.KNOWN, "Pair", {blocks.digest(Pair): spy})
    blocks.digest.cache_clear()
    yield spy
    blocks.digest.cache_clear()


def images():
    return paddle.arange(200, dtype="float32").sin().reshape([2, 4, 5, 5])


def assert_same_when_accelerated(block):
    expected, state = block(images()).numpy(), [(key, id(value)) for key, value in block.state_dict().items()]
    accelerate(block)
    np.testing.assert_allclose(block(images()).numpy(), expected, atol=1e-5)
    assert [(key, id(value)) for key, value in block.state_dict().items()] == state


def test_a_known_block_takes_its_shortcut_and_keeps_its_name_even_when_copied(shortcut):
    block = Pair()
    assert_same_when_accelerated(block)
    assert_same_when_accelerated(copy.deepcopy(block))
    assert shortcut.call_count == 3 and type(block).__name__ == "Pair" and isinstance(block, Pair)


@pytest.mark.parametrize(
    "change",
    [
        lambda block, patch: patch.setitem(blocks.KNOWN, "Pair", {"of another source": None}),
        lambda block, patch: setattr(block, "__class__", Subclassed),
        lambda block, patch: patch.setattr(Pair, "forward", lambda self, x: self.conv(x)),
        lambda block, patch: setattr(block, "conv", Doubling(4, 4, 1)),
        lambda block, patch: block.conv.register_forward_post_hook(lambda layer, inputs, output: output.abs()),
        lambda block, patch: nn.utils.weight_norm(block.conv),
        lambda block, patch: vars(block.bn).update(forward=paddle.tanh),
        lambda block, patch: setattr(block, "is_repped", True),
    ],
    ids=["edited", "subclassed", "patched", "replaced part", "hook", "weight norm", "wrapped part", "merged"],
)
def test_a_changed_block_runs_its_own_code(change, shortcut, monkeypatch):
    block = Pair()
    change(block, monkeypatch)
    assert_same_when_accelerated(block)
    assert not shortcut.called


def test_an_export_has_the_blocks_own_operators(tmp_path):
    block = Pair()
    block.eval()
    expected = block(images()).numpy()
    accelerate(block)
    paddle.jit.save(block, str(tmp_path / "model"), [paddle.static.InputSpec([None, 4, 5, 5])])
    loaded = paddle.jit.load(str(tmp_path / "model"))
    assert "batch_norm" in str(loaded.program())
    np.testing.assert_allclose(loaded(images()).numpy(), expected, atol=1e-6)
