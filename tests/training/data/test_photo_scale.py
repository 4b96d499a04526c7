import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppocr.data.resize import DetResizeForTest
from ppocr.training.data.photo_scale import photo_scale

RESIZES = [
    {},
    {"limit_side_len": 64},
    {"limit_side_len": 960, "limit_type": "max"},
    {"limit_side_len": 960, "limit_type": "resize_long"},
    {"limit_side_len": 1600, "limit_type": "min", "max_side_limit": 2000},
    {"image_shape": [736, 1280]},
    {"resize_long": 1024},
]


@given(st.sampled_from(RESIZES), st.integers(64, 12000), st.integers(64, 12000))
def test_it_is_the_scale_at_which_the_photo_is_read(resize, width, height):
    read_height, _ = DetResizeForTest(**resize)._target(height, width)
    rounding = 128 if "resize_long" in resize else 33
    assert photo_scale(resize, width, height) * height == pytest.approx(read_height, abs=rounding)
