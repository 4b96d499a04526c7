"""An exported model comes back as weights that compute the same."""

import contextlib
import copy
import json
import math
import os
import re
import shutil
import types
from pathlib import Path

import cv2
import numpy as np
import paddle
import pytest
from paddle.base.proto import framework_pb2

from ppocr.data.resize import fit_line
from ppocr.inference.export import paddle_format
from ppocr.inference.export.targets import TARGETS
from ppocr.modeling.blocks.folding import reparameterize
from ppocr.training.build import build_network
from ppocr.training.checkpoint.assigning import assign
from ppocr.training.compat.families import family_named
from ppocr.training.config.reader import load_config
from ppocr.training.data.loading.batches import Batch
from ppocr.training.errors import Refusal
from ppocr.training.options import Options
from ppocr.training.pretrained.inference.matching import restore
from ppocr.training.pretrained.inference.tracing import trace
from ppocr.training.pretrained.recipes import TRAINING_ONLY, image_shape_of, recipe_for
from ppocr.training.pretrained.sources import locate
from ppocr.training.pretrained.training_parts import measure_norms
from ppocr.training.pretrained.weights import read_for
from ppocr.training.resolve import resolve
from ppocr.training.trained import load_trained
from tests.harness import ROOT, SAMPLES

PUBLISHED = os.environ.get("PPOCR_PUBLISHED_MODELS")


@pytest.fixture(scope="module", autouse=True)
def _without_paddles_slow_chores():
    """Drawing normal numbers, and naming the layer of each traced operator, take a quarter of these tests' time."""
    pool = np.random.default_rng(0).standard_normal(1_000_003, "float32")

    def gaussian(shape, mean, std, *_):
        start = int(paddle.randint(len(pool)).item())  # so that paddle.seed still decides
        size = math.prod(shape)
        values = pool[start : start + size] if start + size <= len(pool) else np.resize(pool, size)
        return paddle.to_tensor(values.reshape(shape) * np.float32(std) + np.float32(mean))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paddle._C_ops, "gaussian", gaussian)
        patch.setattr(paddle.nn.layer.layers, "name_struct", lambda *_: contextlib.nullcontext(), raising=False)
        yield


def distinct_recipes():
    recipes = {}
    for path in sorted((ROOT / "configs").glob("*/PP-OCRv[3-6]/*.y*ml"), key=lambda path: (len(path.name), path)):
        architecture = load_config(path)["Architecture"]
        if "Models" not in architecture:
            architecture["Head"].pop("fix_nan", None)  # it changes nothing in evaluation
            recipes.setdefault(json.dumps(architecture, sort_keys=True), str(path.relative_to(ROOT / "configs")))
    return list(recipes.values())


def network(recipe, dictionary=SAMPLES / "rec" / "dict.txt"):
    config = load_config(ROOT / "configs" / recipe)
    config["Global"].update(pretrained_model=None, character_dict_path=str(dictionary) if "rec" in recipe else None)
    if "rec" in recipe:
        config["Loss"] = {"name": "CTCLoss"}
    if "svtr_large" in recipe:  # it keeps both kinds of mixer, and all three stages
        mixer = ["Conv", "Conv", "Global", "Global"]
        config["Architecture"]["Backbone"].update(depth=[1, 2, 1], mixer=mixer)
    config = resolve(config, (), None)[0]
    model = build_network(config)[0]
    model.eval()
    return model, config


def make_lifelike(model, images):
    """No scale is 1 and no shift 0, and the statistics suit the inputs, so that every layer shapes the output."""
    generator, tensors = np.random.default_rng(0), model.state_dict()
    vectors = {key: tensor.numpy() for key, tensor in tensors.items() if tensor.ndim == 1 and "._" not in key}
    assign(model, {key: values + generator.uniform(0.05, 0.2, values.shape) for key, values in vectors.items()})
    for layer in model.sublayers():
        if hasattr(layer, "_variance"):
            layer.training, layer._momentum = True, 0.0
    outputs(model, images)
    assign(model, {key: tensor.numpy() + 0.05 for key, tensor in tensors.items() if key.endswith("_variance")})
    model.eval()


@paddle.no_grad()
def outputs(model, images):
    result = model(paddle.to_tensor(images))
    return (result["maps"] if isinstance(result, dict) else result).numpy()


def sample_images(shape, count):
    paths = sorted((SAMPLES / "rec" / "images").iterdir())[:count]
    images = np.stack([fit_line(cv2.imread(str(path)), shape, padding=False)[0] for path in paths])
    images[::2] *= -1
    return images


