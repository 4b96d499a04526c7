"""Between them, these architectures call everything that the ONNX writer knows."""

import numpy as np
import onnx
import onnxruntime
import paddle
import pytest

from ppocr.inference.export.folder import merge
from ppocr.inference.runners import layers_runner
from ppocr.training.compat.onnx.running import onnx_runner
from ppocr.training.compat.onnx.writing import to_onnx
from tests.modeling import probes
from tests.modeling.test_export import calibrated

MODELS = ["lite_rec", "v5_mobile_rec", "v6_tiny_rec", "svtr_rectified", "repsvtr", "cls", "v6_tiny_det"]
HAS_DEFORMABLE_CONVOLUTIONS = int(onnxruntime.__version__.split(".")[1]) >= 25


@pytest.mark.parametrize("name", MODELS + ["db_plus_plus_18"] * HAS_DEFORMABLE_CONVOLUTIONS)
def test_it_gives_the_models_output_at_sizes_that_it_was_not_recorded_with(name):
    model, recipe, (height, width) = calibrated(name)
    detects = recipe["Architecture"]["model_type"] == "det"
    is_fixed = "img_size" in recipe["Architecture"]["Backbone"]
    images = probes.noise("other images", (2, 3, height + 32 * detects, width + 32 * (not is_fixed)))
    expected = layers_runner(model)(images)
    assert np.abs(expected[0] - expected[1]).max() > 1e-4
    merge(model)
    concat = paddle.concat
    content = to_onnx(model, [None, 3, None if detects else height, width if is_fixed else None])
    onnx.checker.check_model(content)
    np.testing.assert_allclose(onnx_runner(content)(images), expected, atol=2e-3)
    assert paddle.concat is concat
