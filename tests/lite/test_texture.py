"""The photo's own texture and colour, continued into what is painted."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tryon.backbones.lite.texture import continued, evened, joined, quilted
from tryon.imaging import resize, size_of, spread

Y, X = np.indices((180, 120))


def filled(pixels, hole):
    """From a guide that is as smooth in the hole as the painter's colours are."""
    return continued(np.where(hole[..., None], spread(pixels, ~hole), pixels), ~hole, hole)[0]


@pytest.mark.parametrize("period", [12, 48])
def test_level_lines_run_on_behind_the_person(period):
    y, x = np.indices((96, 160))
    pixels, hole = np.dstack([np.float32(120 + 40 * np.sin(2 * np.pi * y / period))] * 3), np.abs(x - 80) < 15
    assert np.abs(filled(pixels, hole) - pixels)[hole].mean() < 4


@given(st.floats(0.1, 0.6), st.integers(20, 40))
def test_a_post_beside_a_sloping_shoulder_is_not_copied_over_the_wall_behind_it(slope, post):
    y, x = np.indices((128, 200))
    pixels = np.dstack([np.where(np.abs(x - post) < 3, 30, 180).astype(np.float32)] * 3)
    hole = (np.abs(x - 110) < 55) & (np.abs(y - 50 - slope * np.abs(x - 110)) < 6)
    assert np.abs(filled(pixels, hole) - 180)[hole].mean() < 3


@given(st.integers(30, 100))
def test_a_quilt_covers_the_hips_from_the_legs_below_them(hem):
    leg = np.abs(X - 60) < 30
    known, wanted = leg & (hem <= Y), leg & (hem > Y) & (np.abs(X - 60) < 22)
    left = wanted.astype(np.float32)
    for (right, down), alpha in (copies := quilted(known, wanted)):
        rows, columns = np.nonzero((alpha := resize(alpha, size_of(known))) > 0.5)
        assert known[rows + round(down), columns + round(right)].all()
        left *= 1 - alpha
    assert left[wanted].mean() < 0.03
    assert copies[0][0][0] == 0  # straight down, so that pleats run on


def test_there_is_no_quilt_without_cloth_to_copy():
    assert not quilted(Y < 0, Y < 50)


def test_a_rip_is_not_repeated_but_a_print_is():
    rip, detail = np.hypot(X - 60, Y - 90) < 8, np.dstack([np.float32(10 * np.sin(X))] * 3)
    even = evened(detail + 90 * rip[..., None], Y >= 0)
    assert np.abs(even[rip]).mean() < 10
    assert np.array_equal(even[:50], detail[:50])


@pytest.mark.parametrize(("hand", "met"), [((150, 110, 90), (150, 110, 90)), ((250, 70, 10), (190, 145, 120))])
def test_a_painted_arm_meets_the_colour_of_its_hand_but_not_of_a_glove(hand, met):
    painted, real = (np.full((*Y.shape, 3), colour, np.float32) for colour in ((190, 145, 120), hand))
    arm = joined(painted, (np.abs(X - 60) < 10) & (Y < 150), real, (np.abs(X - 60) < 10) & (Y > 151))
    assert arm[149, 60] == pytest.approx(met, abs=2)
    assert arm[10, 60] == pytest.approx(painted[0, 0], abs=2)
