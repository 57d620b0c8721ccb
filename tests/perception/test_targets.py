"""Partial labels, and the labels that a pose or a label map gives."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tryon.datasets import poses
from tryon.datasets.person_labels import corrected, street_targets
from tryon.datasets.sources import notes
from tryon.datasets.targets import ANY, likely, one_of, partial_nll, sampled
from tryon.evaluation.perception import label_errors
from tryon.perception.heads import FineLabel, Joint, label_log_probs, part_log_probs
from tryon.training.perception.objective import no_bottom_on_chest
from tryon.training.perception.people import forearms_in_front


@given(st.sets(st.sampled_from(FineLabel), min_size=1), st.integers(0, 99))
def test_the_loss_is_that_of_the_allowed_labels_together(labels, seed):
    log_probs = label_log_probs(torch.randn(1, 16, 1, generator=torch.Generator().manual_seed(seed)))
    loss = partial_nll(log_probs, torch.tensor([[one_of(*labels)]]))
    assert torch.isclose(log_probs.exp().sum(), torch.ones(()))
    assert torch.isclose((-loss).exp().sum(), log_probs[0, list(labels)].exp().sum())


def test_the_backdrop_and_the_parts_share_one_probability():
    assert torch.allclose(part_log_probs(torch.linspace(-3, 3, 12).view(2, 6)).exp().sum(1), torch.ones(2))


@given(st.integers(0, 99))
def test_points_carry_the_target_under_them_and_avoid_the_unknown(seed):
    rng = np.random.default_rng(seed)
    targets = rng.choice([one_of(0), one_of(2, 3), ANY], (6, 4)).repeat(20, 0).repeat(20, 1)
    view = sampled(targets, rng)
    x, y = ((view["points"].astype(float) + 1) / 2 * (80, 120)).astype(int).T
    assert (targets[y, x] == view["targets"]).all()
    assert ANY not in view["targets"]


def test_an_unsure_pixel_keeps_its_rivals():
    probs = np.array([[0.9, 0.5], [0.05, 0.45], [0.05, 0.05]])[:, None]
    assert likely(probs).tolist() == [[one_of(0), one_of(0, 1)]]


def test_a_belt_joins_what_is_below_it_and_leggings_depend_on_the_skirt():
    def column(*names):
        return street_targets({name: np.array(names)[:, None] == name for name in names})[:, 0].tolist()

    top, bottom, legwear = (one_of(label) for label in (FineLabel.TOP, FineLabel.BOTTOM, FineLabel.LEGWEAR))
    assert column("shirt", "belt", "skirt", "leggings") == [top, bottom, bottom, legwear]
    assert column("shirt", "leggings") == [top, bottom]


def test_errors_count_the_missed_garment_and_the_taken_shoes():
    targets = np.repeat([one_of(FineLabel.BOTTOM), one_of(FineLabel.SHOES)], 52)[:, None].repeat(40, 1)
    replaced = np.zeros(targets.shape)
    replaced[5:64] = 1
    assert np.allclose(label_errors(replaced, targets, "lower"), (0.1, 0.2))


def test_nothing_on_the_chest_is_a_bottom():
    joints, bottom, outer = torch.zeros(1, len(Joint), 3), one_of(FineLabel.BOTTOM), one_of(FineLabel.OUTER)
    joints[0, [Joint.NECK, Joint.PELVIS]] = torch.tensor([[0, -0.5, 1], [0, 0.5, 1]])
    points, targets = torch.tensor([[[0, -0.2], [0, -0.2], [0, 0.4]]]), torch.tensor([[bottom, bottom | outer, bottom]])
    upper = outer | one_of(FineLabel.TOP, FineLabel.DRESS)
    assert no_bottom_on_chest({"joints": joints, "points": points, "targets": targets}).tolist() == [
        [upper, outer, bottom]
    ]


@pytest.mark.parametrize(("name", "relabelled"), [("OUTER*", [False, True, False]), ("OUTER", [True, True, True])])
def test_a_correction_with_a_star_relabels_only_clothes(name, relabelled):
    labels = [one_of(label) for label in (FineLabel.HAIR, FineLabel.DRESS, FineLabel.BACKGROUND)]
    targets = np.repeat(labels, 20)[:, None].repeat(40, 1)
    new = corrected(targets, [[name, -99, -99, 500, -99, 500, 1099, -99, 1099]])
    assert (new[10::20, 5] == one_of(FineLabel.OUTER)).tolist() == relabelled
    assert new[30, 20] == one_of(FineLabel.OUTER, FineLabel.DRESS)
    assert np.array_equal(new[:, 25:], targets[:, 25:])


def test_a_hidden_joint_takes_the_place_of_the_missing_one():
    name, joints = next(iter(notes(poses.HIDDEN).items()))
    body = poses.with_hidden_joints(np.full((25, 3), poses.UNKNOWN), Path(name), (1000, 500))
    assert {str(joint) for joint in np.flatnonzero(body[:, 2] != poses.UNKNOWN)} == joints.keys()
    assert all(body[int(joint), :2].tolist() == [x, y / 2] for joint, (x, y, _) in joints.items())


def test_a_forearm_across_the_waist_is_not_the_torso():
    body = np.zeros((25, 3))
    body[[0, 1, 8, 2, 3, 4]] = np.column_stack([[100, 100, 100, 70, 50, 105], [10, 50, 150, 50, 110, 112], [1] * 6])
    torso, limb = one_of(FineLabel.TORSO), one_of(FineLabel.ARM, FineLabel.HAND)
    skin = forearms_in_front(np.full((200, 200), torso), poses.forearm_distance(body, (200, 200)))
    assert skin[[112, 122, 140], 100].tolist() == [limb, torso | limb, torso]
    body[4, 2] = poses.BEHIND
    assert (forearms_in_front(np.full((200, 200), torso), poses.forearm_distance(body, (200, 200))) == torso).all()
