import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tryon.imaging import Box, signed_distance, spread

boxes = st.builds(Box, st.integers(-9, 15), st.integers(-9, 10), st.integers(10, 40), st.integers(10, 40))


@given(boxes)
def test_a_cut_holds_the_pictures_pixels_and_repeats_its_edges(box):
    picture = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    rows, columns = (box.top + np.arange(box.height)).clip(0, 19), (box.left + np.arange(box.width)).clip(0, 29)
    assert np.array_equal(box.cut(picture, box.size), picture[rows][:, columns])


@given(st.integers(0, 1000), st.integers(2, 40), st.integers(2, 40))
def test_spreading_keeps_the_known_and_uses_nothing_else(seed, rows, columns):
    rng = np.random.default_rng(seed)
    known = rng.random((rows, columns)) < 0.1
    known[0, 0] = True
    picture = np.where(known[..., None], rng.uniform(100, 120, (rows, columns, 3)), 0)
    filled = spread(picture, known)
    assert np.allclose(filled[known], picture[known], atol=1e-3)
    assert 99.9 < filled.min() <= filled.max() < 120.1


@given(st.integers(0, 1000))
def test_a_signed_distance_gives_its_mask_back(seed):
    mask = np.random.default_rng(seed).random((12, 9)) < seed / 1000
    assert np.array_equal(signed_distance(mask) > 0, mask)
