import numpy as np
import paddle
import pytest

from ppocr.metrics import build_metric
from ppocr.metrics.detection import match_boxes
from ppocr.postprocess import build_post_process
from tests.data import cases

SHAPE = np.array([[96, 160, 1, 1]])
NO_BOXES = [None, None, np.zeros((1, 0, 4, 2), np.float32), np.zeros((1, 0), bool)]


def square(left):
    return [[left, 0], [left + 10, 0], [left + 10, 10], [left, 10]]


def labelled(*outlines):
    return [None, None, np.array([outlines], np.float32), np.zeros((1, len(outlines)), bool)]


@pytest.mark.parametrize("box_type", ["quad", "poly"])
@pytest.mark.parametrize("value", [0, np.nan])
def test_a_map_without_text_is_scored(box_type, value):
    post = build_post_process({"name": "DBPostProcess", "box_type": box_type})
    boxes = post({"maps": paddle.full([1, 1, 96, 160], float(value))}, SHAPE)
    metric = build_metric({"name": "DetMetric"})
    metric([{"points": [square(0)]}], labelled(square(0)))
    metric(boxes, labelled(square(0)))
    assert metric.get_metric() == pytest.approx({"precision": 1, "recall": 0.5, "hmean": 2 / 3})


def test_a_false_box_on_an_empty_image_lowers_precision():
    metric = build_metric({"name": "DetMetric"})
    metric([{"points": [square(0)]}], labelled(square(0)))
    metric([{"points": [square(0)]}], NO_BOXES)
    metric([{"points": []}], NO_BOXES)
    assert metric.get_metric() == pytest.approx({"precision": 0.5, "recall": 1, "hmean": 2 / 3})
    assert metric.get_metric() == {"precision": 0, "recall": 0, "hmean": 0}


def test_matching_leaves_out_ignored_and_degenerate_boxes():
    polys = [[[0, 0], [5, 5]], square(0), square(20), square(40), [[np.nan, 0]] * 4]
    boxes = [square(21), square(1), square(2), [[0, 0]] * 4]
    matching = match_boxes(polys, [False, False, True, False, False], boxes)
    assert (matching.pairs, matching.missed, matching.false) == ([(1, 1)], [3], [2])


def test_distilled_recognisers_are_scored_by_member():
    section = {"name": "DistillationCTCLabelDecode", "model_name": ["S", "T"], "key": "head_out", "multi_head": True}
    post = build_post_process(section, {**cases.GLOBAL, "model_name": "name_for_export"})
    one_hot = np.eye(len(post.character), dtype=np.float32)
    outputs = {
        "S": {"head_out": {"ctc": paddle.to_tensor(one_hot[[[2, 2, 0, 2], [0, 0, 0, 0]], :])}},
        "T": {"head_out": one_hot[[[2, 2, 2, 2], [0, 0, 0, 0]], :]},
    }
    decoded = post(outputs, np.array([[2, 2, 0], [0, 0, 0]]))
    assert decoded["S"][0] == [("11", 1), ("", 0)]
    metric = build_metric({"name": "DistillationMetric", "base_metric_name": "RecMetric", "key": "S"})
    metric(decoded, None)
    expected = {"acc": 1, "norm_edit_dis": 1, "T_acc": 0.5, "T_norm_edit_dis": 0.75}
    assert metric.get_metric() == pytest.approx(expected, abs=1e-4)


def test_distilled_detectors_are_decoded_by_member():
    post = build_post_process({"name": "DistillationDBPostProcess", "model_name": ["S"], "key": "head_out"})
    boxes = post({"S": {"maps": cases.probability_map()}, "T": None}, SHAPE)
    assert list(boxes) == ["S"] and boxes["S"][0]["points"].shape == (3, 4, 2)


def test_arabic_is_reversed_around_numbers(tmp_path):
    path = tmp_path / "arabic_dict.txt"
    path.write_text("ا\nب\n1\n2\n", encoding="utf-8")
    post = build_post_process({"name": "CTCLabelDecode"}, {"character_dict_path": str(path)})
    assert post(np.eye(5)[None, 1:])[0][0] == "12" + "ب" + "ا"


@pytest.mark.parametrize(("options", "acc"), [({"ignore_space": False}, 0), ({}, 0.5), ({"is_filter": True}, 1)])
def test_what_counts_as_the_same_text(options, acc):
    metric = build_metric({"name": "RecMetric", **options})
    assert metric(([("a b", 1), ("A-1", 1)], [("ab", 1), ("a1", 1)]))["acc"] == pytest.approx(acc, abs=1e-4)


def test_classification():
    post = build_post_process({"name": "ClsPostProcess"}, {"label_list": ["0", "180"]})
    decoded = post(paddle.to_tensor([[0.25, 0.75], [1, 0]]), np.array([1, 1]))
    assert decoded[0] == [("180", 0.75), ("0", 1)]
    metric = build_metric({"name": "ClsMetric"})
    metric(decoded, None)
    assert metric.get_metric()["acc"] == pytest.approx(0.5, abs=1e-4)
