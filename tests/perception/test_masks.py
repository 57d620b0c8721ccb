"""The masks that training photos of garments are given."""

from types import SimpleNamespace

import numpy as np
import pytest

from tryon.training.perception.masks import on_flat_backdrop, outlined

BACKDROP = 245


def sam_that_finds(mask, iou=1.0):
    return SimpleNamespace(snapped=lambda photo, masks: [(np.where(mask, 9.0, -9.0), iou)])


@pytest.fixture
def shirt():
    return np.pad(np.ones((320, 220), bool), 40)


@pytest.mark.parametrize("level", [BACKDROP, 255])
def test_a_pale_logo_is_no_hole_but_the_gap_by_a_sleeve_is(shirt, level):
    photo = np.where(shirt[..., None], 30, np.full(3, BACKDROP)).astype(np.uint8)
    photo[120:160, 110:190], photo[200:300, 60:80] = level, BACKDROP
    mask = on_flat_backdrop(photo, sam_that_finds(shirt))
    assert mask[120:160, 110:190].all()
    assert not mask[203:297, 63:77].any()


def test_white_dots_and_stripes_by_the_outline_are_no_holes(shirt):
    photo = np.where(shirt[..., None], 30, np.full(3, BACKDROP)).astype(np.uint8)
    photo[50:62, 44:56], photo[200:208, 43:257] = BACKDROP, BACKDROP
    assert on_flat_backdrop(photo, sam_that_finds(shirt))[43:357, 43:257].all()


@pytest.mark.parametrize("is_sam_right", [True, False])
def test_white_stripes_that_reach_the_outline_give_a_whole_mask_or_none(shirt, is_sam_right):
    dark = shirt & (np.arange(400)[:, None] % 24 >= 8)
    mask = on_flat_backdrop(
        np.where(dark[..., None], 30, np.full(3, BACKDROP)).astype(np.uint8),
        sam_that_finds(shirt if is_sam_right else dark),
    )
    assert mask[43:357, 43:257].all() if is_sam_right else mask is None


def test_white_cloth_is_whole_though_a_part_is_the_backdrops_colour(shirt):
    photo = np.where(shirt[..., None], BACKDROP - 6, np.full(3, BACKDROP)).astype(np.uint8)
    photo[40:100, 100:200] = BACKDROP
    assert (on_flat_backdrop(photo, sam_that_finds(shirt)) == shirt).mean() > 0.99


@pytest.mark.parametrize("iou", [0.5, 0.9])
def test_an_outline_keeps_sam_off_the_bedspread(shirt, iou):
    polygon, too_much = [133, 100, 867, 100, 867, 900, 133, 900], shirt | (np.arange(300) > 150)
    mask = outlined(np.zeros((400, 300, 3), np.uint8), polygon, sam_that_finds(too_much, iou))
    assert mask[shirt].all()
    assert not mask[:, 270:].any()
