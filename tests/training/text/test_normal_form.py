import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppocr.training.text.normal_form import character_error_rate, compare, name_of, normalize

SEEDED = settings(derandomize=True, max_examples=200, deadline=None)


@pytest.mark.parametrize(
    "written, plain",
    [
        ("cafe\u0301", "caf\xe9"),
        ("10\xa0km\u202f!\u3000a", "10 km ! a"),
        (" a \t b\r", "a b"),
        ("\ufeffa\u200bb\xadc\u2060d\u200ee\x00f\x7f", "abcdef"),
        ("\u2764\ufe0f\u3164\U000e0041", "\u2764"),
        ("e\u200b\u0301", "\xe9"),
        ("a\u200cb\u200dc", "abc"),
        ("می\u200c\u200cروم\u200c \u200cمن", "می\u200cروم من"),
        ("\ufeb3\ufefc\ufee1", "سلام"),
    ],
)
def test_what_no_image_can_show_is_dropped(written, plain):
    assert normalize(written) == plain
    assert compare(written, plain).is_exact and compare(plain, written).is_exact


@pytest.mark.parametrize(
    "text", ["می\u200cروم", "ه\u200d", "ශ්\u200dරී", "അവന്\u200d", "क्\u200cष", "ᠠ\u180eᠠ\u180b", "\u06dd١", "ſ²ﬁＡﷺ\ue8bf"]
)
def test_what_a_script_needs_or_an_image_shows_stays(text):
    assert normalize(text) == text


@SEEDED
@given(st.text(st.characters(max_codepoint=0xFFFF, blacklist_categories=["Cs"])))
def test_canonically_equal_texts_are_equal(text):
    assert compare(unicodedata.normalize("NFD", text), unicodedata.normalize("NFC", text)).is_exact


@SEEDED
@given(st.text("aeم\u0301\u200b\u200c\u200d \xa0"))
def test_the_normal_form_is_final(text):
    assert normalize(normalize(text)) == normalize(text)


def test_spaces_and_case_count_unless_ignored():
    assert compare("New York", "newyork").errors == 3
    assert compare("New York", "newyork", ignore_case=True).errors == 1
    assert compare("New York", "newyork", ignore_case=True, ignore_spaces=True).is_exact


def test_mixed_lines_that_look_the_same_are_equal_and_reversed_ones_are_not():
    assert compare("سعر 25 USD", "سعر USD 25").is_exact
    assert not compare("سعر 25", "25 رعس").is_exact


def test_the_error_rate_weighs_each_line_by_its_length():
    assert character_error_rate([compare("abcdefgh", "abcdefgh"), compare("ab", "")]) == 0.2


def test_a_character_that_cannot_be_seen_is_named():
    assert list(map(name_of, "é\u200b\u3164\0")) == ["é", "U+200B ZERO WIDTH SPACE", "U+3164 HANGUL FILLER", "U+0000"]
