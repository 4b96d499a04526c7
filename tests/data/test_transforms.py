import copy
import json
import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ppocr.data import create_operators, transform
from ppocr.data.charset import read_characters
from ppocr.metrics import build_metric
from ppocr.postprocess import build_post_process
from tests.data import cases
from tests.data.cases import GLOBAL, ROOT, seed_all

TARGETS = ["image", "threshold_map", "threshold_mask", "shrink_map", "shrink_mask"]
quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)


def detection_ops(crop):
    return create_operators(
        [
            {"DetLabelEncode": None},
            {"CopyPaste": None},
            {"ColorJitter": {"brightness": 0.4, "saturation": 0.7, "hue": 0.1}},
            {"IaaAugment": None},
            {"RandomPerspective": {"shear": 20}},
            {crop: {"size": [96, 64]}},
            {"MakeBorderMap": None},
            {"MakeShrinkMap": None},
            cases.NORMALIZE,
            {"ToCHWImage": None},
            {"KeepKeys": {"keep_keys": TARGETS}},
        ]
    )


def run_detection(ops, image, outlines):
    sample = {"image": image, "label": json.dumps([{"transcription": "a", "points": points} for points in outlines])}
    return transform({**sample, "ext_data": [transform(dict(sample), ops[:1])]}, ops)


def run(entry, sample, **global_config):
    return transform(sample, create_operators([entry], {**GLOBAL, **global_config}))


@pytest.mark.parametrize("crop", ["EastRandomCropData", "RandomCrop"])
def test_an_image_without_boxes_is_all_background(crop):
    _, _, threshold_mask, shrink_map, shrink_mask = run_detection(detection_ops(crop), cases.picture(50, 80), [])
    assert shrink_mask.all() and not shrink_map.any() and not threshold_mask.any()


@quick
@given(size=st.tuples(st.integers(1, 40), st.integers(1, 90)), seed=st.integers(0, 2**31))
def test_svtr_augmentation_takes_any_line_and_keeps_no_state(size, seed):
    ops = create_operators([{"SVTRRecAug": {"aug_type": 1, "geometry_p": 1, "deterioration_p": 1, "colorjitter_p": 1}}])
    images = []
    for _ in range(2):
        seed_all(seed)
        images.append(transform({"image": cases.picture(*size)}, ops)["image"])
    assert images[0].size and images[0].shape[2] == 3 and images[0].dtype == np.uint8
    assert np.array_equal(*images)


@quick
@given(
    crop=st.sampled_from(["EastRandomCropData", "RandomCrop"]),
    size=st.tuples(st.integers(1, 120), st.integers(1, 120)),
    outlines=st.lists(st.lists(st.tuples(st.integers(-40, 160), st.integers(-40, 160)), max_size=6), max_size=4),
    seed=st.integers(0, 2**31),
)
def test_any_polygons_give_sound_targets(crop, size, outlines, seed):
    seed_all(seed)
    image = cases.picture(*size)
    planes, *maps = run_detection(detection_ops(crop), image, outlines)
    assert planes.shape == (3, 64, 96) and planes.dtype == np.float32 and np.isfinite(planes).all()
    for target in maps:
        assert target.shape == (64, 96) and target.dtype == np.float32 and 0 <= target.min() <= target.max() <= 1
    assert np.array_equal(image, cases.picture(*size)), "the caller's image was drawn on"


@quick
@given(size=st.tuples(st.integers(1, 230), st.integers(1, 330)), seed=st.integers(0, 2**31))
def test_any_line_survives_augmentation_and_repeats_under_its_seed(size, seed):
    spec = [{"RecConAug": None}, {"RecAug": {"tia_prob": 0.8}}, {"RandAugment": None}]
    ops = create_operators([*spec, {"RecResizeImg": {"image_shape": [3, 32, 100]}}])
    outputs = []
    for copies in (ops, pickle.loads(pickle.dumps(ops))):
        seed_all(seed)
        sample = {"image": cases.picture(*size), "label": "1"}
        outputs.append(transform({**sample, "ext_data": [sample]}, copies)["image"])
    assert outputs[0].shape == (3, 32, 100) and np.abs(outputs[0]).max() <= 1
    assert np.array_equal(*outputs)


