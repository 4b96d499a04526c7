"""Crops, the end-to-end score and the blame for errors, on boxes whose answers are known."""

import itertools
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppocr.inference import crops
from ppocr.inference.predictors import DetectorSettings
from ppocr.inference.reader import Reading
from ppocr.pipeline import analysis, datasets, detector_settings, looseness, scoring, wrong_labels
from ppocr.pipeline.photos import Photo
from ppocr.pipeline.pipeline_file import Pipeline
from ppocr.pipeline.scoring import Verdict
from ppocr.pipeline.split import Split
from ppocr.pipeline.stages import halves
from ppocr.pipeline.stages.choice import best_cut_off, choose
from ppocr.training.data.labels.boxes import Box
from tests.harness import SAMPLES


def box(row, height=20, left=0, right=60):
    return [[left, 30 * row], [right, 30 * row], [right, 30 * row + height], [left, 30 * row + height]]


def photo(*texts, height=20, size=(160, 160), boxes=()):
    boxes = [*(Box(box(row, height), text, "Label.txt:1") for row, text in enumerate(texts)), *boxes]
    return Photo(str(SAMPLES / "det/images/val_000.jpg"), "Label.txt:1", size, boxes, False, "")


def judged(labels, texts, confidence=0.99):
    return scoring.judge(photo(*labels), [Reading(box(row), text, confidence) for row, text in enumerate(texts)])


def pages(*rights, texts=1):
    """Judged photos, each with that many texts right."""
    lines = [judged("a", text)[0] for text in "ab"]
    return [[lines[0]] * right + [lines[1]] * (texts - right) for right in rights]


