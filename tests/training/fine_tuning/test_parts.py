"""The parts of a recogniser's fine-tuning that need no run."""

import itertools
import string
from collections import Counter

import numpy as np
import paddle
import pytest
from PIL import ImageFont

from ppocr.training.data.loading.line_views import view_of
from ppocr.training.fine_tuning import fonts, rendering
from ppocr.training.fine_tuning.feature_cache import CachedLayers, FeatureCache
from ppocr.training.fine_tuning.new_script import new_script_lines
from ppocr.training.fine_tuning.search import Candidate, Outcome, search
from ppocr.training.fine_tuning.shortlist import Shortlist
from ppocr.training.fine_tuning.verdict import change_interval
from ppocr.training.text.dictionary import Dictionary

FIRST = Candidate(1e-3, 1)
ENTRIES = [*string.ascii_letters, *map(chr, range(0x4E00, 0x4F00)), *map(chr, range(0x430, 0x450))]


@pytest.mark.parametrize("installed", [None, ()], ids=["the machine's fonts", "no fonts"])
def test_general_text_is_rendered_the_same_each_time(installed, monkeypatch):
    if installed is not None:
        monkeypatch.setattr(fonts, "installed", lambda: installed)
    first, second = (
        [text.line(number, 48, 320) for number in range(40)] for text in map(rendering.GeneralText, [ENTRIES] * 2)
    )
    assert all(map(np.array_equal, first, second)) and len({line.tobytes() for line in first}) == 40
    assert all(line.shape[0] == 48 and 0 < line.shape[1] <= 320 and line.std() > 1 for line in first)


def test_a_broken_font_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "broken.ttf").write_bytes(b"not a font")
    monkeypatch.setattr(fonts, "installed", lambda: [tmp_path / "broken.ttf"])
    assert fonts.fonts_for("A") == []


@pytest.mark.parametrize("shape", [(1, 1, 3), (48, 7, 3), (9, 900, 3), (300, 40, 3)])
def test_a_view_keeps_the_size_and_repeats(shape):
    image = np.random.RandomState(0).randint(0, 256, shape, np.uint8)
    assert view_of(image, 0) is image and view_of(image, 1).shape == shape
    assert np.array_equal(view_of(image, 2), view_of(image, 2))


class Unconvertible(paddle.nn.Layer):
    def forward(self, x):
        return paddle.sin(x)


@pytest.mark.parametrize("last, is_converted", [(paddle.nn.ReLU, True), (Unconvertible, False)])
def test_frozen_layers_give_paddles_features_whichever_runs_them(last, is_converted):
    backbone = paddle.nn.Sequential(paddle.nn.Conv2D(3, 4, 3, 2, 1), paddle.nn.BatchNorm2D(4), last())
    backbone.eval()
    images = paddle.uniform([2, 3, 16, 88])
    expected = backbone(images).numpy()
    cache = FeatureCache(1)
    with CachedLayers({"backbone": backbone}, cache, (3, 16, 32)).in_use():
        np.testing.assert_allclose(backbone(images).numpy(), expected, atol=1e-5)
    assert bool(cache.runners["backbone"]) == is_converted


def test_the_cache_holds_no_more_than_its_limit():
    cache, computed = FeatureCache(2.5), []

    def compute(image):
        computed.append(int(image[0]))
        return np.zeros(2**20, np.uint8)

    for number in [0, 1, 2, 3] * 2:
        cache.get("backbone", np.array([number]), compute)
    assert computed == [0, 1, 2, 3, 2, 3]


@pytest.mark.parametrize("megabytes, look_ups, computed", [(4, 3, 3), (4, 40, 4), (2, 40, 22), (0, 40, 40)])
def test_the_forecast_counts_the_images_that_the_cache_will_have_to_compute(megabytes, look_ups, computed):
    cache = FeatureCache(megabytes)
    cache.get("backbone", np.array([0]), lambda _: np.zeros(2**20, np.uint8))
    cache.seconds = 1
    assert cache.forecast(look_ups, images=4) == computed


