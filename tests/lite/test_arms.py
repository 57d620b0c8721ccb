"""Arms and their sleeves, on a stick figure that is drawn as labels."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tryon.backbones.lite.enclosing import ARM, covered_span, tube
from tryon.backbones.lite.guides import FLANK, TIP, bare_arms, coarse
from tryon.backbones.lite.posing import posed
from tryon.backbones.lite.scene import TORSO, Scene
from tryon.backbones.lite.undressing import undress
from tryon.imaging import Box
from tryon.perception.body import Body
from tryon.perception.heads import ARMS, LEGS, FineLabel, Joint
from tryon.perception.matting import Region
from tryon.training.lite.painter.examples import hidden_bones

SHAPE, NECK = (480, 320), np.array([160, 90])
SHOULDER, ELBOW, WRIST, HAND = (0.315, 0), (0.45, 0.54), (0.52, 1.05), (0.54, 1.2)


def place(x, y):
    return tuple((NECK + TORSO * np.array([x, y])).round().astype(int)[::-1])


def stroke(points, width):
    line = (NECK + TORSO * np.array(points)).round().astype(np.int32)
    return cv2.polylines(np.zeros(SHAPE, np.uint8), [line], False, (1,), round(width * TORSO)) > 0


TRUNK = stroke([(0, 0.15), (0, 0.8)], 0.6)


def figure(right=(ELBOW, WRIST), hand=HAND, arm=FineLabel.OUTER, width=0.17, turn=0.0, over=()):
    """In a jacket and trousers. The arguments are of the arm on the right, and `over` has more labelled masks."""
    joints = np.zeros((len(Joint), 2))
    joints[[Joint.NOSE, Joint.PELVIS]] = (turn, -0.43), (0, 1)
    joints[ARMS[0]], joints[ARMS[1]] = np.array([SHOULDER, ELBOW, WRIST]) * (-1, 1), [SHOULDER, *right]
    joints[LEGS[1]] = (0.16, 1), (0.18, 1.85), (0.2, 2.65)
    joints[LEGS[0]] = joints[LEGS[1]] * (-1, 1)
    labels = np.zeros(SHAPE, np.uint8)
    for label, mask in [
        *((FineLabel.BOTTOM, stroke(joints[leg], 0.3)) for leg in LEGS),
        (FineLabel.OUTER, TRUNK | stroke(joints[ARMS[0]], 0.17)),
        (arm, stroke(joints[ARMS[1]], width)),
        *((FineLabel.HAND, stroke([at, at], 0.14)) for at in ((-HAND[0], HAND[1]), hand) if at),
        *over,
    ]:
        labels[mask] = label
    pixels, coverage = np.zeros((*SHAPE, 3), np.uint8), np.zeros((len(Region), *SHAPE), np.float32)
    body = Body(np.float32(NECK + TORSO * joints), TORSO)
    return Scene(pixels, Box(0, 0, *SHAPE[::-1]), pixels, labels, coverage, body, np.zeros((2, 2), bool))


def right_wrist(scene):
    return (scene.body.joints[Joint.RIGHT_WRIST] - NECK) / TORSO


def test_a_hand_that_the_old_coat_hid_goes_behind_the_back():
    scene = posed(figure(hand=None), ["upper"])
    assert scene.behind.tolist() == [[False, False], [True, True]]
    assert abs(right_wrist(scene)[0]) < FLANK


@pytest.mark.parametrize(
    ("changes", "category"),
    [
        ({}, "upper"),
        ({"hand": None}, "lower"),
        ({"hand": None, "arm": FineLabel.TOP}, "outer"),
        ({"hand": None, "arm": FineLabel.ARM}, "upper"),
        ({"hand": None, "over": [(FineLabel.CARRIED, stroke([HAND, HAND], 0.35))]}, "upper"),
        ({"hand": None, "right": ((0.7, 0.3), (1.15, 0.4))}, "upper"),
    ],
    ids=["with a hand", "for a bottom", "in a top that stays", "bare", "behind a bag", "out of the picture"],
)
def test_any_other_arm_keeps_its_pose(changes, category):
    scene = posed(before := figure(**changes), [category])
    assert not scene.behind.any()
    assert right_wrist(scene) == pytest.approx(right_wrist(before), abs=0.06)


def test_a_forearm_behind_the_back_leaves_the_groin_private():
    assert undress(posed(figure(hand=None), ["upper"]), "upper").private[place(0.11, 0.99)] == 1


def test_an_arm_reaches_a_hand_that_a_long_sleeve_half_hid():
    assert right_wrist(posed(figure(hand=(0.55, 1.32)), ["upper"]))[1] > 1.19


@pytest.mark.parametrize(
    ("turn", "wrist", "behind"),
    [(0.25, (0.3, 1.05), [True, True]), (0.25, (0, 0.5), [True, False]), (0, (0.3, 1.05), [False, False])],
)
def test_the_far_arm_of_a_turned_body_is_behind_it(turn, wrist, behind):
    scene = posed(figure(((0.25, 0.55), wrist), hand=wrist, turn=turn), ["upper"])
    assert scene.behind.tolist() == [[False, False], behind]


@pytest.mark.parametrize("is_behind", [False, True])
def test_the_painter_is_told_of_an_arm_that_clothes_hide(is_behind):
    scene = figure(((0.25, 0.55), (0.1, 1.0)), arm=FineLabel.ARM, over=[(FineLabel.OUTER, TRUNK & is_behind)])
    clothes = coarse(scene.labels == FineLabel.OUTER)
    behind = np.array([[False, False], hidden_bones(scene.arms[1], 0, clothes)])
    bare = bare_arms(scene.arms, 2 * [(0, TIP)], behind, clothes > 0.5, scene.trunk[0])
    assert behind[1].tolist() == [is_behind] * 2
    assert (bare[tuple(n // 4 for n in place(0.2, 0.7))] < 0) == is_behind


def test_a_raised_forearm_does_not_lengthen_a_short_sleeve():
    scene, sleeve = figure(((0.42, 0.55), (0.25, 0.05))), np.float32(stroke([SHOULDER, (0.35, 0.18)], 0.22))
    assert covered_span(scene.arms[1], sleeve, np.float32(TRUNK))[1] == pytest.approx(0.3, abs=0.05)


@given(st.floats(0.15, 0.27), st.floats(0.35, 0.9))
def test_a_narrow_sleeve_encloses_a_bare_arm_of_any_width_up_to_its_cuff(width, cuff):
    scene = figure(arm=FineLabel.ARM, width=width)
    cloth = coarse(tube(scene, scene.arms, 1, (0, cuff), np.float32(TRUNK), ARM))
    along, arm = scene.arms[1].along, coarse((scene.labels == FineLabel.ARM) & ~TRUNK) > 0.99
    assert cloth[arm & (along > 0.1) & (along < cuff - 0.1)].mean() > 0.97
    assert not cloth[along > cuff].any()


def test_a_sleeve_is_not_filled_out_to_a_bulky_coats():
    scene = figure(width=0.36)
    cloth = tube(scene, scene.arms, 1, (0, 1.08), np.float32(TRUNK), ARM)
    assert cloth[place(*ELBOW)] == 1
    assert cloth[place(ELBOW[0] + 0.11, ELBOW[1])] == 0


def test_a_sleeve_off_the_shoulder_leaves_it_bare():
    scene = figure(arm=FineLabel.ARM)
    sleeve, body = (np.float32(x) for x in (stroke([(0.39, 0.3), ELBOW], 0.15), stroke([(0, 0.55), (0, 0.8)], 0.5)))
    cloth = tube(scene, scene.arms, 1, covered_span(scene.arms[1], sleeve, body), body, ARM)
    assert [cloth[place(*at)] for at in (SHOULDER, (0.41, 0.4))] == [0, 1]


@pytest.mark.parametrize("has_bag", [False, True])
def test_a_strap_stays_only_with_its_bag(has_bag):
    carried = stroke([(0.2, 0), (-0.1, 0.7)], 0.04) | stroke([(-0.1, 0.8)] * 2, 0.3) & has_bag
    assert undress(figure(over=[(FineLabel.CARRIED, carried)]), "upper").front[place(0.05, 0.35)] == has_bag


@pytest.mark.parametrize(("legs", "is_clothed"), [(FineLabel.BOTTOM, True), (FineLabel.LEG, False)])
def test_a_long_coat_hid_clothes_as_far_down_as_the_legs_below_it_have_any(legs, is_clothed):
    coat, below = stroke([(0, 0.5), (0, 1.6)], 0.7), stroke([(0.18, 2), (0.2, 2.7)], 0.3)
    hips = undress(figure(over=[(legs, below | below[:, ::-1]), (FineLabel.OUTER, coat)]), "upper").hips
    assert [hips[place(0.1, along)] for along in (0.6, 1.2, 1.7)] == [False, True, is_clothed]
