"""A config that cannot train is refused with its keys, by train and by check_data alike."""

import pytest

from ppocr.training.config.reader import load_config
from ppocr.training.diagnosis.explaining import mistakes_in
from tests.harness import ROOT
from tests.in_process import check, pasted, refused_by_both, train
from tests.training.diagnosis.edits import drop, insert, move, shipped, shrink_images
from tests.training.shallow import narrow, shallow_trainer

trainer = shallow_trainer()

TRAIN, EVAL = "Train.dataset.transforms", "Eval.dataset.transforms"
V3 = "rec/PP-OCRv3/en_PP-OCRv3_mobile_rec.yml"


def small(trainer, kind, edit=None):
    def shorten(config):
        config["Global"]["max_steps"] = 1
        shrink_images(config)
        if edit:
            edit(config)

    return trainer.recipe(kind, train=2, val=2, batch=2, edit=shorten)


def cases(*rows):
    return pytest.mark.parametrize("kind, change, phrases", rows, ids=[f"{row[0]} {row[2][0]}" for row in rows])


@cases(
    ("det", f"{TRAIN}.EastRandomCropData.size=[150,150]", ["multiple of 32", "EastRandomCropData.size"]),
    ("det", f"{TRAIN}.EastRandomCropData.size=[128,126]", ["multiple of 32", "[128,128]"]),
    ("det", f"{EVAL}.DetResizeForTest.image_shape=[150,200]", [f"{EVAL}.DetResizeForTest.image_shape", "of 32"]),
    ("det", "Architecture.Neck.out_channels=50", ["multiple of 4", "Architecture.Neck (DBFPN, out_channels: 50)"]),
    ("det", f"{TRAIN}.NormalizeImage.order=chw", [f"{TRAIN}.NormalizeImage.order"]),
    ("det", f"{EVAL}.DecodeImage.channel_first=true", [f"{EVAL}.DecodeImage.channel_first"]),
    ("rec", f"{TRAIN}.RecResizeImg.image_shape=[32,80,3]", ["[channels, height, width]", "[3,32,80]"]),
    ("rec", f"{TRAIN}.RecResizeImg.image_shape=[3,80,32]", ["[channels, height, width]", "[3,32,80]"]),
    (
        "rec",
        f"{TRAIN}.RecResizeImg.image_shape=[3,64,80]",
        [f"{TRAIN}.RecResizeImg.image_shape", "3 x 64 x 80", "[3,32,80]"],
    ),
    (
        "rec",
        f"{EVAL}.RecResizeImg.image_shape=[3,64,80]",
        [f"{EVAL}.RecResizeImg.image_shape", "3 x 64 x 80", "[3,32,80]"],
    ),
    ("rec", f"{EVAL}.RecResizeImg.image_shape=[1,32,80]", ["Architecture.in_channels", f"{EVAL}.RecResizeImg"]),
    ("cls", f"{TRAIN}.ClsResizeImg.image_shape=[4,32,80]", ["the channels", f"{TRAIN}.ClsResizeImg.image_shape"]),
    ("rec", f"{TRAIN}.KeepKeys.keep_keys=[image,label]", ["[image, label, length]", "Loss.name"]),
    ("det", f"{EVAL}.KeepKeys.keep_keys=[image,polys,shape]", ["[image, shape, polys, ignore_tags]", "Metric.name"]),
    ("cls", "Architecture.Head.class_dim=4", ["Global.label_list has 2", "class_dim is 4"]),
    ("cls", "Architecture.Head.class_dim=1", ["Global.label_list has 2", "class_dim is 1"]),
    ("rec", "Metric.main_indicator=hmean", ["Metric.main_indicator is hmean", "Metric.name is RecMetric"]),
    ("det", "Metric.main_indicator=acc", ["Metric.main_indicator is acc", "Metric.name is DetMetric"]),
)
def test_a_wrong_value_is_refused_with_an_override_that_mends_it(trainer, kind, change, phrases):
    config = small(trainer, kind)
    message = refused_by_both(config, *phrases, overrides=[change])
    assert not (config.with_name("out") / "config.yml").exists()
    train(config, change, *pasted(message)).ok()


@cases(
    ("det", f"{TRAIN}.EastRandomCropData.size=128", ["[width, height]", "EastRandomCropData.size"]),
    ("det", "Architecture.in_channels=1", ["Architecture.in_channels", TRAIN]),
    ("rec", f"{EVAL}.RecResizeImg.image_shape=[32,80]", ["[channels, height, width]", EVAL]),
    ("rec", "Loss.name=DBLoss", ["Loss.name is DBLoss", "Architecture.Head.name is CTCHead"]),
    ("det", "Loss={name: CTCLoss}", ["Loss.name is CTCLoss", "Architecture.Head.name is DBHead"]),
    ("rec", "Metric.name=DetMetric", ["Metric.name is DetMetric", "PostProcess.name is CTCLabelDecode"]),
    ("det", "Metric.name=RecMetric", ["Metric.name is RecMetric", "Architecture.Head.name is DBHead"]),
    ("rec", "PostProcess.name=DBPostProcess", ["PostProcess.name is DBPostProcess", "Head.name is CTCHead"]),
    ("rec", "Architecture.Neck={name: DBFPN, out_channels: 8}", ["Neck.name is DBFPN", "Architecture.Backbone"]),
    ("det", "Architecture.Neck=null", ["Architecture.Neck is empty", "Architecture.Head.name is DBHead"]),
    ("det", "Architecture.Head={name: ClsHead, class_dim: 2}", ["Head.name is ClsHead", "Loss.name is DBLoss"]),
    ("det", "Architecture.model_type=rec", ["Architecture.model_type is rec", "Architecture.Head.name"]),
    ("det", "Architecture.Backbone={name: PPLCNetV3}", ["Architecture.Backbone (PPLCNetV3)", "Architecture.Neck"]),
)
def test_a_wrong_value_is_refused_by_its_keys(trainer, kind, change, phrases):
    refused_by_both(small(trainer, kind), *phrases, overrides=[change])


