"""The plain drape, on drawn garments and stick figures."""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tryon.backbones.lite.drape import Garment, drape
from tryon.backbones.lite.fitting import letting_out
from tryon.backbones.lite.layout import warped_pieces
from tryon.backbones.lite.prompts import flow_instructions
from tryon.imaging import Box, pixel_centres
from tryon.instruction import build_instruction
from tryon.perception import Cutout
from tryon.perception.body import ARM_BONES, Body, on_limb
from tryon.perception.heads import Joint, Kind, Part

Y, X = np.indices((224, 224)) + 0.5
OUT = np.abs(X - 112)
TORSO = 50
POINTS = pixel_centres((180, 200))
CATEGORIES = {Kind.TOP: "upper", Kind.DRESS: "dress", Kind.SKIRT: "lower", Kind.LEGGED: "lower"}


def figure(**moved):
    """Standing, with the neck at (80, 35). Joints are given in torso lengths from there."""
    left = {"shoulder": (0.315, 0), "elbow": (0.45, 0.54), "wrist": (0.55, 1.05)}
    left |= {"hip": (0.16, 1), "knee": (0.2, 1.85), "ankle": (0.24, 2.65)}
    places = {"nose": (0, -0.43), "neck": (0, 0), "pelvis": (0, 1)}
    places |= {
        f"{side}_{name}": (sign * x, y) for side, sign in (("left", -1), ("right", 1)) for name, (x, y) in left.items()
    }
    return Body(
        np.float32([(places | moved)[joint.name.lower()] for joint in Joint]) * TORSO + np.float32([80, 35]), TORSO
    )


def garment(kind, body, limbs=False, inside=False):
    """At a known scale, since it has no features."""
    parts = np.select(
        [inside & body, limbs & (X < 112), limbs & (X > 112)], [Part.INSIDE, Part.LEFT_LIMB, Part.RIGHT_LIMB]
    )
    probs, pixels = np.eye(len(Part), dtype=np.float32)[parts], np.zeros((224, 224, 3), np.uint8)
    cutout = Cutout(
        Box(0, 0, 224, 224), np.float32(body | limbs), pixels, torch.zeros(0), probs, kind, CATEGORIES[kind], None
    )
    with patch("tryon.backbones.lite.pattern.torso_in", return_value=72 if kind == Kind.DRESS else 105):
        return Garment.of(cutout, CATEGORIES[kind])


def shirt(length=125, shown=True):
    sleeves = (OUT >= 40) & (np.abs(OUT - 48 - 0.25 * (Y - 20)) < 11) & (Y > 22) & (Y < 150) & shown
    return garment(Kind.TOP, (OUT < 40) & (Y > 15) & (15 + length > Y), sleeves, np.hypot(OUT, Y - 15) < 20)


def dress(length=150, flare=0):
    body = (27 + flare * (Y - 75).clip(0) / (length - 65) > OUT) & (Y > 10) & (10 + length > Y)
    return garment(Kind.DRESS, body, inside=np.hypot(OUT, Y - 10) < 14)


def worn(garment, body=None, hem=None):
    """A mask for each piece."""
    return (
        warped_pieces(garment.alphas, torch.from_numpy(drape(garment, body or figure(), POINTS, hem))[None])[0].numpy()
        > 0.5
    )


def length_of(mask):
    return np.ptp(np.flatnonzero(mask.any(1)))


def at(masks, place):
    return masks[..., round(place[1]), round(place[0])]


@pytest.mark.parametrize(("make", "short", "long"), [(shirt, 110, 140), (dress, 130, 170)])
def test_a_longer_garment_is_worn_longer(make, short, long):
    slope = np.log(length_of(worn(make(long))[0]) / length_of(worn(make(short))[0])) / np.log(long / short)
    assert 0.75 < slope < 1.2


def test_a_flared_dress_stays_flared():
    widths = worn(dress(flare=45))[0].sum(1)
    assert widths.max() > 2 * widths[35 + round(0.7 * TORSO)]
    assert widths.max() > 1.9 * worn(dress())[0].sum(1).max()


def test_the_inside_is_not_worn():
    body = worn(shirt())[0]
    assert not at(body, (80, 32))
    assert at(body, (80, 50))


@pytest.mark.parametrize("is_back", [False, True])
def test_a_front_strap_is_worn_and_a_back_one_is_not(is_back):
    straps = (np.abs(OUT - 32) < 3) & (Y > 15) & (Y < 61)
    vest = garment(Kind.TOP, ((OUT < 45) & (Y > 60) & (Y < 190)) | straps, inside=(Y < 55) & is_back)
    assert (worn(vest)[0][33].sum() >= 2) != is_back


@given(st.floats(0.1, 1.5), st.floats(-2, 2))
def test_a_sleeve_follows_its_arm(raised, bent):
    elbow = np.array([0.315, 0]) + 0.56 * np.array([np.sin(raised), np.cos(raised)])
    wrist = elbow + 0.52 * np.array([np.sin(raised + bent), np.cos(raised + bent)])
    body = figure(right_elbow=elbow, right_wrist=wrist)
    sleeve, (shoulder, elbow, wrist) = worn(shirt(), body)[2], body.joints[Joint.RIGHT_SHOULDER : Joint.RIGHT_WRIST + 1]
    assert all(at(sleeve, place) for place in (0.3 * shoulder + 0.7 * elbow, elbow, 0.3 * elbow + 0.7 * wrist))
    assert not at(sleeve, wrist + 0.45 * (wrist - elbow))


