"""Partial labels. No source tells everything apart, so a target is the set of classes that it may be, as bits."""

import cv2
import numpy as np
import torch
from torch import Tensor

from tryon.imaging import Array, size_of

POINTS = 8192  # of a view, at which the loss is taken
ANY = np.int16(2**15 - 1)


def one_of(*classes: int) -> np.int16:
    return np.int16(sum(1 << n for n in set(classes)))


def only(targets: Array, classes: np.int16) -> Array:
    """Where the target is surely among `classes`."""
    return (targets & ~classes) == 0


def likely(probs: Array, mass: float = 0.8) -> Array:
    """(L, H, W) probabilities as the likeliest class, joined by its rivals where it has less than `mass`."""
    best = probs.max(0)
    allowed = probs >= np.where(best > mass, best, 0.2 * best)
    return np.tensordot(1 << np.arange(len(probs), dtype=np.int16), allowed.astype(np.int16), 1)


def sampled(targets: Array, rng: np.random.Generator) -> dict[str, Array]:
    """`points` in -1..1 and their `targets`. Most lie on edges, and few on the backdrop, which is class 0."""
    known = np.where(targets == ANY, one_of(0), targets)  # the photo's border is no edge
    edges = cv2.morphologyEx(known, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) != 0
    weights = (np.where(edges, 2.5, np.where(targets == one_of(0), 0.35, 1.0)) * (targets != ANY) + 1e-9).cumsum()
    chosen = np.searchsorted(weights, (np.arange(POINTS) + rng.random(POINTS)) / POINTS * weights[-1])
    y, x = np.unravel_index(chosen, targets.shape)
    points = (np.column_stack([x, y]) + 0.5) / size_of(targets) * 2 - 1
    return {"points": points.astype(np.float16), "targets": targets[y, x]}


def allowed(targets: Tensor, classes: int) -> Tensor:
    """(B, ...) bits as (B, classes, ...) truth values."""
    return torch.stack([targets >> n & 1 for n in range(classes)], 1).bool()


def partial_nll(log_probs: Tensor, targets: Tensor) -> Tensor:
    """(B, ...): minus the log of the probability that the class is an allowed one."""
    return -log_probs.masked_fill(~allowed(targets, log_probs.shape[1]), -1e4).logsumexp(1)
