from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ppocr.training.check_data.charts import histogram
from ppocr.training.reporting import html
from tests.training.check_data.running import Page

PIECES = st.sampled_from(["<script>", "</td>", "<!--", "&amp;", '"', "'", "\u202e", "\0", "\udcff", "שלום", " "])
TEXTS = st.lists(PIECES | st.characters(), max_size=12).map("".join)


@given(TEXTS)
def test_text_stays_text(text):
    expected = html.UNSEEN.sub(lambda found: f"U+{ord(found[0]):04X}", text)
    for shown in (html.label(text), html.prose(text)):
        page = Page(html.render(html.table(["Label"], [[shown]])))
        assert page.text == "Label" + expected
        assert {tag for tag, _ in page.elements} <= {"table", "tr", "th", "td", "bdi"}


@given(st.text(st.sampled_from("a<>&\"' =")))
def test_an_attribute_cannot_be_left(text):
    assert Page(html.tag("span", title=text).source).elements == [("span", {"title": text})]


def test_a_thumbnail_shrinks_with_its_boxes():
    corners = np.array([[200, 100], [800, 100], [800, 400], [200, 400]])
    (picture,) = Page(
        html.thumbnail(np.zeros((500, 1000, 3), np.uint8), [(corners, html.RED)], width=100).source
    ).pictures
    assert picture.shape == (50, 100, 3)
    assert picture[10, 50, 2] > 120 > picture[25, 50].max()


@given(st.dictionaries(st.integers(0, 5000), st.integers(1, 1000), min_size=1), st.integers(0, 5000))
def test_a_histogram_is_short_and_counts_everything_on_its_side_of_the_limit(counts, limit):
    bars = histogram(Counter(counts), 12, limit)
    assert len(bars) <= 14
    assert sum(bar.count for bar in bars) == sum(counts.values())
    assert sum(bar.count for bar in bars if bar.is_flagged) == sum(n for value, n in counts.items() if value > limit)
