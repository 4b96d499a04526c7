import random
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppocr.training.errors import Refusal
from ppocr.training.text.bidi_order import to_display, to_logical
from ppocr.training.text.dictionary import Dictionary
from ppocr.training.text.direction import look_typed, require_bidi, restorer_for

LINES = {
    "arabic": ["ذهب الولد إلى المدرسة", "قرأت الكتاب في المكتبة", "كان الطريق طويلا", "السيارة الجديدة سريعة"],
    "persian": ["این کتاب است", "کاملا آرام در خانه", "برای آنها از تهران"],
    "urdu": ["یہ میں نے لکھا ہے", "لڑکے گھر میں ہیں"],
    "hebrew": ["שלום עולם", "ספר של ילדים"],
    "shaped": ["\ufeb3\ufefc\ufee1 \ufe91\ufef4\ufe96 \ufedb\ufe98\ufe90"],
}


@pytest.mark.parametrize(
    "typed, displayed",
    [
        ("אבג 123", "123 גבא"),
        ("אב (גד)", "(דג) בא"),
        ("אב ABC-12", "ABC-12 בא"),
        ("ab אבג cd.", "ab גבא cd."),
        ("اب ١٢٣", "١٢٣ با"),
        ("اب 2020-01-02", "02-01-2020 با"),
        ("اب 50%", "%50 با"),
        ("می\u200cروم", "مور\u200cیم"),
        ("אב\u0378ג", "ג\u0378בא"),
        ("كَتَبَ 1-2", "2-1 بَتَكَ"),
        ("Hello (world).", "Hello (world)."),
    ],
)
def test_a_line_goes_to_display_order_and_back(typed, displayed):
    assert to_display(typed) == displayed
    assert to_logical(displayed) == typed


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(["سلام", "من،", "(باب)", "12", "١٩٨٤", "3.5", "1-2", "7%", "«قال»", ":"]), max_size=6))
def test_any_line_of_words_and_numbers_comes_back_as_it_was_typed(words):
    typed = " ".join(["كتاب", *words])
    assert to_logical(to_display(typed)) == typed


@pytest.mark.parametrize("lines", LINES.values(), ids=LINES)
def test_reversed_labels_are_told_from_typed_ones(lines):
    assert not restorer_for(lines, "train.txt")
    displayed = list(map(to_display, lines))
    assert look_typed(lines) and not look_typed(displayed)
    assert list(map(restorer_for(displayed, "train.txt"), displayed)) == lines
    assert restorer_for(lines, "train.txt", "display") and not restorer_for(displayed, "train.txt", "logical")


def test_vowel_signs_that_reversal_put_before_their_letters_go_back():
    typed = ["ذهبَ الولدُ إلى المدرسةِ", "الكِتاب"]
    restore = restorer_for([line[::-1] for line in typed], "train.txt")
    assert [restore(line[::-1]) for line in typed] == typed


@pytest.mark.parametrize("displayed", ["גבא ab", "ab גבא", "ab גבא cd", "12 גבא"])
def test_a_reversed_label_is_learnt_as_it_was_saved(displayed):
    restore = restorer_for([displayed], "train.txt", "display")
    assert Dictionary(reading_order="logical").target(restore(displayed)) == displayed


def test_codes_are_taken_as_typed():
    draw = random.Random(0)
    codes = [" ".join("".join(draw.choices("אבגדהםןךץף", k=4)) for _ in range(3)) for _ in range(300)]
    assert not restorer_for(codes, "train.txt")


def test_a_file_with_both_orders_is_refused():
    with pytest.raises(Refusal, match="train.txt has .* -o Global.label_order=logical"):
        restorer_for([*LINES["arabic"], *map(to_display, LINES["arabic"])] * 2, "train.txt")


def test_a_direction_mark_steers_the_order_and_is_not_learnt():
    dictionary = Dictionary(tuple("abאב"), has_space=True, reading_order="logical")
    assert dictionary.target("ab אב") == "ab בא"
    assert dictionary.target("\u200fab אב") == "בא ab"


def test_only_right_to_left_text_needs_the_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "bidi.algorithm", None)
    assert to_display("abc") == to_logical("abc") == "abc"
    with pytest.raises(Refusal, match="pip install python-bidi"):
        require_bidi()