def guided(then):
    """PP-OCRv3's heads, losses and transforms."""
    return shipped(V3, lambda config: (narrow(config), then(config)))


def with_guide(name):
    return lambda config: config["Loss"].update(loss_config_list=[{"CTCLoss": None}, {name: None}])


@cases(
    ("rec", drop("Train", "KeepKeys"), [f"{TRAIN} has no KeepKeys"]),
    ("det", drop("Eval", "KeepKeys"), [f"{EVAL} has no KeepKeys"]),
    ("rec", guided(drop("Train", "RecResizeImg")), [f"{TRAIN} has no RecResizeImg", "[3, 48, 320]"]),
    ("rec", drop("Eval", "RecResizeImg"), [f"{EVAL} has no RecResizeImg"]),
    ("rec", drop("Train", "DecodeImage"), ["no DecodeImage"]),
    ("rec", drop("Eval", "CTCLabelEncode"), ["no CTCLabelEncode"]),
    ("cls", drop("Train", "ClsLabelEncode"), ["no ClsLabelEncode"]),
    ("det", drop("Train", "MakeShrinkMap"), ["no MakeShrinkMap"]),
    ("det", drop("Train", "EastRandomCropData"), ["no EastRandomCropData"]),
    ("det", drop("Train", "ToCHWImage"), ["no ToCHWImage"]),
    ("det", drop("Eval", "NormalizeImage"), ["no NormalizeImage"]),
    ("det", drop("Eval", "DetResizeForTest"), ["no DetResizeForTest"]),
    ("det", move("Train", "MakeBorderMap", "IaaAugment"), ["MakeBorderMap before IaaAugment"]),
    ("rec", move("Train", "KeepKeys", "RecResizeImg"), ["KeepKeys before RecResizeImg"]),
    ("rec", insert("Train", {"ToCHWImage": None}, "KeepKeys"), ["ToCHWImage takes the channels last"]),
    ("rec", guided(with_guide("NRTRLoss")), ["Loss.loss_config_list has NRTRLoss", "has SARHead"]),
    ("rec", guided(lambda config: config["Architecture"].update(algorithm="CRNN")), ["Architecture.algorithm"]),
)
def test_a_transform_or_a_branch_that_is_missing_or_wrong_is_named(trainer, kind, change, phrases):
    refused_by_both(small(trainer, kind, change), *phrases)


@cases(
    ("det", f"{TRAIN}.KeepKeys.keep_keys=[image,shrink_map,shrink_mask,threshold_map,threshold_mask]", ["that order"]),
    ("rec", f"{EVAL}.DecodeImage.img_mode=RGB", ["img_mode is RGB", f"{TRAIN}.DecodeImage.img_mode"]),
    ("det", f"{EVAL}.NormalizeImage.mean=[0,0,0]", ["NormalizeImage.mean"]),
    ("cls", f"{TRAIN}.ClsResizeImg.image_shape=[3,80,32]", ["[channels, height, width]"]),
    ("cls", f"{EVAL}.ClsResizeImg.image_shape=[3,64,80]", ["a height of 64"]),
)
def test_a_mistake_that_trains_is_a_warning_with_an_override(trainer, kind, change, phrases):
    config = small(trainer, kind)
    output = train(config, change).ok().output
    warning = next(line for line in output.splitlines() if all(phrase in line for phrase in ["WARNING", *phrases]))
    assert phrases[0] not in train(config, change, *pasted(warning)).ok().output


@cases(
    ("det", "PostProcess.det_box_type=quad", ["has no setting det_box_type"]),
    ("rec", "Metric.ignore_case=true", ["has no setting ignore_case"]),
    ("rec", f"{TRAIN}.RecResizeImg.keep_ratio=true", ["has no setting keep_ratio"]),
    ("rec", f"{TRAIN}.DecodeImage.img_mode=bgr", ["read as BGR"]),
    ("cls", "Global.amp_level=o2", ["Global.use_amp is off"]),
    ("det", "Global.character_dict_path=absent.txt", ["Finished"]),
)
def test_a_key_that_upstream_ignores_is_not_refused(trainer, kind, change, phrases):
    config = small(
        trainer, kind, lambda config: config["PostProcess"].update({"box_type": "quad"} if kind == "det" else {})
    )
    assert phrases[0] in train(config, change).ok().output
    check(config, change).ok()


@pytest.mark.parametrize("section, key", [("Metric", "key"), ("PostProcess", "model_name")])
def test_a_misspelt_member_of_a_distillation_model_is_named(section, key):
    config = load_config(next(ROOT.glob("configs/rec/PP-OCRv3/*distillation.yml")))
    config[section][key] = "Studnet"
    assert f"{section}.{key} names Studnet" in " ".join(mistakes_in(config))


def test_no_shipped_recipe_has_a_mistake():
    paths = sorted((ROOT / "configs").rglob("*.y*ml"))
    assert paths and {path.name: found for path in paths if (found := mistakes_in(load_config(path)))} == {}