@pytest.mark.parametrize(
    "labels, read, recased",
    [
        ("TOTAL", "Total", {"a": "A", "l": "L", "o": "O", "t": "T"}),
        ("TOTAL", "TOTAL", {}),
        ("Total", "TOTAL", {}),
        ("ก" * 90 + "ID", "dIi", {}),
    ],
)
def test_replay_follows_the_labels_case_only_where_it_is_not_the_images(labels, read, recased):
    dictionary = Dictionary(tuple(string.ascii_letters))
    classes = dictionary.classes
    found = Shortlist.of(dictionary, Counter(labels), list(map(classes.index, read)), trains_ascii=False)
    assert {classes[source]: classes[target] for source, target in found.recased.items()} == recased
    assert {classes[index] for index in found.trained} == {*recased, *recased.values()}


def test_the_outputs_of_general_text_stay_and_every_class_is_in_one_part():
    dictionary = Dictionary(tuple("abж中文"), has_space=True, new=frozenset("ж "))
    shortlist = Shortlist.of(dictionary, Counter("a ж"), [0, 4], trains_ascii=False)
    assert (shortlist.fixed, shortlist.trained, shortlist.others.tolist()) == ([0, 1, 2, 4], [3, 6], [5])
    assert shortlist.places_of(np.array([[1, 6, 3, 0]])).tolist() == [[1, 5, 4, 0]]
    assert Shortlist.of(dictionary, Counter("a ж"), [], trains_ascii=True).trained == [1, 3, 6]


@pytest.mark.parametrize("label, is_rendered", [("ab cd", True), ("سلام", False), ("कि", False)])
def test_lines_are_rendered_for_a_new_script_that_needs_no_shaping(label, is_rendered, monkeypatch):
    monkeypatch.setattr("ppocr.training.fine_tuning.new_script.fonts_for", lambda _: [ImageFont.load_default(32)])
    labels = [label] * 200 + ["Z"]
    counts = Counter("".join(labels))
    dictionary = Dictionary(tuple(counts), new=frozenset(counts))
    lines = new_script_lines(labels, counts, dictionary, (3, 48, 320))
    assert bool(lines) == is_rendered
    assert all(line.image.shape == (3, 48, 320) and dictionary.classes.index("Z") in line.classes for line in lines)


@pytest.mark.parametrize(
    "start, error_rates, kept, winner",
    [
        (0.08, [0.02], [], (4e-4, 1, 3, 0)),
        (0.9, [0.02], [], (1e-3, 1, 3, 0)),
        (0.08, [0.02, 0.024], [0.9], (4e-4, 3, 3, 0)),
        (0.08, [0.09, 0.06, 0.059], [], (1.6e-4, 1, 3, 0)),
        (0.08, [0.07, 0.06, 0.05, 0.049], [], (4e-4, 1, 9, 0)),
        (0.9, [0.4, 0.3, 0.2, 0.15, 0.1], [], (1e-3, 1, 12, 2)),
        (0.9, [0.4, 0.39, 0.38], [], (1e-3, 1, 3, 0)),
        (0.9, [0.4, 0.39, 0.3, 0.32], [0.985] * 3, (1e-3, 3, 6, 2)),
        (0.9, [0.4, 0.39, 0.3, 0.38], [0.985] * 3, (1e-3, 1, 3, 0)),
    ],
)
def test_a_trial_wins_by_a_clear_gain_or_by_forgetting_less(start, error_rates, kept, winner):
    left, shares = iter(error_rates), itertools.chain(kept, itertools.repeat(0.99))
    found = search(FIRST, start, lambda candidate, _: Outcome(candidate, next(left), next(shares)))
    assert found.candidate == Candidate(*winner) and next(left, None) is None


@pytest.mark.parametrize("lines, fixed, broken", [(20, 0.2, 0.05), (150, 0.05, 0.05), (150, 0.01, 0)])
def test_the_interval_holds_the_true_change(lines, fixed, broken):
    generator = np.random.RandomState(0)
    changes = generator.choice([1, -1, 0], (400, lines), p=[fixed, broken, 1 - fixed - broken])
    intervals = [change_interval([0] * lines, each, [1] * lines) for each in changes]
    assert np.mean([low <= fixed - broken <= high for low, high in intervals]) > 0.93
    assert np.mean(list(itertools.starmap(np.subtract, intervals))) > -2.5 / lines**0.5