@given(st.floats(1.3, 2.6))
def test_no_sleeve_is_left_hanging_under_a_raised_arm(raised):
    bone = 0.56 * np.array([np.sin(raised), np.cos(raised)])
    body = figure(right_elbow=bone + np.array([0.315, 0]), right_wrist=2 * bone + np.array([0.315, 0]))
    assert body.on_arms(POINTS)[1].gap[worn(shirt(), body)[2]].max() < 0.25


def test_a_sleeve_that_the_photo_hides_is_still_worn():
    assert at(worn(shirt(shown=X > 112)), figure().joints[Joint.LEFT_ELBOW]).tolist() == [False, True, False]


def test_trouser_legs_follow_a_stride():
    legs = (Y >= 60) & (Y < 215) & (np.abs(OUT - 17) < 14)
    body = figure(left_knee=(-0.5, 1.8), left_ankle=(-0.9, 2.5))
    masks = worn(garment(Kind.LEGGED, (OUT < 31) & (Y > 10) & (Y < 60), legs), body)
    assert at(masks, body.joints[Joint.LEFT_KNEE]).tolist() == [False, True, False]
    assert at(masks, body.joints[Joint.RIGHT_KNEE]).tolist() == [False, False, True]
    assert not at(masks, (70, 150)).any()


def test_a_told_hem_is_where_the_skirt_ends():
    rows = np.flatnonzero(worn(dress(), hem=2.3)[0].any(1))
    assert rows[-1] == pytest.approx(35 + 2.3 * TORSO, abs=4)


@given(st.floats(-3.1, 3.1))
def test_only_what_is_near_a_limb_lies_on_its_middle(bent):
    joints = np.array([[0, 0], [0, 0.56], [0.52 * np.sin(bent), 0.56 + 0.52 * np.cos(bent)]])
    across, along, gap = on_limb(joints, ARM_BONES, pixel_centres((80, 80), 0.03) - np.float32([1.2, 0.6]))
    beside = (along > 0.1) & (along < 0.9) & (gap > 0.1) & (gap < 0.3)
    assert np.abs(across[beside]).min() > 0.05


@given(st.integers(0, 4), st.integers(0, 4))
def test_a_narrow_top_is_let_out_over_the_hips_and_not_at_the_chest(left, right):
    cloth, hips = np.zeros((2, 80, 60), bool)
    cloth[10:55, 20:40], hips[40:, 20 - left : 40 + right] = True, True
    flow = letting_out(cloth, hips)
    worn = np.take_along_axis(cloth, (np.arange(60) + flow[..., 0]).round().astype(int).clip(0, 59), 1)
    assert (worn[42:55] == hips[42:55]).all()
    assert (worn[:20] == cloth[:20]).all()


def test_cloth_that_is_one_cell_wide_is_let_out_by_a_finite_flow():
    cloth, hips = np.zeros((2, 80, 60), bool)
    cloth[10:55, 30], hips[40:, 20:40] = True, True
    assert np.isfinite(letting_out(cloth, hips)).all()


@pytest.mark.parametrize(
    ("widths", "aside", "is_one"),
    [([40, 24, 8], 0, True), ([40, 40, 40], 0, False), ([40, 6, 6], 0, False), ([40, 24, 8], 30, False)],
    ids=["bodysuit", "shirt", "knot", "slanted hem"],
)
def test_only_a_bodysuit_is_tucked_in_unasked(widths, aside, is_one):
    middle, half = 112 + np.interp(Y, [160, 210], [0, aside]), np.interp(Y, [160, 180, 210], widths)
    top = garment(Kind.TOP, (np.abs(X - middle) < half) & (Y > 10) & (Y < 210))
    request = SimpleNamespace(category="upper", prompt="", instruction=build_instruction("upper"))
    assert ("tucked in" in flow_instructions([request], [top])[0]) == is_one


@given(st.integers(0, 40), st.floats(0, 0.6))
def test_the_shoulders_are_covered_under_a_roll_neck_and_however_they_slope(neck, slope):
    edge = 50 + slope * (OUT - 14).clip(0)
    body = (OUT < 40) & (np.where(OUT < 14, 50 - neck, edge) < Y) & (Y < 190)
    masks = worn(garment(Kind.TOP, body, (OUT >= 40) & (OUT < 62) & (edge < Y) & (Y < 200))).any(0)
    across, along = figure().on_trunk(POINTS)
    assert along[masks & (np.abs(np.abs(across) - 0.26) < 0.02)].min() < -0.06
    assert along[masks].min() > -0.45


@pytest.mark.parametrize(("half", "shown"), [(34, 0.33), (42, 0.33), (48, 0.33), (62, 0.42)])
def test_a_top_that_lies_flat_is_not_worn_as_wide_as_it_lies(half, shown):
    masks = worn(garment(Kind.TOP, (half > OUT) & (Y > 15) & (Y < 150)))
    assert masks[0, 35 + TORSO // 2].sum() / 2 / TORSO == pytest.approx(shown, abs=0.02)