def test_detection_transforms_keep_no_state():
    ops = detection_ops("RandomCrop")
    outputs = []
    for copies in (ops, ops, pickle.loads(pickle.dumps(ops))):
        seed_all(3)
        outputs.append(run_detection(copies, cases.picture(150, 210), [box["points"] for box in cases.BOXES])[0])
    assert np.array_equal(outputs[0], outputs[1]) and np.array_equal(outputs[0], outputs[2])


@pytest.mark.parametrize("crop", ["EastRandomCropData", "RandomCrop"])
def test_joined_warps_equal_separate_ones(crop):
    spec = [{"DetLabelEncode": None}, {"IaaAugment": None}, {"RandomPerspective": None}, {crop: {"size": [128, 128]}}]
    for seed in range(20):
        seed_all(seed)
        joined = transform(cases.page(seed), create_operators(spec))
        seed_all(seed)
        separate = transform(cases.page(seed), [create_operators([entry])[0] for entry in spec])
        assert np.array_equal(joined["polys"], separate["polys"])
        assert cv2.absdiff(joined["image"], separate["image"]).mean() < 1.5


@pytest.mark.parametrize("crop", ["EastRandomCropData", "RandomCrop"])
def test_boxes_follow_the_image_when_the_ratio_is_not_kept(crop):
    image = np.zeros((60, 200, 3), np.uint8)
    image[20:40, 50:150] = 255
    label = json.dumps([{"transcription": "a", "points": [[50, 20], [150, 20], [150, 40], [50, 40]]}])
    ops = create_operators([{"DetLabelEncode": None}, {crop: {"size": [128, 128], "keep_ratio": False}}])
    seed_all(0)
    output = transform({"image": image, "label": label}, ops)
    bright = cv2.boundingRect((output["image"][..., 0] > 127).astype(np.uint8))
    assert cv2.boundingRect(output["polys"][0]) == pytest.approx(bright, abs=2)


def test_a_pipeline_cut_off_among_joined_warps_still_gives_its_image():
    spec = [{"DetLabelEncode": None}, cases.fixed_warp(2, False), {"EastRandomCropData": None}]
    expected = transform(cases.page(0), create_operators(spec[:2]))["image"]
    encode, warp, _ = create_operators(spec)
    sliced, stepped = transform(cases.page(0), [encode, warp])["image"], warp(encode(cases.page(0)))["image"]
    assert isinstance(sliced, np.ndarray) and np.array_equal(sliced, expected)
    assert stepped.shape == expected.shape and np.array_equal(stepped, expected)


def test_shrinking_before_the_crop_still_blurs():
    stripes = np.tile(np.array([0, 0, 255, 255], np.uint8)[:, None], (64, 16, 3))
    shrink = {"IaaAugment": {"augmenter_args": [{"type": "Resize", "args": {"size": 0.25}}]}}
    ops = create_operators([{"DetLabelEncode": None}, shrink, {"EastRandomCropData": {"size": [64, 64]}}])
    assert transform({"image": stripes, "label": "[]"}, ops)["image"].std() < 5


def test_degenerate_polygons_are_ignored():
    outlines = [
        [],
        [[1, 1], [9, 9]],
        [[0, 0], [5, 5], [9, 9]],
        [[0, 0], [float("nan"), 0], [9, 9]],
        [[0, 0], [9, 0], [9, 9]],
    ]
    label = json.dumps([{"transcription": "a", "points": points} for points in outlines])
    output = run({"DetLabelEncode": None}, {"label": label})
    assert output["ignore_tags"].tolist() == [True, True, True, True, False]
    assert np.isfinite(output["polys"]).all()


