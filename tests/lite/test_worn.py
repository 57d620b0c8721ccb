"""Garments on a model, drawn as labels on a stick figure."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tryon.backbones.lite.worn import Wearing, worn_bottom, worn_top
from tryon.perception.body import Body
from tryon.perception.heads import ARMS, LEGS, FineLabel, Joint

TORSO, NECK = 80, np.array([112, 30])
HANGING = (0.45, 0.54), (0.55, 1.05)


def at(mask, x, y):
    return mask[tuple((NECK + TORSO * np.array([x, y])).round().astype(int)[::-1])]


def model(cuff, right=HANGING, is_behind=False, over=(), sold=FineLabel.TOP):
    """In a top and trousers. `right` is that arm's elbow and wrist, and `over` has strokes of other labels."""
    joints = np.zeros((len(Joint), 2))
    joints[[Joint.NOSE, Joint.PELVIS], 1] = -0.3, 1
    joints[ARMS[0]], joints[ARMS[1]] = np.array([(0.315, 0), *HANGING]) * (-1, 1), [(0.315, 0), *right]
    joints[LEGS[1]] = (0.16, 1), (0.2, 1.7), (0.24, 2.3)
    joints[LEGS[0]] = joints[LEGS[1]] * (-1, 1)
    labels = np.zeros((224, 224), np.uint8)

    def stroke(label, points, width):
        line = (NECK + TORSO * np.array(points)).round().astype(np.int32)
        cv2.polylines(labels, [line], False, (int(label),), round(width * TORSO))

    def arm(bones):
        sleeve = [[np.interp(along, [0, 0.56, 1.08], axis) for axis in bones.T] for along in np.linspace(0, cuff, 9)]
        stroke(FineLabel.ARM, bones, 0.13)
        if cuff:
            stroke(FineLabel.TOP, sleeve[:-1], 0.18)

    for leg in LEGS:
        stroke(FineLabel.BOTTOM, joints[leg], 0.28)
    arm(joints[ARMS[1]])
    labels[22:118, 90:135] = FineLabel.TOP
    for bones in joints[ARMS[: 2 - is_behind],]:
        arm(bones)
    for given_stroke in over:
        stroke(*given_stroke)
    body = Body(np.float32(NECK + TORSO * joints), TORSO)
    return Wearing(body, labels == sold, labels, np.full(labels.shape, 0.5))


@given(st.floats(0.3, 1.05))
def test_a_sleeve_ends_where_the_skin_begins(cuff):
    body, *sleeves = worn_top(wearing := model(cuff))
    for arm, sleeve in zip(wearing.arms, sleeves, strict=True):
        assert arm.along[sleeve].max() == pytest.approx(7 / 8 * cuff + 0.09, abs=0.06)
    assert at(body, 0, 0.6)
    assert not at(body, 0.45, 0.54)


@given(st.floats(0.3, 0.8))
def test_a_bare_arm_across_the_body_leaves_no_hole(height):
    body, *_ = worn_top(model(0.3, right=((0.4, 0.54), (-0.1, height))))
    assert body[50:110, 95:130].all()


def test_an_arm_behind_a_vest_is_no_sleeve():
    _, left, right = worn_top(model(0, right=((0.2, 0.54), (0.1, 1.05)), is_behind=True))
    assert not left.any()
    assert not right.any()


def test_a_sleeve_across_the_body_is_left_out_for_the_other():
    body, left, right = worn_top(model(1.05, right=((0.36, 0.54), (-0.15, 0.6))))
    assert at(left, -0.5, 0.8)
    assert not right.any()
    assert at(body, 0, 0.58)


def test_cloth_goes_on_under_hair_but_not_up_to_the_head():
    body, *_ = worn_top(model(0.3, over=[(FineLabel.HAIR, [(0.15, -0.35), (0.17, 0.4)], 0.14)]))
    assert at(body, 0.17, 0.3)
    assert not at(body, 0.15, -0.28)


def test_a_scrap_of_cloth_that_hair_all_but_hides_is_still_a_piece():
    wearing = model(0, over=[(FineLabel.HAIR, [(0, 0), (0, 1)], 1.5), (FineLabel.TOP, [(0.5, 0), (0.5, 0)], 0.04)])
    assert worn_top(wearing)[0].any()


def test_trousers_go_on_behind_a_bag_and_under_a_top_and_no_further():
    trousers = worn_bottom(model(0, over=[(FineLabel.CARRIED, [(0.25, 1.5), (0.6, 1.5)], 0.2)], sold=FineLabel.BOTTOM))
    assert [at(trousers, *place) for place in [(0.22, 1.5), (0, 0.95), (0.5, 1.5), (0, 0.6)]] == [1, 1, 0, 0]
