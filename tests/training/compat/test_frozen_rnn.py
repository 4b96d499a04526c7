import numpy as np
import paddle
import pytest

from ppocr.training.pretrained.freezing import freeze
from ppocr.training.pretrained.options import PretrainedOptions


def test_freezing_an_lstm_neck_trains_the_layers_around_it(trainer):
    overrides = "Architecture.Neck.encoder_type=rnn", "Global.freeze_layers=[neck]", "Global.save_epoch_step=1"
    result = trainer.fork(trainer.recipe(train=16), *overrides).ok()
    first, last = result.weights("iter_epoch_1"), result.weights()
    assert {key.split(".")[0] for key in first if (first[key] != last[key]).any()} == {"backbone", "head"}
    assert "Nothing was skipped" in result.output


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
@pytest.mark.parametrize("frozen", ["1.", "1.weight_hh_l0"])
def test_the_other_gradients_are_those_of_the_unfrozen_model(kind, frozen):
    paddle.seed(0)
    model = paddle.nn.Sequential(paddle.nn.Linear(3, 4), getattr(paddle.nn, kind)(4, 4, 2, "bidirectional"))
    inputs = paddle.randn([2, 5, 3])

    def gradients():
        model.clear_gradients()
        model(inputs)[0].sum().backward()
        return {name: each.grad.numpy().copy() for name, each in model.named_parameters() if not each.stop_gradient}

    expected = gradients()
    freeze(model, PretrainedOptions(freeze_layers=(frozen,)))
    found = gradients()
    assert set(found) == {name for name in expected if not name.startswith(frozen)}
    for name, gradient in found.items():
        np.testing.assert_allclose(gradient, expected[name], rtol=1e-5)
