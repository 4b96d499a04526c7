"""Splitting and recomputing give the whole batch's gradient. Real recipes, narrowed so that they run quickly."""

import copy
import functools

import numpy as np
import paddle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paddle import nn

from ppocr.training.build import build_network
from ppocr.training.compat import host, norms
from ppocr.training.compat.families import family_named, family_of
from ppocr.training.config.reader import load_config
from ppocr.training.resolve import resolve
from ppocr.training.runtime.seeding import seed_everything
from ppocr.training.step.memory.planner import Plan
from ppocr.training.step.memory.wrapping import Unsupported
from ppocr.training.step.options import AmpOptions
from ppocr.training.step.passes import Passes
from ppocr.training.step.precision import Precision
from tests.harness import ROOT, SAMPLES
from tests.modeling.probes import cast_weights, switch_off_dropout
from tests.training.shallow import few_blocks, narrow

LENGTH, CLASSES = 10, 8
RECIPES = {
    "ctc": "rec/ch_ppocr_v2.0/rec_chinese_lite_train_v2.0.yml",
    "cls": "cls/cls_mv3.yml",
    "ctc+sar": "rec/PP-OCRv3/PP-OCRv3_mobile_rec.yml",
    "ctc+nrtr": "rec/PP-OCRv5/PP-OCRv5_mobile_rec.yml",
    "distilled ctc+sar": "rec/PP-OCRv3/ch_PP-OCRv3_rec_distillation.yml",
    "distilled dkd": "rec/PP-OCRv4/PP-OCRv4_mobile_rec_distillation.yml",
    "db": "det/det_mv3_db.yml",
    "db dice-focal": "det/PP-OCRv6/PP-OCRv6_tiny_det.yml",
    "distilled db": "det/ch_PP-OCRv2/ch_PP-OCRv2_det_cml.yml",
}


@functools.lru_cache(maxsize=None)
def built(name):
    config = copy.deepcopy(load_config(ROOT / "configs" / RECIPES[name]))
    config["Global"]["character_dict_path"] = str(SAMPLES / "rec" / "dict.txt")
    narrow(config)
    seed_everything(1)
    with few_blocks():
        model, _ = build_network(resolve(config, (), None)[0])
    switch_off_dropout(model)  # micro-batches draw other masks than the whole
    cast_weights(model, "float64")  # in float32, a ReLU input rounded across zero outweighs what is tested
    return config, model, host.build_loss(config)


