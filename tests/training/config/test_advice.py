import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppocr.training.config.advice import as_overrides
from ppocr.training.config.reader import ArgsParser

texts = st.text("a1 ,'\"$`\\;#[é", min_size=1, max_size=6)


@pytest.mark.skipif(sys.platform == "win32", reason="splits as a POSIX shell does")
@given(st.lists(st.integers() | st.booleans() | texts, max_size=3), texts)
def test_a_pasted_override_gives_its_value_back(items, folder):
    settings = {"Global.label_list": items, "Train.dataset.data_dir": f"./{folder}/"}
    advice = as_overrides(settings)
    assert ArgsParser().parse_args(["-c", "", *shlex.split(advice)]).opt == settings
