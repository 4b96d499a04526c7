from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppocr.training.data.loading import stacking

arrays = st.builds(
    lambda seed, dtype, order: np.random.default_rng(seed).integers(0, 9, (2, 3)).astype(dtype, order=order),
    st.integers(0, 99),
    st.sampled_from(["float32", "float32", "float64", "uint8"]),
    st.sampled_from("CF"),
)


def stacked(samples, room, large_bytes=0):
    stacker = stacking.Stacker(room)
    with mock.patch.object(stacking, "LARGE_BYTES", large_bytes):
        for sample in samples:
            stacker.add(sample)
    return stacker.batch()


@given(
    st.lists(st.tuples(arrays, st.integers(0, 9), st.text("a线"), arrays), min_size=1, max_size=4),
    st.integers(0, 2),
    st.sampled_from([0, 20, 1000]),
)
def test_a_batch_holds_its_samples_whatever_their_types_and_however_many_failed(samples, failed, large_bytes):
    first, numbers, texts, last = stacked(samples, len(samples) + failed, large_bytes)
    assert (numbers.tolist(), texts) == ([sample[1] for sample in samples], [sample[2] for sample in samples])
    for field, index in ((first, 0), (last, 3)):
        expected = np.stack([sample[index] for sample in samples])
        assert (field.dtype, field.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize("odd_one", [[np.ones((1, 3))], [np.ones((2, 3)), 1], []])
def test_a_sample_of_another_shape_is_never_broadcast_or_cut(odd_one):
    with pytest.raises(ValueError):
        stacked([[np.ones((2, 3))], odd_one], 2)


def test_no_samples_give_no_fields():
    assert stacked([], 2) == []
