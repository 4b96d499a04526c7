"""Ours against PaddleOCR 3.7's numbers. Most random transforms draw in its order, so they match seed by seed."""

import json
from pathlib import Path

import numpy as np
import pytest

from ppocr import data, metrics, postprocess
from tests.data import cases

UPSTREAM = json.loads(Path(__file__).with_name("upstream_numbers.json").read_text(encoding="utf-8"))
TRANSFORM_CASES = {**cases.LINE_CASES, **cases.PAGE_CASES}


@pytest.mark.parametrize("name", TRANSFORM_CASES)
def test_transforms(name):
    for ours, theirs in zip(cases.run_transforms(data, name), UPSTREAM[name]):
        assert (ours is None) == (theirs is None)
        assert set(ours or ()) == set(theirs or ())
        for key in theirs or ():
            tolerance = TRANSFORM_CASES[name][1] if key == "image" else 3e-4
            assert ours[key] == pytest.approx(theirs[key], abs=tolerance), key
        if theirs:
            assert ours["image"][:3] == theirs["image"][:3]


@pytest.mark.parametrize("name", ["detection_statistics", "svtr_statistics"])
def test_a_random_chain_has_the_same_distribution(name):
    count = 500
    rows, theirs = getattr(cases, name)(data, count), UPSTREAM[name]
    standard_errors = np.abs(rows.mean(axis=0) - theirs["mean"]) / theirs["std"] * np.sqrt(count)
    assert standard_errors.max() < 3.5
    assert rows.std(axis=0) == pytest.approx(theirs["std"], rel=0.15)


@pytest.mark.parametrize("name", cases.POST_CASES)
def test_db_boxes(name):
    boxes = cases.run_db(postprocess, name)
    assert len(boxes) == len(UPSTREAM[f"db_{name}"]) == 3
    for ours, theirs in zip(boxes, UPSTREAM[f"db_{name}"]):
        assert ours == pytest.approx(theirs, abs=1e-3)


def test_ctc_decoding_and_its_metric():
    ours = cases.run_recognition(postprocess, metrics)
    assert ours.pop("texts") == UPSTREAM["recognition"]["texts"]
    for key, value in ours.items():
        assert value == pytest.approx(UPSTREAM["recognition"][key], abs=1e-6)


def test_detection_metric():
    assert cases.run_detection_metric(metrics) == pytest.approx(UPSTREAM["detection_metric"])
