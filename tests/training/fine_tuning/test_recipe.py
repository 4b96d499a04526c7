"""What Global.fine_tune makes of a recipe."""

import contextlib
import json
import logging

import numpy as np
import paddle
import pytest
from PIL import Image

from ppocr.training.build import build_network
from ppocr.training.config.reader import ArgsParser, load_config
from ppocr.training.config.validation import read_command_line
from ppocr.training.errors import Refusal
from ppocr.training.fine_tuning import chosen
from ppocr.training.fine_tuning.defaults import DETECTION, RECOGNITION
from ppocr.training.fine_tuning.recipe import adapt_recipe
from ppocr.training.resolve import resolve
from ppocr.training.run import open_run
from tests.harness import ROOT, SAMPLES
from tests.training.fine_tuning.lines import long_lines

V4_REC = "rec/PP-OCRv4/PP-OCRv4_mobile_rec.yml"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))


def draft(recipe, *overrides):
    kind = "det" if "det" in recipe else "rec"
    given = ["Global.use_gpu=false", "Global.pretrained_model="]
    given += [f"Global.character_dict_path={SAMPLES}/rec/dict.txt"] * (kind == "rec")
    for mode in ("Train", "Eval"):
        given += [
            f"{mode}.dataset.data_dir={SAMPLES / kind}",
            f"{mode}.dataset.label_file_list={SAMPLES / kind}/val.txt",
        ]
        given += [f"{mode}.loader.num_workers=0", f"{mode}.dataset.ratio_list=1"]
    args, config, _ = read_command_line(ArgsParser(), ["-c", str(ROOT / "configs" / recipe), "-o", *given, *overrides])
    return config, args.opt


def adapted(recipe, *overrides):
    config, overridden = draft(recipe, *overrides)
    adapt_recipe(config, overridden)
    return config


def names(config, mode="Train"):
    return [name for item in config[mode]["dataset"]["transforms"] for name in item]


def test_every_shipped_recipe_is_adapted_to_one_model_and_one_plain_loss():
    paths = [path for task in ("det", "rec") for path in (ROOT / "configs" / task).rglob("*.y*ml")]
    kinds = {
        json.dumps([each.get(key) for key in ("Architecture", "Loss")]): path
        for path in paths
        for each in [load_config(path)]
    }
    for path in kinds.values():
        recipe = str(path.relative_to(ROOT / "configs"))
        config = adapted(recipe, "Train.dataset.name=SimpleDataSet", "Eval.dataset.name=SimpleDataSet")
        assert "Models" not in config["Architecture"] and config["Loss"]["name"] in ("CTCLoss", "DBLoss"), recipe
        assert config["Global"]["freeze_bn"] and "regularizer" not in config["Optimizer"], recipe
        assert not {"RecConAug", "CopyPaste", "MultiLabelEncode"} & set(names(config)), recipe


def test_overrides_win_and_the_log_lists_each_change(caplog):
    caplog.set_level(logging.INFO, "ppocr")
    logging.getLogger("ppocr").addHandler(caplog.handler)
    try:
        config = adapted(
            V4_REC,
            *("Optimizer.lr.learning_rate=0.5", "Global.freeze_bn=false", "Global.use_ema=true", "Global.epoch_num=20"),
            *("Train.dataset.transforms.1.RecConAug.prob=0.1", "Train.loader.batch_size_per_card=5"),
        )
    finally:
        logging.getLogger("ppocr").removeHandler(caplog.handler)
    section = config["Global"]
    assert config["Optimizer"]["lr"] == {"name": "Cosine", "learning_rate": 0.5, "warmup_epoch": 2}
    assert (section["freeze_bn"], section["use_ema"], section.get("pretrained_weight_share")) == (False, True, None)
    assert names(config) == ["DecodeImage", "RecConAug", "CTCLabelEncode", "RecResizeImg", "KeepKeys"]
    assert not {"Optimizer.lr.learning_rate", "Global.epoch_num"} & set(section["settings_to_choose"])
    assert "Loss.name: MultiLoss -> CTCLoss" in caplog.text and "learning_rate" not in caplog.text


def test_the_backbone_is_frozen_only_where_a_neck_can_learn_in_its_place():
    assert adapted(V4_REC)["Global"]["freeze_layers"] == ["backbone"]
    for config in (adapted("sample/rec.yml"), adapted(V4_REC, "Global.freeze_layers=[]")):
        assert not config["Global"].get("freeze_layers") and config["Global"]["backbone_lr_scale"] < 1


def test_a_loss_or_a_sampler_that_is_asked_for_stays():
    config = adapted(V4_REC, "Loss.name=MultiLoss")
    assert "MultiLabelEncode" in names(config) and config["Loss"]["loss_config_list"]
    config = adapted(V4_REC, "Train.sampler.first_bs=6")
    assert config["Train"]["sampler"]["first_bs"] == 6 and "RecResizeImg" not in names(config)


def test_a_run_that_gets_no_replay_mixes_in_its_starting_weights():
    assert not adapted(V4_REC)["Global"].get("pretrained_weight_share")
    assert adapted(V4_REC, "Global.to_static=true")["Global"]["pretrained_weight_share"] == 0.4


@pytest.mark.parametrize("defaults", [RECOGNITION, DETECTION])
def test_more_data_trains_for_longer_but_in_fewer_epochs(defaults):
    sizes = [10, 100, 300, 3000, 100_000]
    epochs = [defaults.epochs(size) for size in sizes]
    assert epochs == sorted(epochs, reverse=True) and epochs[-1] == 1
    assert np.all(np.diff(np.multiply(epochs, sizes)) > 0)


