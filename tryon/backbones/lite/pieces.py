"""A cut-out as three pieces, each with its own outline: the body, and a left and a right limb."""

from dataclasses import dataclass

import numpy as np

from tryon.backbones.lite.worn import Wearing, worn_bottom, worn_top
from tryon.imaging import Array, blur, distance_to, grow, largest_region, shrink, spread, touching
from tryon.perception import Cutout
from tryon.perception.body import Body
from tryon.perception.heads import Kind, Part

SIDE = 224
SEAM = 2.5  # pixels by which the pieces overlap
BAND = 14  # pixels: the widest collar or hem between the inside and the outline
CROTCH = [0, 0.5, 1], [0.8, 0.36, 0.12]  # down the lowest part of a bodysuit, its width as a share of the hips'
SMALLEST = 0.012  # of the garment's area, for a limb


@dataclass(frozen=True)
class Pieces:
    """All are over the cut-out's window."""

    alphas: Array  # (SIDE, SIDE, 3). The inside, which a wearer hides, is in none
    trunk: Array  # (SIDE, SIDE): the body with its inside, and without a hood
    limbs: tuple[Array, Array]  # likewise, without their overlap
    hood: Array
    inside: Array  # in 0..1
    wearer: Body | None  # in its photo


def cut_into_pieces(cutout: Cutout, category: str) -> Pieces:
    wearing, cloth = Wearing.of(cutout, category), cutout.alpha > 0.5
    probs = blur(spread(cutout.part_probs, shrink(cloth, 1)), 1.5)
    inside = (4 * probs[..., Part.INSIDE] - 1.7).clip(0, 1) * (not cutout.worn)
    inside *= touching(inside > 0, (inside > 0.5) & ~shrink(cloth, BAND))  # it shows only through an opening
    parts = np.where(inside > 0.5, Part.INSIDE, probs[..., : Part.INSIDE].argmax(-1))
    if wearing and category != "lower":
        body, left, right = worn_top(wearing)
        whole = body | left | right
    else:
        whole = worn_bottom(wearing) if wearing else cloth
        left, right = _limbs(whole, parts, cutout.kind, category)
        body = whole & ~left & ~right
    alpha = blur(np.where(grow(whole != cloth, 2), whole, cutout.alpha), 0.6)
    alpha = np.pad(alpha[1:-1, 1:-1], 1)  # what is read past the window repeats its border
    hood = whole & (parts == Part.HOOD) & (category != "lower")
    gaps = np.array([distance_to(mask) for mask in (body, left, right)])
    at_root = (2 - (np.arange(SIDE)[:, None] - (left | right).any(1).argmax()) / 15).clip(0, 1)
    overlap = np.array([1, 0.4, 0.4])[:, None, None] * SEAM + 1.5 * SEAM * at_root * (category != "lower")
    shares = blur(np.moveaxis((gaps - gaps.min(0) < overlap) & (gaps < SIDE / 4), 0, -1), 1)
    trunk = largest_region(grow(body & ~hood, 2)) & body & ~hood
    alphas, wearer = shares * (alpha * (1 - inside))[..., None], wearing.body if wearing else None
    return Pieces(alphas, trunk if trunk.any() else whole, (left, right), hood, inside, wearer)


def is_bodysuit(body: Array) -> bool:
    """Its body, a mask, tapers to a crotch in the middle. A knot or a tie hangs from a straight hem, or at a side."""
    rows = body[body.any(1)]
    if len(rows) < 20 or (hips := rows[len(rows) // 2 :].sum(1).max()) > 0.72 * len(rows):
        return False
    lowest = rows[round(0.78 * len(rows)) :]
    narrowing = np.interp(np.linspace(0, 1, len(lowest)), *CROTCH)
    offsets = np.abs(np.arange(body.shape[1]) - np.nonzero(rows)[1].mean())
    usual = offsets < hips / 2 * narrowing[:, None]
    return bool((lowest & usual).sum() > 0.63 * (lowest | usual).sum())


def _limbs(whole: Array, parts: Array, kind: Kind, category: str) -> tuple[Array, Array]:
    """Each is empty if the garment has none."""
    is_real = kind != Kind.SKIRT and (category == "lower") == (kind == Kind.LEGGED)
    found = (largest_region(whole & (parts == part)) for part in (Part.LEFT_LIMB, Part.RIGHT_LIMB))
    left, right = (limb & (is_real and limb.sum() > SMALLEST * whole.sum()) for limb in found)
    if category == "lower" and left.any() and right.any():  # both legs start at the hips, wherever they part
        rows = np.flatnonzero(whole.any(1))
        below = whole & (np.arange(SIDE)[:, None] > rows[0] + 0.45 * whole[rows[: len(rows) // 8 + 1]].sum(1).max())
        is_left = distance_to(left) < distance_to(right)
        return (below & is_left, below & ~is_left) if below.sum() > 0.1 * whole.sum() else (left, right)
    return left, right