def exported(recipe, folder, as_json):
    """The graph's file, some images, and what the model made of them."""
    paddle.seed(0)
    model, config = network(recipe)
    channels, height, width = image_shape_of(config)
    images = sample_images((channels, height, 64 if "svtr" not in recipe else width), 2)
    make_lifelike(model, images)
    expected = outputs(model, images)
    reparameterize(model)
    model.eval()
    graph = folder / TARGETS["json" if as_json else "pdmodel"].files[0]
    paddle_format.write(model, [None, *images.shape[1:]], None, graph)
    return graph, images, expected


def imported(recipe, location, **options):
    model, config = network(recipe, **options)
    stored = read_for(model, locate(str(location), "setting"), image_shape_of(config))
    assign(model, stored.arrays)
    return model, stored


@pytest.mark.parametrize(
    "recipe, as_json",
    [
        *((recipe, index % 3 > 0) for index, recipe in enumerate(distinct_recipes())),
        *(("rec/ch_PP-OCRv2/ch_PP-OCRv2_rec.yml", as_json) for as_json in (False, True)),  # it has an LSTM
    ],
)
def test_every_architecture_survives_export_and_import(tmp_path, recipe, as_json):
    graph, images, expected = exported(recipe, tmp_path, as_json=paddle_format.writes_json() and as_json)
    model, stored = imported(recipe, graph)
    between_images = np.linalg.norm(expected[0] - expected[1])
    assert np.linalg.norm(outputs(model, images) - expected) < 0.01 * between_images
    # Checkpoints also hold layers that never run, and an LSTM's weights under two names.
    left = [key for key in model.state_dict() if key not in stored.arrays and not TRAINING_ONLY.search(key)]
    assert all(re.search(r"dw_conv\.act\.lab\.|backbone\.(last_conv|fc)\.|\.lstm\.", key) for key in left), left
    shutil.rmtree(tmp_path)  # pytest would keep them all, and the server models are large


def test_an_export_is_evaluated_though_its_recipe_has_layers_that_never_run(tmp_path):
    recipe = "det/PP-OCRv4/PP-OCRv4_mobile_det.yml"
    graph, images, expected = exported(recipe, tmp_path, as_json=False)
    config = load_config(ROOT / "configs" / recipe)
    config["Global"]["pretrained_model"] = str(graph)
    model = load_trained(config, Options.read(config["Global"])).model
    assert np.linalg.norm(outputs(model, images) - expected) < 0.01 * np.linalg.norm(expected[0] - expected[1])


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return exported("rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml", tmp_path_factory.mktemp("tiny"), as_json=False)[0]


def test_another_architecture_is_refused_with_the_recipe_that_fits(tiny):
    with pytest.raises(Refusal, match=r"another architecture.* where this model has backbone.*PP-OCRv6_tiny_rec.yml"):
        imported("rec/PP-OCRv6/PP-OCRv6_small_rec.yml", tiny)


def test_merged_norms_are_measured_so_that_training_starts_from_the_same_function(tiny):
    model, stored = imported("rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml", tiny)
    images = sample_images((3, 48, 320), 16)
    expected = outputs(model, images)

    def with_batch_statistics():
        copied = copy.deepcopy(model)
        copied.eval()
        for name, layer in copied.named_sublayers():
            layer.training = name in stored.folded_norms
        return np.abs(outputs(copied, images) - expected).max()

    unmeasured = with_batch_statistics()
    batches = (Batch(0, [images], ["noise"] * 16) for _ in range(1))
    data = types.SimpleNamespace(batch_sizes=lambda _: [16], batches=lambda *_: batches, incidents={})
    measure_norms(model, stored.folded_norms, data, family_named("rec"))
    model.eval()
    np.testing.assert_allclose(outputs(model, images), expected, atol=1e-4)
    assert with_batch_statistics() < 0.02 * unmeasured


def test_branches_are_found_however_their_sum_is_written():
    class Branches(paddle.nn.LayerList):
        def forward(self, x):
            return sum(branch(x) for branch in self)  # starts from 0, as PaddleOCR's own blocks do

    merged = paddle.nn.Conv2D(4, 4, 3, padding=1)
    model = Branches([paddle.nn.BatchNorm2D(4), paddle.nn.Conv2D(4, 4, 1), paddle.nn.Conv2D(4, 4, 3, padding=1)])
    assign(model, restore(trace(merged, (4, 8, 8)), trace(model, (4, 8, 8))).arrays)
    model.eval()
    images = np.random.default_rng(0).normal(size=(2, 4, 8, 8)).astype("float32")
    np.testing.assert_allclose(outputs(model, images), outputs(merged, images), atol=1e-5)


def cut(name, size):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:size])


def edit_program(edit):
    def damage(folder):
        program = framework_pb2.ProgramDesc.FromString((folder / "inference.pdmodel").read_bytes())
        edit([op for op in program.blocks[0].ops if op.type == "conv2d"])
        (folder / "inference.pdmodel").write_bytes(program.SerializeToString())

    return damage


