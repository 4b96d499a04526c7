"""A guide head of weight 0 is not run, and the update is the same."""

import numpy as np
import paddle
import pytest

from ppocr.training.compat import fast_paths, host
from ppocr.training.compat.families import family_of
from ppocr.training.runtime.options import RuntimeOptions
from ppocr.training.step.memory.planner import Plan
from ppocr.training.step.options import AmpOptions
from ppocr.training.step.passes import Passes
from ppocr.training.step.precision import Precision

GUIDES = {"NRTR": {"nrtr_dim": 32, "max_text_length": 6}, "SAR": {"enc_dim": 16, "max_text_length": 6}}


def gradients_and_guides_calls(guide, weight, is_fast, plan):
    ctc = {"Neck": {"name": "svtr", "dims": 8, "depth": 1, "hidden_dims": 8, "drop_rate": 0, "attn_drop_rate": 0}}
    head = {
        "name": "MultiHead",
        "out_channels_list": {"CTCLabelDecode": 9, f"{guide}LabelDecode": 12},
        "head_list": [{"CTCHead": {**ctc, "Head": None}}, {f"{guide}Head": GUIDES[guide]}],
    }
    backbone = {"name": "MobileNetV1Enhance", "scale": 0.25}
    config = {
        "Global": {},
        "Architecture": {"model_type": "rec", "algorithm": "SVTR_LCNet", "Backbone": backbone, "Head": head},
        "Loss": {
            "name": "MultiLoss",
            "weight_2": weight,
            "loss_config_list": [{"CTCLoss": None}, {f"{guide}Loss": None}],
        },
    }
    paddle.seed(0)
    model = host.build_model(config)
    loss = host.build_loss(config)
    options = RuntimeOptions(fast_paths=is_fast)
    calls = []
    for layer in getattr(model.head, "gtc_head" if guide == "NRTR" else "sar_head").sublayers():
        layer.register_forward_pre_hook(lambda *_: calls.append(1))
    fast_paths.accelerate(model, loss, config, options)
    labels = np.array([[1, 4, 5, 2, 0, 0]] * 2)
    images = np.random.default_rng(0).standard_normal([2, 3, 32, 48]).astype("float32")
    fields = [images, labels, labels, np.array([2, 2]), np.ones(2)]
    terms = Passes(model, loss, config, family_of(config), Precision(AmpOptions()), is_fast).run(fields, plan, 1.0)
    gradients = {key: tensor.grad.numpy() for key, tensor in model.named_parameters() if tensor.grad is not None}
    return {**gradients, **{name: term.numpy() for name, term in terms.items()}}, calls


@pytest.mark.parametrize("guide", GUIDES)
@pytest.mark.parametrize("plan", [Plan(), Plan(recompute=1)], ids=["whole", "recomputed"])
def test_a_guide_of_weight_0_is_not_run(guide, plan):
    found, calls = gradients_and_guides_calls(guide, 0, True, plan)
    expected, plain_calls = gradients_and_guides_calls(guide, 0, False, plan)
    assert plain_calls and not calls and found.keys() == expected.keys()
    for key, value in expected.items():
        np.testing.assert_allclose(found[key], value, rtol=1e-5, atol=1e-7, err_msg=key)


def test_a_guide_of_any_other_weight_is():
    assert gradients_and_guides_calls("NRTR", 1e-3, True, Plan())[1]
