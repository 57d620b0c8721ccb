"""What training views add to a person, and what they say of the way that the person faces."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tryon.datasets import poses
from tryon.datasets.person_labels import BACKGROUND, FACING, faces_away
from tryon.datasets.sources import notes
from tryon.datasets.targets import one_of
from tryon.imaging import grow
from tryon.perception.heads import FineLabel
from tryon.training.perception.people import Figure
from tryon.training.perception.views import Props, leaning, trimmed, with_bag

TOP, HAND, CARRIED = (one_of(label) for label in (FineLabel.TOP, FineLabel.HAND, FineLabel.CARRIED))


@pytest.fixture
def figure():
    targets, body = np.full((240, 200), BACKGROUND), np.zeros((25, 3), np.float32)
    targets[40:160, 40:160], targets[150:166, 44:60] = TOP, HAND
    body[[poses.NOSE, poses.NECK, poses.PELVIS]] = (100, 20, 1), (100, 45, 1), (100, 160, 1)
    body[poses.ARMS[0]] = (55, 50, 1), (50, 100, 1), (52, 150, 1)
    return Figure(np.full((240, 200, 3), 128, np.uint8), targets, body)


@pytest.fixture
def props(tmp_path):
    Image.new("RGB", (100, 100), "red").save(path := tmp_path / "bag.png")
    bag = np.pad(np.ones((50, 50), bool), 25)
    return Props([path], [path], [path], [path], [path], SimpleNamespace(street_classes=lambda _: {"bag": bag}))


@pytest.mark.parametrize("seed", range(6))
def test_a_trim_changes_part_of_the_garment_and_no_target(figure, props, seed):
    new, garment = trimmed(figure, props, np.random.default_rng(seed)), figure.targets == TOP
    changed = (new.photo != figure.photo).any(-1)
    assert changed[garment].mean() < 0.7
    assert not changed[~grow(garment, 5)].any()
    assert np.array_equal(new.targets, figure.targets)


def test_a_bag_covers_the_clothes_and_not_the_hand(figure, props):
    new = with_bag(figure, props, np.random.default_rng(0))
    assert (new.targets[figure.targets == TOP] == CARRIED).any()
    assert np.median(new.photo[new.targets == CARRIED], 0).tolist() == [255, 0, 0]
    assert np.array_equal(new.targets == HAND, figure.targets == HAND)


@pytest.mark.parametrize("seed", range(6))
def test_joints_lean_with_the_figure(figure, seed):
    figure.body[poses.ARMS[0][2], :2] = 52, 158
    new = leaning(figure, np.random.default_rng(seed))
    x, y = new.body[poses.ARMS[0][2], :2].round().astype(int)
    assert new.targets[y, x] == HAND
    assert new.photo.shape[:2] == new.targets.shape


def test_a_side_view_is_neither_a_front_nor_a_back():
    names = {facing: name for name, facing in notes(FACING).items()}
    assert [faces_away(Path(name)) for name in (names["back"], names["side"], "unlisted")] == [1, poses.UNKNOWN, 0]