def other_width(folder):
    program = framework_pb2.ProgramDesc.FromString((folder / "inference.pdmodel").read_bytes())
    kernel = next(var for var in program.blocks[0].vars if var.persistable and "conv" in var.name)
    kernel.type.ListFields()[1][1].tensor.dims[0] += 8
    (folder / "inference.pdmodel").write_bytes(program.SerializeToString())


def other_stride(convolutions):
    next(each for each in convolutions[0].attrs if each.name == "strides").ints[0] = 1


@pytest.mark.parametrize(
    "damage, phrase",
    [
        (cut("inference.pdiparams", -9), "holds only .* truncated"),
        (cut("inference.pdiparams", 0), "holds only 0"),
        (cut("inference.pdmodel", 5000), "truncated or is not a Paddle inference model"),
        (lambda folder: (folder / "inference.pdiparams").unlink(), "has no inference.pdiparams"),
        (lambda folder: os.truncate(folder / "inference.pdiparams", 1 << 23), "holds more"),
        (edit_program(lambda ops: setattr(ops[3], "type", "fake_quantize_dequantize_abs_max")), "is quantised"),
        (other_width, "inference.pdiparams holds .* belongs to another model"),
        (edit_program(other_stride), r"stride \[1, 2\] where"),
    ],
)
def test_a_damaged_model_is_refused_with_the_reason(tiny, tmp_path, monkeypatch, damage, phrase):
    monkeypatch.setattr("ppocr.training.pretrained.recipes.recipe_for", lambda source: None)  # it is slow to find none
    folder = shutil.copytree(tiny.parent, tmp_path / "model")
    damage(folder)
    with pytest.raises(Refusal, match=phrase):
        imported("rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml", folder)


def onnx_file(path, operator, tensor_edit=None):
    from onnx import helper, numpy_helper

    weight = numpy_helper.from_array(np.ones((2, 3, 1, 1), "float32"), "w")
    if tensor_edit:
        tensor_edit(weight)
    graph = helper.make_graph([helper.make_node(operator, ["x", "w"], ["y"])], "g", [], [], [weight])
    path.write_bytes(helper.make_model(graph).SerializeToString())


@pytest.mark.parametrize(
    "write, phrase",
    [
        (lambda path: path.write_bytes(b""), "empty or is not an ONNX model"),
        (lambda path: (onnx_file(path, "Conv"), cut(path.name, -20)(path.parent)), "truncated"),
        (lambda path: onnx_file(path, "DequantizeLinear"), "is quantised"),
        (lambda path: onnx_file(path, "Conv", lambda w: w.external_data.add(key="location", value="x")), "other files"),
    ],
)
def test_a_bad_onnx_file_is_refused_with_the_reason(tmp_path, write, phrase):
    pytest.importorskip("onnx")
    write(tmp_path / "model.onnx")
    with pytest.raises(Refusal, match=f"model.onnx .*{phrase}"):
        locate(str(tmp_path / "model.onnx"), "setting").read_graph()


@pytest.mark.skipif(not PUBLISHED, reason="PPOCR_PUBLISHED_MODELS names no folder of published models")
@pytest.mark.parametrize(
    "name, recipe, characters",
    [
        ("v6_small_rec.onnx", "rec/PP-OCRv6/PP-OCRv6_small_rec.yml", 18708),
        ("v4_rec", "rec/PP-OCRv4/PP-OCRv4_mobile_rec.yml", 6623),
        ("v6_small_det.onnx", "det/PP-OCRv6/PP-OCRv6_small_det.yml", 0),
        ("v4_det", "det/PP-OCRv4/PP-OCRv4_mobile_det.yml", 0),
        ("v2_cls.onnx", "cls/cls_mv3.yml", 0),
        ("v2_cls", "cls/cls_mv3.yml", 0),
    ],
)
def test_published_models_give_their_runtimes_outputs(tmp_path, name, recipe, characters):
    source = locate(str(Path(PUBLISHED, name)), "setting")
    entries = source.dictionary() or [chr(0x4E00 + index) for index in range(characters)]
    assert len(entries) == characters
    (tmp_path / "dict.txt").write_text("\n".join(entries), encoding="utf-8")
    model, _ = imported(recipe, source.graph, dictionary=tmp_path / "dict.txt")
    photos = sorted(Path(PUBLISHED, "wire-markers", "det/img" if "det" in name else "rec/crop_img").iterdir())[:12]
    shape = (3, 96, 256) if "det" in name else (3, 48, 320 if characters else 192)
    images = np.stack([fit_line(cv2.imread(str(photo)), shape)[0] for photo in photos])
    expected = TARGETS[source.graph.suffix[1:]].load(source.graph)(images)
    assert expected.max() > 0.9
    np.testing.assert_allclose(outputs(model, images), expected, atol=1e-4)
    if "v6" in name:
        assert recipe_for(source) == ROOT / "configs" / recipe
