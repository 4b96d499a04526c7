"""The parts of a recogniser's fine-tuning that need no run."""

import itertools
import string
from collections import Counter

import numpy as np
import pytest

from ppocr.training.data.loading.line_views import view_of
from ppocr.training.fine_tuning import fonts, rendering
from ppocr.training.fine_tuning.feature_cache import FeatureCache
from ppocr.training.fine_tuning.replay_loss import Shortlist
from ppocr.training.fine_tuning.search import Candidate, Outcome, search
from ppocr.training.fine_tuning.teacher import Lesson
from ppocr.training.fine_tuning.verdict import change_interval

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


def test_the_cache_holds_no_more_than_its_limit():
    cache, computed = FeatureCache(2.5), []

    def compute(image):
        computed.append(int(image[0]))
        return np.zeros(2**20, np.uint8)

    for number in [0, 1, 2, 3] * 2:
        cache.get("backbone", np.array([number]), compute)
    assert computed == [0, 1, 2, 3, 2, 3]


@pytest.mark.parametrize(
    "labels, read, recased",
    [("TOTAL", "Total", {"a": "A", "l": "L", "o": "O", "t": "T"}), ("TOTAL", "TOTAL", {}), ("Total", "TOTAL", {})],
)
def test_replay_follows_the_labels_case_only_where_it_is_not_the_images(labels, read, recased):
    classes = ["", *string.ascii_letters]
    seen = [Lesson(None, None, np.array([classes.index(character) for character in read]))]
    found = Shortlist.of(classes, Counter(labels), seen).recased
    assert {classes[source]: classes[target] for source, target in found.items()} == recased


@pytest.mark.parametrize(
    "outcomes, winner",
    [
        ([(0.02, 0.99)], FIRST),
        ([(0.02, 0.9), (0.03, 0.99)], Candidate(1e-3, 4)),
        ([(0.08, 0.99), (0.05, 0.99)], Candidate(pytest.approx(3e-4), 1)),
        ([(0.08, 0.99), (0.079, 0.99)], FIRST),
    ],
)
def test_a_trial_wins_by_a_clear_gain_or_by_forgetting_less(outcomes, winner):
    left = iter(outcomes)
    assert search(FIRST, 0.08, lambda candidate: Outcome(candidate, *next(left))).candidate == winner
    assert next(left, None) is None


@pytest.mark.parametrize("lines, fixed, broken", [(20, 0.2, 0.05), (150, 0.05, 0.05), (150, 0.01, 0)])
def test_the_interval_holds_the_true_change(lines, fixed, broken):
    generator = np.random.RandomState(0)
    changes = generator.choice([1, -1, 0], (400, lines), p=[fixed, broken, 1 - fixed - broken])
    intervals = [change_interval([0] * lines, each, [1] * lines) for each in changes]
    assert np.mean([low <= fixed - broken <= high for low, high in intervals]) > 0.93
    assert np.mean(list(itertools.starmap(np.subtract, intervals))) > -2.5 / lines**0.5