def reader_of_labelled_boxes(texts):
    def read_boxes(pixels, outlines, is_other_way_up=False):
        return [Reading(each, "?" if is_other_way_up else texts[each[0][1] // 30], 0.99) for each in outlines]

    return SimpleNamespace(read_boxes=read_boxes)


PAGE = scoring.judge(
    photo("right", "loose", "misread", "missed", None, "UPPER CASE"),
    [
        Reading(box(0), "right", 0.99),
        Reading(box(1, left=9), "oose", 0.6),
        Reading(box(2), "misreed", 0.85),
        Reading(box(4), "ignored", 0.9),
        Reading(box(5), "Uppercase", 0.9),
        Reading(box(6), "missed", 0.3),
    ],
)


def test_a_text_counts_when_its_box_matches_and_it_is_read_exactly():
    figures = scoring.score([PAGE])
    names = "precision", "recall", "f1", "f1_ignoring_case_and_spaces", "cer"
    assert [figures[name] for name in names] == pytest.approx([1 / 5, 1 / 5, 1 / 5, 2 / 5, (1 + 1 + 6 + 9 + 6) / 33])


def test_other_spellings_of_the_same_text_are_right():
    assert scoring.f1_of([judged(["cafe\u0301\xa01", "a  b"], ["caf\xe9 1", "a b "])]) == 1


def test_split_and_merged_lines_are_named_and_cost_no_characters():
    halves = [box(0, right=28), box(0, left=32)]
    (split,) = scoring.judge(photo("a b"), [Reading(points, text, 1) for points, text in zip(halves[::-1], "ba")])
    (merged,) = scoring.judge(photo(boxes=list(map(Box, halves, "ab"))), [Reading(box(0), "a b", 1)])
    assert (split.verdict, merged.verdict) == (Verdict.SPLIT, Verdict.MERGED)
    assert [scoring.score([[split, merged]])[name] for name in ("f1", "cer", "labelled")] == [0, 0, 3]


def test_each_error_is_put_down_to_its_model_and_a_cut_off_sorts_them():
    errors = analysis.blame([PAGE], reader_of_labelled_boxes(["right", "loose", "misreed"]))
    assert sorted((error.model, *error.line.comparison[:2]) for error in errors) == [
        ("Detector", "", "missed"),
        ("Detector", "loose", "oose"),
        ("Detector", "missed", ""),
        ("Recogniser", "UPPER CASE", "Uppercase"),
        ("Recogniser", "misread", "misreed"),
    ]
    assert analysis.cut_offs([PAGE])[1] == (0.7, 1, 2, 0, 2)


def listed_as_wrong(labels, read, doubt=1e-6):
    """The recogniser gives the label's character the probability `doubt` where it reads another."""
    characters = ["", *sorted(set("".join(labels + read)))]

    def output_for(row):
        output = np.zeros((2 * len(read[row]), len(characters)))
        output[1::2, 0] = 1
        for step, (one, other) in zip(output[::2], zip(read[row], labels[row])):
            step[characters.index(one)] += 1 - doubt
            step[characters.index(other)] += doubt
        return output

    reader = SimpleNamespace(
        lines_in=lambda pixels, outlines: [each[0][1] // 30 for each in outlines],
        recogniser=SimpleNamespace(characters=characters, output_for=output_for),
    )
    return [line.comparison.label for line in wrong_labels.find([judged(labels, read)], reader)]


def test_conventions_and_look_alikes_are_not_taken_for_wrong_labels():
    labels = ["TOTAL", "B0X 12", "1,50", "rue a", "rue b", "rue c", "12.50"]
    read = ["Total", "BOX I2", "1.50", "rué a", "rué b", "rué c", "72.50"]
    assert listed_as_wrong(labels, read) == ["12.50"]


def test_a_label_that_the_recogniser_finds_possible_is_not_listed_however_sure_it_is_of_the_rest():
    assert listed_as_wrong(["12.50 in all"], ["72.50 in all"], doubt=0.02) == []


@pytest.mark.parametrize("text", ["", "a", "aa", "ab", "aba", "abab", "aaa"])
def test_the_probability_of_a_text_is_that_of_all_the_paths_that_spell_it(text):
    classes = ["", "a", "b", "a", ""]
    output = np.random.default_rng(0).dirichlet(np.ones(5), 4)
    spelling = [
        output[range(4), path].prod()
        for path in itertools.product(range(5), repeat=4)
        if "".join(name for name, _ in itertools.groupby(classes[index] for index in path)) == text
    ]
    assert wrong_labels.probability(output, classes, text) == pytest.approx(sum(spelling))


def test_a_cut_off_may_drop_false_boxes_but_not_texts_that_are_nearly_right():
    everything, no_false_box, no_error = (judged(["right", "nearly"], ["right", "nearby", "*"][:n]) for n in (3, 2, 1))
    assert best_cut_off([[everything], [no_false_box], [no_false_box], [no_error]]) == 1


def test_the_gain_is_put_down_to_its_sources():
    labels = ["A", "B", "C", "D"]
    page = photo(*labels)
    before, after = (
        [scoring.judge(page, [Reading(box(row), text, 1) for row, text in enumerate(texts)])]
        for texts in ("abC", "ABxD")
    )
    assert analysis.source_of_gain(before, after).startswith(
        "3 texts became right and 1 wrong: on balance +2 from following the labels' case and spaces, +1 from better "
        "boxes, -1 from reading characters better."
    )


@pytest.mark.parametrize(("photos", "texts", "widest"), [(30, 1, 0.45), (3, 40, 0.95), (12, 40, 0.45)])
def test_the_intervals_cover_the_truth_however_the_texts_are_spread_over_photos(photos, texts, widest):
    generator = np.random.default_rng(0)
    covered = gain_covered = 0
    for _ in range(600):
        before, after = (pages(*generator.binomial(texts, generator.beta(8, 2, photos)), texts=texts) for _ in "12")
        low, high = scoring._interval(*scoring.counts_of(before).T[::2])
        covered += low <= 0.8 <= high
        assert high - low < widest
        low, high = scoring.gain_interval(before, after)
        gain_covered += low <= 0 <= high
    assert min(covered, gain_covered) >= 0.92 * 600


def test_a_few_photos_give_a_wide_interval_around_their_score():
    low, high = scoring.score(pages(36, 36, texts=50))["f1_interval"]
    assert low < 0.6 and high > 0.85
    assert scoring.score(pages(1, 1, 1, 1))["f1_interval"][0] < 0.6
    assert scoring.gain_interval(pages(*[0] * 30), pages(*[1] * 30))[0] > 0.5
    assert scoring.gain_interval(pages(0, 0), pages(1, 1))[0] <= 0


@pytest.mark.parametrize(("helped", "chosen"), [(1, 0), (6, 1)])
def test_the_choice_takes_a_clear_gain_and_leaves_a_lucky_one(helped, chosen):
    better = pages(*[1] * (30 + helped), *[0] * (10 - helped))
    assert choose([pages(*[1] * 30, *[0] * 10), better, better]) == chosen


@pytest.mark.parametrize(("helped", "chosen"), [(1, 0), (5, 1)])
def test_a_few_photos_need_a_larger_gain(helped, chosen):
    assert choose([pages(0, 0, 0, 0, texts=20), pages(*[helped] * 4, texts=20)]) == chosen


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
    loosened = looseness.loosened(other, looseness.offsets_between(label, found), (305, 400))
    assert loosened.tolist() == [[80, 92], [305, 92], [305, 144], [80, 144]]
    assert looseness.offsets_between(label, [[35, 20], [80, 20], [80, 40], [35, 40]]) is None  # a character is cut off


@pytest.mark.parametrize(("texts", "own", "loose"), [(700, 1, 3), (1400, 0, 2), (4000, 0, 1)])
def test_many_texts_get_fewer_crops_each_and_keep_the_loose_ones(texts, own, loose):
    (outlines,), *_ = datasets.loose_outlines([photo("a")] * texts, [np.full((4, 2), 0.1)] * 3, seed=0)
    assert [np.array_equal(each, box(0)) for each in outlines] == [True] * own + [False] * loose


@pytest.mark.parametrize(
    ("height", "size", "limit"),
    [(30, (300, 80), (64, "min")), (8, (400, 320), (640, "min")), (59, (4000, 3000), (2720, "max"))],
)
def test_the_detectors_input_is_sized_by_the_height_of_the_text(height, size, limit):
    photos = [photo("a", height=height, size=size)]
    assert detector_settings.sized_for(photos)[:2] == limit


@pytest.mark.parametrize(("fitting", "chosen"), [(1.1, 1.1), (2.3, 2.3), (100, 1.4)])
def test_the_unclip_ratio_goes_where_the_boxes_fit_the_labels_or_stays_if_none_match(fitting, chosen):
    def boxes_under(pixels, candidates):
        return [[box(0, height=20 * settings.unclip_ratio / fitting)] for settings in candidates]

    detector = SimpleNamespace(own_thresholds={"thresh": 0.2, "unclip_ratio": 1.4}, boxes_under=boxes_under)
    photos = [photo("a")]
    assert detector_settings.tune(detector, photos, photos) == DetectorSettings(thresh=0.2, unclip_ratio=chosen)


def test_each_half_is_read_by_the_models_of_the_other(monkeypatch):
    split = Split([], [], [], halves=[["first photos"], ["second photos"]])
    job = SimpleNamespace(split=split, starting={"rec": "start"}, steps=SimpleNamespace(done={"rec_half_2": {}}))
    monkeypatch.setattr(halves, "_models_of", lambda job, half: {"rec": split.halves[half][0].split()[0]})
    monkeypatch.setattr(halves.reading, "judge", lambda reader, photos: [f"{reader} on {photos[0]}"])
    models = SimpleNamespace(reader=lambda pipeline: pipeline.models["rec"])
    before, after = halves.cross_validate(job, models, Pipeline({"rec": "whole"}))
    assert before == ["start on second photos", "start on first photos"]
    assert after == ["first on second photos", "second on first photos"]