def test_a_detectors_crops_follow_the_scale_of_evaluation():
    def crop(*overrides):
        config = adapted("det/PP-OCRv6/PP-OCRv6_tiny_det.yml", *overrides)
        return next(
            item["CropAroundText"] for item in config["Train"]["dataset"]["transforms"] if "CropAroundText" in item
        )

    plain, enlarged = crop(), crop("Eval.dataset.transforms.DetResizeForTest.limit_side_len=1280")
    assert plain["scale"][0] < 1 < plain["scale"][1] and max(plain["size"]) < 640
    assert enlarged["scale"][0] > 2 and enlarged["size"] == [640, 384]


def test_a_very_large_photo_trains_at_the_scale_that_it_is_read_at(tmp_path):
    Image.new("L", (8000, 600)).save(tmp_path / "large.png")
    box = {"transcription": "text", "points": [[10, 10], [400, 10], [400, 90], [10, 90]]}
    (tmp_path / "labels.txt").write_text(f"large.png\t{json.dumps([box])}", encoding="utf-8")
    data = f"Train.dataset.data_dir={tmp_path}", f"Train.dataset.label_file_list={tmp_path}/labels.txt"
    transforms = adapted("det/PP-OCRv6/PP-OCRv6_tiny_det.yml", *data)["Train"]["dataset"]["transforms"]
    (crop,) = (item["CropAroundText"] for item in transforms if "CropAroundText" in item)
    assert np.prod(crop["scale"]) ** 0.5 == pytest.approx(4000 / 8000, abs=0.01)


@contextlib.contextmanager
def fine_tuning(folder, recipe, *overrides):
    """A trainer that starts from random weights which the recipe as it is has saved."""
    paddle.seed(0)
    paddle.save(build_network(resolve(*draft(recipe), None)[0])[0].state_dict(), str(folder / "start.pdparams"))
    start = f"Global.pretrained_model={folder}/start", "Global.fine_tune=true", "Train.loader.batch_size_per_card=2"
    with open_run(*draft(recipe, *start, f"Global.save_model_dir={folder}/out", *overrides), is_dry=True) as run:
        yield run.trainer


@pytest.mark.parametrize(
    "recipe",
    [
        "rec/PP-OCRv3/PP-OCRv3_mobile_rec_distillation.yml",
        "rec/ch_PP-OCRv2/ch_PP-OCRv2_rec_enhanced_ctc_loss.yml",
        "det/ch_PP-OCRv2/ch_PP-OCRv2_det_dml.yml",
        "det/PP-OCRv6/PP-OCRv6_tiny_det.yml",
    ],
)
def test_an_update_reaches_the_backbone_and_no_guide_is_built(tmp_path, recipe):
    with fine_tuning(tmp_path, recipe, "Optimizer.lr.warmup_epoch=0", "Global.backbone_lr_scale=0.5") as trainer:
        first = trainer.model.backbone.parameters()[0]
        before = first.numpy()
        assert trainer.update(next(trainer.batches_by_update())).is_applied
        assert not np.array_equal(first.numpy(), before)
        assert not [key for key in trainer.model.state_dict() if "sar_head" in key or "gtc" in key or "aux" in key]


def test_lines_that_need_more_than_40_time_steps_are_all_trained_on(tmp_path):
    data = long_lines(tmp_path, train=12, val=2, most_crops=12)
    assert max(map(len, (tmp_path / "train.txt").read_text(encoding="utf-8").splitlines())) > 55
    with fine_tuning(tmp_path, "rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml", *data) as trainer:
        batches = list(trainer.train_data.batches(1, range(6)))
        assert sum(map(len, batches)) == 12 and not trainer.train_data.left_out and not trainer.train_data.incidents
        widest = max(batches, key=lambda batch: batch.fields[0].shape[-1])
        trainer.model.train()
        assert trainer.model(paddle.to_tensor(widest.fields[0])).shape[1] == widest.fields[0].shape[-1] // 8 >= 180


@pytest.mark.parametrize(
    "recipe, overrides, phrase",
    [
        (V4_REC, ["Global.pretrained_model="], "needs a model to start from.*PP-OCRv4_mobile_rec"),
        ("sample/rec.yml", ["Train.dataset.name=PubTabDataSet"], "fine_tune=as_written"),
        ("sample/cls.yml", [], "this is a cls model"),
        ("sample/rec.yml", ["Global.character_dict_path=auto"], "came without its dictionary"),
        ("sample/det.yml", [], "holds a backbone only"),
    ],
)
def test_what_cannot_be_fine_tuned_is_refused(tmp_path, recipe, overrides, phrase):
    backbone = build_network(resolve(*draft("sample/det.yml"), None)[0])[0].backbone
    paddle.save(backbone.state_dict(), str(tmp_path / "backbone.pdparams"))
    start = f"Global.pretrained_model={tmp_path}/backbone", "Global.fine_tune=true"
    with pytest.raises(Refusal, match=phrase), contextlib.ExitStack() as closing:
        closing.enter_context(open_run(*draft(recipe, *start, *overrides), is_dry=True))


def test_lines_keep_their_width_without_an_eval_section():
    config, overridden = draft(V4_REC)
    del config["Eval"]
    adapt_recipe(config, overridden)
    assert config["Global"]["batch_by_width"]


def test_a_setting_that_is_edited_in_the_file_is_no_longer_open_to_trials():
    config = adapted(V4_REC)
    config["Global"]["epoch_num"] = 77
    editor = chosen.editor_for(config, ())
    editor.set(chosen.EPOCHS, 3)
    editor.set(chosen.LEARNING_RATE, 0.5)
    assert (config["Global"]["epoch_num"], config["Optimizer"]["lr"]["learning_rate"]) == (77, 0.5)
