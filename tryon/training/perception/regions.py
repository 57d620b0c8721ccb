"""Losses on regions as wholes. Each takes (B, N) targets at a view's points."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.datasets import garment_labels, poses
from tryon.datasets.person_labels import BACKGROUND, CLOTH
from tryon.datasets.targets import ANY, allowed, one_of
from tryon.perception.heads import GARMENT_LABELS, FineLabel, Part
from tryon.perception.pooling import affinity

# What a try-on removes or keeps as one.
GROUPS = [
    one_of(FineLabel.OUTER, FineLabel.TOP),
    one_of(FineLabel.BOTTOM, FineLabel.LEGWEAR),
    one_of(FineLabel.DRESS),
    CLOTH,
    one_of(FineLabel.SHOES),
    one_of(FineLabel.CARRIED),
    one_of(FineLabel.HAND),
    poses.SKIN,
]
# What a try-on draws or leaves out as one.
PIECES = [garment_labels.CLOTH, *map(garment_labels.part_of, list(Part)[1:])]
SMALL = 0.003  # of a view's points


def dice_loss(log_probs: Tensor, targets: Tensor, regions: list[np.int16] = GROUPS) -> Tensor:
    """Over each view's regions, so that a hand counts as much as a coat. A point that may be in or out is free."""
    groups = targets.new_tensor([int(group) for group in regions])[None, :, None]
    inside, outside = (targets[:, None] & ~groups) == 0, (targets[:, None] & groups) == 0
    probs = allowed(groups[..., 0], log_probs.shape[1]).float().mT @ log_probs.exp()
    size, found, spilt = (x.float().mean(2) for x in (inside, probs * inside, probs * outside))
    shown = size > SMALL
    return ((1 - 2 * found / (size + found + spilt + 1e-6)) * shown).sum() / shown.sum().clamp(min=1)


def impurity_loss(log_probs: Tensor, targets: Tensor) -> Tensor:
    """Gini impurity: the chance that two points with the same garment target are given different garments."""
    sets = torch.arange(1, 2 ** (GARMENT_LABELS.stop - GARMENT_LABELS.start), device=targets.device)
    regions = (targets[:, None] == sets[:, None] << GARMENT_LABELS.start).float()
    sizes = regions.sum(2)
    means = (regions @ log_probs[:, GARMENT_LABELS].softmax(1).mT).float() / sizes[..., None].clamp(min=1)
    return ((1 - means.square().sum(2)) * sizes).sum() / sizes.sum().clamp(min=1)


def affinity_loss(embedding: Tensor, targets: Tensor) -> Tensor:
    """Of (B, D, N). Points with the same target are one thing, and those with no label in common are two."""
    first, second = targets[:, :, None], targets[:, None]
    weight = torch.where(targets & ~int(CLOTH) == 0, 1.0, torch.where(targets == int(BACKGROUND), 0.15, 0.4))
    weight = weight * (targets != ANY)
    weights = weight[:, :, None] * weight[:, None] * ((first == second) | (first & second == 0))
    logits, same = affinity(embedding, embedding), (first == second).float()
    return F.binary_cross_entropy_with_logits(logits, same, weights, reduction="sum") / weights.sum().clamp(min=1)
