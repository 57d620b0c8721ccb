"""The matting network, and the mattes that it learns from."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tryon.backbones.lite.front import despilled
from tryon.imaging import blur, foreground, mix, resize, shrink
from tryon.perception.heads import Label
from tryon.perception.matting import REGIONS, Region, labels_of
from tryon.training.matting.data import Keyed, replaced
from tryon.training.matting.keying import keyed

Y, X = np.indices((128, 128))
BROWN, SKIN = np.float32([70, 45, 30]), np.float32([150, 100, 75])
CLOTHS = [(240, 240, 240), (40, 90, 200), (240, 200, 40)]


def comb(period):
    """Solid above, with teeth of half the `period` below; and the same with its gaps closed, as the head sees it."""
    return (Y < 56) | ((Y < 68) & (X % period < period / 2)), blur(Y < 63, 4)


def over_a_top(label, share):
    return mix(np.eye(len(Label))[Label.UPPER], np.eye(len(Label))[label], share).astype(np.float32)


@pytest.mark.parametrize("cloth", CLOTHS)
@pytest.mark.parametrize(("label", "colour", "period"), [(Label.HAIR, BROWN, 6), (Label.HAND, SKIN, 16)])
def test_the_cloth_between_locks_or_fingers_is_found(model, cloth, label, colour, period):
    mask, coarse = comb(period)
    pixels = mix(np.float32(cloth), colour, blur(mask, 0.5)).astype(np.uint8)
    coverage = model.perception.matting.coverage(pixels, resize(over_a_top(label, coarse), (48, 48)))
    teeth = np.s_[58:66, 16:-16]
    assert ((coverage[Region.UPPER] < 0.5) == mask)[teeth].mean() > 0.9
    assert ((coarse > 0.5) == mask)[teeth].mean() == pytest.approx(0.5)


@given(st.integers(8, 70), st.integers(8, 70), st.floats(0, 1))
def test_the_shares_of_a_pixel_add_up_at_any_size(model, width, height, share):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    probs = np.zeros((9, 7, len(Label)), np.float32)
    probs[..., Label.BACKGROUND], probs[..., Label.DRESS] = 1 - share, share
    coverage = model.perception.matting.coverage(pixels, probs)
    assert coverage.shape == (len(Region), height, width)
    assert coverage.sum(0) == pytest.approx(1, abs=1e-4)


def test_a_region_takes_the_likeliest_of_its_own_labels():
    probs = np.zeros((1, 3, len(Label)), np.float32)
    probs[..., [Label.BACKGROUND, Label.DRESS, Label.HAND]] = 0.8, 0.1, 0.1
    regions = np.array([[Region.UPPER, Region.SKIN, Region.HAIR]])
    assert labels_of(regions, probs).tolist() == [[Label.DRESS, Label.HAND, Label.HAIR]]


@pytest.mark.parametrize("cloth", CLOTHS)
def test_keying_finds_how_thin_hair_is(cloth):
    alpha = ((68 - Y) / 12).clip(0, 1)
    pixels = mix(np.float32(cloth), BROWN, alpha).round().astype(np.uint8)
    coverage, weight = keyed(pixels, over_a_top(Label.HAIR, blur(Y < 62, 1)) @ REGIONS)
    assert np.abs(coverage[..., Region.HAIR] - alpha).max() < 0.15
    assert (weight == 1).all()


def test_an_edge_between_like_colours_counts_for_little():
    _, weight = keyed(np.full((128, 128, 3), 40, np.uint8), over_a_top(Label.HAIR, blur(Y < 62, 1)) @ REGIONS)
    assert weight[62].max() < 0.2 < weight[10].min()


@pytest.mark.parametrize("cloth", CLOTHS)
def test_thin_hair_over_new_cloth_holds_nothing_of_the_old(cloth):
    alpha, new = ((68 - Y) / np.float32(12)).clip(0, 1).astype(np.float32), np.float32([20, 160, 60])
    pixels = mix(np.float32(cloth), BROWN, alpha).round().astype(np.uint8)
    assert np.abs(foreground(pixels, alpha, 4) - BROWN)[alpha > 0].max() < 30
    picture = Keyed(pixels, over_a_top(Label.HAIR, alpha) @ REGIONS, np.ones_like(alpha))
    made = replaced(picture, Region.UPPER, new, relief=0)
    assert np.abs(made.pixels - mix(new, BROWN, alpha)).max() < 15
    assert made.coverage.sum(-1) == pytest.approx(1, abs=1e-3)
    assert (made.pixels == pixels)[shrink(alpha == 1, 3)].all()


@pytest.mark.parametrize("light", [0.7, 1, 1.4])
def test_hair_loses_the_old_clothes_tint_and_keeps_its_light(light):
    hair, cloth = BROWN.reshape(1, 1, 3), np.float32([[[40, 90, 200]]])
    tinted = light * (0.75 * hair + 0.25 * cloth)
    mended = despilled(tinted, hair, cloth)
    assert mended.mean() == pytest.approx(tinted.mean(), abs=0.1)
    assert tinted[0, 0, 2] > tinted[0, 0, 0]
    assert mended / mended.mean() == pytest.approx(hair / hair.mean(), abs=0.12)
    assert despilled(hair, hair, cloth) == pytest.approx(hair, abs=0.01)


@pytest.mark.parametrize("level", [30, 240])
def test_beside_grey_cloth_a_highlight_stays_as_pale_as_it_is(level):
    highlight = np.float32([[[100, 90, 85]]])
    mended = despilled(highlight, BROWN.reshape(1, 1, 3), np.full((1, 1, 3), level, np.float32))
    assert mended == pytest.approx(highlight, abs=0.01)
