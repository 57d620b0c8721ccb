"""One garment gets one label: the pooling, its losses and its measure."""

import numpy as np
import pytest
import torch

from tryon.datasets.targets import ANY, one_of
from tryon.evaluation.perception import mixed_shares
from tryon.io.photos import read_pixels
from tryon.perception.heads import FineLabel
from tryon.perception.pooling import REACH, affinity, pooled
from tryon.training.perception.regions import affinity_loss, dice_loss, impurity_loss

OUTER, TOP, DRESS, HAND = FineLabel.OUTER, FineLabel.TOP, FineLabel.DRESS, FineLabel.HAND


def sure(*labels):
    return (30.0 * torch.eye(len(FineLabel))[list(labels)].T[None]).log_softmax(1)


def wanted(*targets):
    return torch.tensor(np.array([targets], np.int16))


def test_affinity_falls_with_the_squared_distance():
    first, second = torch.randn(2, 1, 5, 7, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu", torch.bfloat16):
        found = affinity(first, second)
    assert torch.allclose(found, REACH - torch.cdist(first.mT, second.mT) ** 2, atol=1e-4)


def test_cells_vote_within_their_own_garment_and_a_lone_cell_keeps_its_label():
    embedding, labels = torch.zeros(1, 1, 12, 12), torch.zeros(1, 12, 12, dtype=torch.long)
    embedding[..., 6:], labels[..., 6:] = 9, 1
    embedding[..., 0, 0], labels[..., 0, 0] = -9, 2
    patchy = labels.clone()
    patchy[:, 3:6, 3:6] = 1
    votes, _ = pooled(torch.eye(3)[patchy].permute(0, 3, 1, 2), embedding)
    assert torch.equal(votes.argmax(1), labels)


def test_the_shipped_pooling_mends_a_patch_of_dress_in_a_jacket(model, examples, monkeypatch):
    photo = read_pixels(examples / "people" / "woman-studio.jpg")
    close, pooling = model.perception.subject(photo), model.perception.heads.person.pooling
    jacket = close.fine_probs.argmax(-1) == OUTER
    rows = np.nonzero(jacket)[0]
    patch = jacket & (np.arange(len(jacket))[:, None] > np.quantile(rows, 0.85))

    def spoilt(logits, *rest, forward=pooling.forward):
        logits[0, DRESS, patch] = logits[0, OUTER, patch] + 1
        return forward(logits, *rest)

    monkeypatch.setattr(pooling, "forward", spoilt)
    assert (model.perception.look(photo, close.box).fine_probs.argmax(-1)[patch] == OUTER).mean() > 0.9


def test_impurity_asks_for_one_label_even_where_either_would_do():
    either = wanted(*[one_of(OUTER, TOP)] * 2, one_of(DRESS), one_of(HAND))
    assert impurity_loss(sure(TOP, TOP, DRESS, OUTER), either) == pytest.approx(0, abs=1e-6)
    assert impurity_loss(sure(TOP, OUTER, DRESS, OUTER), either) == pytest.approx(1 / 3)


def test_dice_counts_a_lost_hand_above_as_much_lost_coat_and_leaves_the_unknown_free():
    targets = wanted(*[one_of(OUTER)] * 20, one_of(HAND), ANY)
    assert dice_loss(sure(*[TOP] * 20, HAND, DRESS), targets) == pytest.approx(0, abs=1e-4)
    assert dice_loss(sure(*[OUTER] * 20, 0, 0), targets) > 10 * dice_loss(sure(0, *[OUTER] * 19, HAND, 0), targets) > 0


def test_the_affinity_loss_is_silent_on_points_that_may_be_one_garment():
    def loss(*places):
        targets = wanted(one_of(OUTER), one_of(OUTER), one_of(DRESS), one_of(OUTER, DRESS))
        return affinity_loss(torch.tensor([[places]], dtype=torch.float32), targets)

    assert loss(0, 0, 9, 0) == loss(0, 0, 9, 9) < 0.02
    assert min(loss(0, 9, 9, 0), loss(0, 0, 0, 0)) > 1


def test_mixing_is_measured_for_each_garment_whatever_its_label():
    targets = np.repeat([one_of(OUTER), one_of(FineLabel.BOTTOM)], [82, 60])[:, None].repeat(40, 1)
    labels = np.full(targets.shape, DRESS)
    labels[:20] = OUTER
    assert mixed_shares(labels, targets) == [0.25, 0]
