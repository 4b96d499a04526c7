"""Merged, exported models give the training model's output, at sizes that they were not traced with."""

import numpy as np
import paddle
import pytest
from paddle.static import InputSpec

from ppocr.inference.export import paddle_format
from ppocr.modeling.blocks.conv import Swish
from ppocr.modeling.blocks.folding import reparameterize
from tests.modeling import cases, probes

TUTORIAL_MODELS = ["svtr_rectified", "svtr_v2", "repsvtr", "db_plus_plus"]


def calibrated(name):
    """A model in evaluation mode whose BatchNorm statistics suit its weights."""
    recipe, size = cases.model_case(name)
    model = probes.build(recipe)
    probes.seed_weights(model)
    for key, tensor in model.named_parameters():
        if key.endswith("conv_offset.weight"):  # large random offsets would amplify rounding from block to block
            tensor.set_value(tensor * 0.02)
    for norm in probes.batch_norms(model).values():
        norm._momentum = 0.0
    batch = probes.make_batch(recipe, *size)
    with paddle.no_grad():
        model(batch[0], data=batch[1:])
    model.eval()
    return model, recipe, size


def predict(model, images):
    with paddle.no_grad():
        return next(iter(probes.leaves(model(images), "").values()))


def other_images(recipe, height, width):
    """Images of another size, where the model takes any, and the shape that it is exported with."""
    detects = recipe["Architecture"]["model_type"] == "det"
    is_fixed = "img_size" in recipe["Architecture"]["Backbone"]
    images = probes.noise("other images", (2, 3, height + 32 * detects, width + 32 * (not is_fixed)))
    return images, [None, 3, None if detects else height, width if is_fixed else None]


def convert_source(model, shape, characters, graph):
    """As PaddleOCR's exporters do, and `Global.to_static`. Ours only traces."""
    paddle.jit.save(paddle.jit.to_static(model, input_spec=[InputSpec(shape, "float32")]), str(graph.with_suffix("")))


@pytest.mark.parametrize(
    "name, write",
    [
        *((name, paddle_format.write) for name in ["v5_mobile_rec", "v6_tiny_rec", "cls", "v6_tiny_det"]),
        *((name, paddle_format.write) for name in TUTORIAL_MODELS),
        ("lite_rec", convert_source),
    ],
)
def test_exported_model_agrees(name, write, tmp_path):
    model, recipe, size = calibrated(name)
    images, shape = other_images(recipe, *size)
    expected = predict(model, paddle.to_tensor(images))
    reparameterize(model)
    reparameterize(model)  # a block is merged once
    model.eval()
    write(model, shape, None, tmp_path / f"model.{paddle_format.chosen_by(None)}")
    found = predict(paddle.jit.load(str(tmp_path / "model")), paddle.to_tensor(images))
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("name", ["v6_medium_det", "v5_mobile_det", "repsvtr_det"])
def test_merging_keeps_the_output_and_drops_the_branches(name):
    model, recipe, size = calibrated(name)
    images = probes.make_batch(recipe, *size)[0]
    expected, tensors = predict(model, images), len(model.parameters())
    reparameterize(model)
    np.testing.assert_allclose(predict(model, images), expected, atol=2e-3)
    assert len(model.parameters()) < tensors / 2


def test_swish_exports_without_the_operator_that_paddle_lite_refuses():
    layer = paddle.jit.to_static(Swish(), input_spec=[InputSpec([None, 4], "float32")], full_graph=True)
    program = str(layer.forward.concrete_program.main_program)
    assert "sigmoid" in program
    assert "swish" not in program