def test_empty_text_is_a_label_but_unknown_or_long_text_is_not():
    empty = run({"CTCLabelEncode": None}, {"label": ""})
    assert empty["length"] == 0 and empty["label"].dtype == np.int64 and not empty["label"].any()
    guided = run({"MultiLabelEncode": {"gtc_encode": "NRTRLabelEncode"}}, {"label": "", "image": None})
    assert guided["label_gtc"][:3].tolist() == [2, 3, 0]
    assert run({"CTCLabelEncode": None}, {"label": "??"}) is None
    assert run({"CTCLabelEncode": None}, {"label": "1" * 13}) is None
    assert run({"MultiLabelEncode": None}, {"label": "1" * 11, "image": None}) is None


def test_infer_mode_widens_long_lines_when_there_is_a_dictionary():
    entry = {"RecResizeImg": {"image_shape": [3, 32, 100]}}
    assert run(entry, {"image": cases.picture(16, 200)}, infer_mode=True)["image"].shape == (3, 32, 400)
    squeezed = run(entry, {"image": cases.picture(16, 200)}, infer_mode=True, character_dict_path=None)
    assert squeezed["image"].shape == (3, 32, 100)


def test_decoding():
    image = cases.picture(8, 9)
    encoded = cv2.imencode(".png", image)[1].tobytes()
    assert np.array_equal(run({"DecodeImage": {"img_mode": "BGR"}}, {"image": encoded})["image"], image)
    assert np.array_equal(run({"DecodeImage": None}, {"image": encoded})["image"], image[..., ::-1])
    assert run({"DecodeImage": None}, {"image": b""}) is None
    assert run({"DecodeImage": None}, {"image": b"not an image"}) is None


def test_dictionary_with_a_bom_and_crlf(tmp_path):
    path = tmp_path / "dict.txt"
    path.write_bytes("\ufeffa\r\n\u2028\r\n中".encode())
    assert read_characters(str(path), use_space_char=True) == ["a", "\u2028", "中", " "]
    path.write_bytes("中".encode("gbk"))
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        read_characters(str(path), use_space_char=False)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"RecAugg": None}, "Did you mean RecAug"),
        ({"RecResizeImg": None}, "needs a value for image_shape"),
        ({"RecResizeImg": None, "image_shape": [3, 32, 100]}, "indented below"),
        ({"NormalizeImage": {"scale": "1/zero"}}, "fraction"),
        ({"IaaAugment": {"augmenter_args": [{"type": "Fog"}]}}, "IaaAugment step Fog"),
        ({"ColorJitter": {"hue": 0.9}}, "ColorJitter.hue"),
    ],
)
def test_mistakes_are_named(entry, message):
    with pytest.raises(ValueError, match=message):
        create_operators([entry], GLOBAL)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"RecAug": {"tia_probb": 1}}, "RecAug has no setting tia_probb, so it is ignored. Did you mean tia_prob"),
        ({"IaaAugment": {"augmenter_args": [{"type": "Fliplr", "p": 0.5}]}}, "has p beside its args"),
        ({"DecodeImage": {"img_mode": "CMYK"}}, "BGR, RGB, GRAY"),
    ],
)
def test_what_upstream_ignores_is_a_warning_given_once(caplog, entry, message):
    assert len(create_operators([entry, entry], GLOBAL)) == 2
    assert caplog.text.count(message) == 1


def test_every_shipped_recipe_builds_and_is_left_unchanged():
    paths = sorted(ROOT.glob("configs/**/*.y*ml"))
    assert paths
    for path in paths:
        recipe = yaml.load(path.read_text(encoding="utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        recipe["Global"]["character_dict_path"] = GLOBAL["character_dict_path"]
        before = copy.deepcopy(recipe)
        for section in {"Train", "Eval"} & set(recipe):
            entries = recipe[section]["dataset"]["transforms"]
            assert len(create_operators(entries, recipe["Global"])) == len(entries), path
        build_post_process(recipe["PostProcess"], recipe["Global"])
        assert build_metric(recipe["Metric"]).main_indicator in ("acc", "hmean"), path
        assert recipe == before, path


def test_workers_need_not_import_paddle():
    code = "import sys, ppocr.data, ppocr.metrics, ppocr.postprocess; sys.exit('paddle' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0