def random_batch(name, size, seed):
    rng = np.random.default_rng(seed)
    if "db" in name:
        maps = rng.random((4, size, 64, 64))
        density = rng.uniform(0, 0.5, (size, 1, 1))  # uneven, so that a wrong weighting shows
        masks = [(each < density) * 1.0 for each in maps[1:3]]
        return [rng.standard_normal((size, 3, 64, 64)), maps[0], *masks, (maps[3] < 0.9) * 1.0]
    images = rng.standard_normal((size, 3, 32, 64))
    if name == "cls":
        return [images, rng.integers(0, 2, size)]
    lengths = rng.integers(1, 8, size)
    texts = [rng.integers(1, CLASSES, length).tolist() for length in lengths]

    def padded(rows, padding):
        return np.array([row + [padding] * (LENGTH - len(row)) for row in rows], "int64")

    if name == "ctc":
        return [images, padded(texts, 0), lengths]
    if "sar" in name:
        end = len((SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").split()) + 2
        decoder = padded([[end, *text, end] for text in texts], end + 1)
    else:
        decoder = padded([[2, *(index + 3 for index in text), 3] for text in texts], 0)
    return [images, padded(texts, 0), decoder, lengths, np.ones(size)]


def outcome(config, model, loss, fields, plan, family=None, uses_sizes=True):
    """The gradient, the loss terms and the running statistics after one batch. The model is left as it was."""
    statistics = norms.statistics_of(norms.norms_in(model))
    before = norms.Snapshot(statistics)
    model.train()
    seed_everything(2)
    passes = Passes(model, loss, config, family or family_of(config), Precision(AmpOptions()), uses_sizes)
    terms = {name: float(value) for name, value in passes.run(fields, plan, 1.0).items()}
    trained = [parameter for parameter in model.parameters() if parameter.grad is not None]
    gradient = np.concatenate([parameter.grad.numpy().ravel() for parameter in trained])
    moved = np.concatenate([[0], *(tensor.numpy() for tensor in statistics)])
    for parameter in trained:
        parameter.clear_gradient(False)
    before.restore()
    return gradient, terms, moved


def set_frozen(model, is_frozen):
    for norm in norms.norms_in(model):
        norm._use_global_stats = is_frozen


def calibrate(config, model, loss, fields):
    """Gives BatchNorm the statistics of a trained model's kind; with the initial ones the signal dies out."""
    set_frozen(model, False)
    with paddle.no_grad(), norms.moving(norms.norms_in(model), 1000):
        family_of(config).call(model, [paddle.to_tensor(field) for field in fields])


def relative_error(value, reference):
    return np.linalg.norm(value - reference) / np.linalg.norm(reference)


def assert_same(found, expected):
    assert relative_error(found[0], expected[0]) < 1e-5
    assert found[1] == pytest.approx(expected[1], rel=1e-5, abs=1e-6)
    np.testing.assert_allclose(found[2], expected[2], rtol=1e-5, atol=1e-6)


def assert_micro_batches_give_the_whole(name, size, micro_batch_size, seed):
    parts, fields = built(name), random_batch(name, size, seed)
    calibrate(*parts, fields)
    set_frozen(parts[1], True)
    assert_same(outcome(*parts, fields, Plan(micro_batch_size=micro_batch_size)), outcome(*parts, fields, Plan()))


@pytest.mark.parametrize("name", RECIPES)
def test_uneven_micro_batches_give_the_whole_gradient_with_frozen_batchnorm(name):
    assert_micro_batches_give_the_whole(name, size=5, micro_batch_size=2, seed=0)


@pytest.mark.parametrize("name", ["ctc+sar", "distilled dkd", "db"])  # by tokens, by the longest label, by replay
@settings(max_examples=6)
@given(micro_batch_size=st.integers(1, 4), others=st.integers(1, 5), seed=st.integers(0, 2**31))
def test_any_split_of_any_batch_gives_the_whole_gradient(name, micro_batch_size, others, seed):
    assert_micro_batches_give_the_whole(name, micro_batch_size + others, micro_batch_size, seed)


@pytest.mark.parametrize("name", ["ctc", "ctc+nrtr", "distilled ctc+sar", "distilled dkd", "db", "distilled db"])
def test_recomputing_gives_the_whole_gradient_and_statistics_with_live_batchnorm(name):
    parts, fields = built(name), random_batch(name, 5, 0)
    set_frozen(parts[1], False)
    whole = outcome(*parts, fields, Plan())
    for level in (1, 2, 3):
        assert_same(outcome(*parts, fields, Plan(recompute=level)), whole)
    if name in ("ctc+nrtr", "db"):
        assert_same(outcome(*parts, fields, Plan(recompute=2), uses_sizes=False), whole)


def test_splitting_live_batchnorm_changes_the_gradient():
    parts, fields = built("ctc"), random_batch("ctc", 4, 0)
    set_frozen(parts[1], False)
    assert (
        relative_error(outcome(*parts, fields, Plan(micro_batch_size=2))[0], outcome(*parts, fields, Plan())[0]) > 0.01
    )


class Model(nn.Layer):
    """A model of another project's making."""

    def __init__(self, block):
        super().__init__()
        self.backbone = nn.Sequential(block, nn.Linear(4, 4))

    def forward(self, x):
        return self.backbone(x)


class Block(nn.Layer):
    def __init__(self, after=lambda x, y: y):
        super().__init__()
        self.linear, self.dropout, self.after = nn.Linear(4, 4), nn.Dropout(0.5), after

    def forward(self, x):
        return self.after(x, self.dropout(self.linear(x)))


def unknown_loss(preds, batch):
    return {"loss": paddle.topk((preds - batch[1]).square().flatten(), 5)[0].mean()}


def run_unknown(model, plan, loss=unknown_loss):
    fields = list(np.random.default_rng(0).standard_normal((2, 6, 4), "float32"))
    return outcome({"Global": {}, "Loss": {"name": "TheirLoss"}}, model, loss, fields, plan, family_named(None))


def test_recomputing_repeats_the_dropout_draws():
    model = Model(Block())
    assert_same(run_unknown(model, Plan(recompute=3)), run_unknown(model, Plan()))


class Branches(nn.Layer):
    """A stem that is used twice, BatchNorm side by side, and an input whose gradient it asks for, as TPS does."""

    def __init__(self):
        super().__init__()
        self.narrow, self.widen = nn.Conv2D(4, 1, 1), nn.Conv2D(1, 4, 1)
        self.first, self.left, self.right = (nn.BatchNorm2D(channels) for channels in (1, 4, 4))

    def forward(self, x):
        x.stop_gradient = False
        small = self.first(self.narrow(x))
        return self.left(self.widen(small)).tanh() * self.right(x.square()) + small


@pytest.mark.parametrize("level", [2, 3])
def test_a_block_of_any_shape_shares_batchnorm_among_its_micro_batches(level):
    seed_everything(1)
    model = nn.Sequential(Branches())
    fields = list(np.random.default_rng(0).standard_normal((2, 5, 4, 3, 3), "float32"))
    parts = {"Global": {}, "Loss": {"name": "TheirLoss"}}, model, unknown_loss, fields
    assert_same(outcome(*parts, Plan(level), family_named(None)), outcome(*parts, Plan(), family_named(None)))


def test_an_unknown_loss_is_replayed_exactly():
    model = Model(nn.Linear(4, 4))
    assert_same(run_unknown(model, Plan(micro_batch_size=4)), run_unknown(model, Plan()))


def test_outputs_that_cannot_be_joined_are_weighted_by_samples_and_say_so(caplog):
    model = Model(nn.Linear(4, 4))
    model.register_forward_post_hook(lambda layer, inputs, output: output.square().mean(axis=0))

    def loss(preds, batch):
        return {"loss": preds.sum()}

    assert_same(run_unknown(model, Plan(micro_batch_size=2), loss), run_unknown(model, Plan(), loss))
    assert "approximate" in caplog.text


def test_a_block_whose_output_hides_its_tensors_is_not_recomputed():
    class Opaque:
        pass

    with pytest.raises(Unsupported):
        run_unknown(Model(Block(lambda x, y: Opaque())), Plan(recompute=1))
