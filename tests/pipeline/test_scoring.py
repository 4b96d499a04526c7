"""Crops, the end-to-end score and the blame for errors, on boxes whose answers are known."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppocr.pipeline import analysis, crops, scoring, tuning
from ppocr.pipeline.analysis import Fault
from ppocr.pipeline.photos import Box, Photo
from ppocr.pipeline.scoring import Reading
from ppocr.pipeline.settings import Settings, scale_for
from tests.harness import SAMPLES


def box(row, height=20, shift=0):
    return [[shift, 30 * row], [60, 30 * row], [60, 30 * row + height], [shift, 30 * row + height]]


def photo(*texts, height=20, size=(160, 160)):
    boxes = [Box(box(row, height), text, "Label.txt:1") for row, text in enumerate(texts)]
    return Photo(str(SAMPLES / "det/images/val_000.jpg"), "Label.txt:1", size, boxes, False, "", np.empty(0))


PAGE = photo("right", "loose", "misread", "missed", "###")
READINGS = [
    Reading(box(0), "right", 0.99),
    Reading(box(1, shift=9), "oose", 0.6),
    Reading(box(2), "misreed", 0.85),
    Reading(box(4), "ignored", 0.9),
    Reading(box(5), "false", 0.3),
    Reading(box(6), "missed", 0.3),
]


def test_a_text_counts_when_its_box_matches_and_it_is_read_exactly():
    figures = scoring.score([PAGE], [READINGS])
    assert [figures[name] for name in ("precision", "recall", "f1")] == pytest.approx([1 / 5, 1 / 4, 2 / 9])


def test_each_error_is_put_down_to_its_half_and_a_cut_off_sorts_them():
    class Pair:
        def read_box(self, photo, pixels, points, is_other_way_up=False):
            if is_other_way_up:
                return Reading(points, "?", 0.1)
            return Reading(points, ["right", "loose", "misreed", "mist"][points[0][1] // 30], 0.9 - points[0][1] / 700)

    errors = analysis.errors_in([PAGE], [READINGS], Pair())
    assert [(error.fault, (error.label or error.reading).text) for error in errors] == [
        (Fault.MISSED, "missed"),
        (Fault.FALSE, "false"),
        (Fault.FALSE, "missed"),
        (Fault.BAD_BOX, "loose"),
        (Fault.MISREAD, "misread"),
    ]
    assert [doubt.label.text for doubt in analysis.doubtful_labels([PAGE], Pair())] == ["misread"]
    assert analysis.cut_offs([PAGE], [READINGS])[1] == (0.7, 1, 1, 0, 3)


def test_the_interval_covers_the_true_score_and_is_wide_for_a_few_right_photos():
    generator, page, covered = np.random.default_rng(0), photo("a"), 0
    for _ in range(60):
        readings = [[Reading(box(0), "a" if generator.random() < 0.8 else "b", 1)] for _ in range(30)]
        low, high = scoring.score([page] * 30, readings)["f1_interval"]
        covered += low <= 0.8 <= high
        assert high - low < 0.4
    assert covered >= 54
    right, wrong = ([[Reading(box(0), text, 1)]] * 30 for text in "ab")
    assert scoring.score([page] * 4, right[:4])["f1_interval"][0] < 0.6
    assert scoring.gain_interval([page] * 30, wrong, right)[0] > 0.5
    assert scoring.gain_interval([page] * 2, wrong[:2], right[:2])[0] <= 0


@given(st.integers(40, 120), st.integers(12, 30), st.integers(-30, 30), st.integers(0, 3))
def test_a_crop_is_upright_whichever_corner_comes_first(width, height, degrees, first):
    corners = cv2.boxPoints(((100, 100), (width, height), degrees))  # from the bottom left, clockwise
    pixels = np.zeros((200, 200, 3), np.uint8)
    cv2.circle(pixels, np.rint(corners[1]).astype(int).tolist(), 6, (255, 255, 255), -1)
    crop = crops.cut(pixels, np.roll(corners, first, axis=0))
    assert crop.shape[:2] == pytest.approx((height, width), abs=2.5)
    assert crop[1, 1].min() > 200 and crop[-2, -2].max() == 0


def test_a_tall_crop_is_turned_to_the_left():
    pixels = np.arange(60 * 20 * 3, dtype=np.uint8).reshape(60, 20, 3)
    np.testing.assert_array_equal(crops.cut(pixels, [[0, 0], [20, 0], [20, 60], [0, 60]]), np.rot90(pixels))


def test_looseness_carries_over_in_heights_of_the_text():
    label, found = [[20, 20], [80, 20], [80, 40], [20, 40]], [[10, 16], [84, 16], [84, 42], [10, 42]]
    other = [[100, 100], [300, 100], [300, 140], [100, 140]]
    loosened = crops.loosened(other, crops.looseness(label, found), (305, 400))
    assert loosened.tolist() == [[80, 92], [305, 92], [305, 144], [80, 144]]
    assert crops.looseness(label, [[35, 20], [80, 20], [80, 40], [35, 40]]) is None  # a character is cut off


@pytest.mark.parametrize(
    ("height", "size", "limit"),
    [(30, (300, 80), (64, "min")), (8, (400, 320), (640, "min")), (59, (4000, 3000), (2720, "max"))],
)
def test_the_detectors_input_is_sized_by_the_height_of_the_text(height, size, limit):
    photos = [photo("a", height=height, size=size)]
    assert Settings().at_scale(scale_for(photos), photos)[:2] == limit


def detector_that_fits_at(ratio):
    def boxes(pixels, candidates):
        return ([box(0, height=20 * settings.unclip_ratio / ratio)] for settings in candidates)

    return SimpleNamespace(own_thresholds={"thresh": 0.2, "unclip_ratio": 1.4}, boxes=boxes)


@pytest.mark.parametrize(("fitting", "chosen"), [(1.1, 1.1), (2.3, 2.3), (100, 1.4)])
def test_the_unclip_ratio_starts_where_the_boxes_fit_the_labels_or_stays_if_none_match(fitting, chosen):
    fitted = tuning.fit_to_labels(detector_that_fits_at(fitting), [photo("a")], Settings())
    assert fitted == Settings(thresh=0.2, unclip_ratio=chosen)


@pytest.mark.parametrize(("helped", "unclip_ratio"), [(1, 1.5), (10, 1.8)])
def test_tuning_takes_a_clear_gain_and_leaves_a_lucky_one(helped, unclip_ratio):
    photos = [photo("needs room" if number < helped else "easy") for number in range(40)]

    def read_under(page, candidates):
        texts = (page.boxes[0].text if settings.unclip_ratio >= 1.8 else "easy" for settings in candidates)
        return ([Reading(box(0), text, 1)] for text in texts)

    pair = SimpleNamespace(detector=detector_that_fits_at(1.5), read_under=read_under)
    assert tuning.tune(pair, photos, Settings(), 1) == Settings(thresh=0.2, unclip_ratio=unclip_ratio)
