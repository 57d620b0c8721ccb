"""A cut-out as three pieces, each with its own outline: the body, and a left and a right limb."""

from dataclasses import dataclass

import cv2
import numpy as np

from tryon.imaging import Array, blur, distance_to, grow, largest_region, pixel_centres, shrink, size_of, spread
from tryon.perception import Cutout
from tryon.perception.body import LEG_BONES, Body
from tryon.perception.framing import SEEN, SHOULDERS
from tryon.perception.heads import LEGS, FineLabel, Joint, Kind, Part

SIDE = 224
SEAM = 2.5  # pixels by which the pieces overlap
SMALLEST = 0.012  # of the garment's area, for a limb
OVER_CLOTH = [FineLabel.HAIR, FineLabel.HAND, FineLabel.CARRIED, FineLabel.ACCESSORY]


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
    wearer = _wearer(cutout, category)
    alpha = blur(np.maximum(cutout.alpha, _hidden(cutout, wearer)), 0.6)
    alpha = np.pad(alpha[1:-1, 1:-1], 1)  # what is read past the window repeats its border
    whole = alpha > 0.5
    probs = blur(spread(cutout.part_probs, shrink(cutout.alpha > 0.5, 1)), 1.5)
    inside = (4 * probs[..., Part.INSIDE] - 1.7).clip(0, 1)
    parts = np.where(inside > 0.5, Part.INSIDE, probs[..., : Part.INSIDE].argmax(-1))
    left, right = (
        _limb(whole & (parts == Part.LEFT_LIMB + side), whole, side, cutout, category, wearer) for side in (0, 1)
    )
    if category == "lower" and left.any() and right.any():  # both legs start at the hips, wherever they part
        rows = np.flatnonzero(whole.any(1))
        below = whole & (np.arange(SIDE)[:, None] > rows[0] + 0.45 * whole[rows[: len(rows) // 8 + 1]].sum(1).max())
        is_left = distance_to(left) < distance_to(right)
        left, right = (below & is_left, below & ~is_left) if below.sum() > 0.1 * whole.sum() else (left, right)
    hood, body = whole & (parts == Part.HOOD) & (category != "lower"), whole & ~left & ~right
    gaps = np.array([distance_to(mask) for mask in (body, left, right)])
    at_root = (2 - (np.arange(SIDE)[:, None] - (left | right).any(1).argmax()) / 15).clip(0, 1)
    overlap = np.array([1, 0.4, 0.4])[:, None, None] * SEAM + 1.5 * SEAM * at_root * (category != "lower")
    shares = blur(np.moveaxis((gaps - gaps.min(0) < overlap) & (gaps < SIDE / 4), 0, -1), 1)
    trunk = largest_region(grow(body & ~hood, 2)) & body & ~hood
    return Pieces(
        shares * (alpha * (1 - inside))[..., None], trunk if trunk.any() else whole, (left, right), hood, inside, wearer
    )


def _limb(found: Array, whole: Array, side: int, cutout: Cutout, category: str, wearer: Body | None) -> Array:
    """Empty if the garment has none. A worn sleeve lies round its arm, and ends where that shows."""
    cloth = cutout.alpha > 0.5
    is_real = cutout.kind != Kind.SKIRT and (category == "lower") == (cutout.kind == Kind.LEGGED)
    if wearer and category != "lower":
        arm = wearer.on_arms(pixel_centres((SIDE, SIDE)))[side]
        uncovered = arm.along[(arm.gap < 0.025) & (arm.along > 0.05) & ~grow(whole, 1)]
        cuff = np.quantile(uncovered, 0.03) if len(uncovered) else np.inf
        found = (found & (arm.gap < 0.16)) | (cloth & (arm.gap < 0.07) & (arm.along > 0.1) & grow(found, 8))
        found &= (arm.along < cuff + 0.1) & (cuff > 0.13)
    limb = largest_region(found)
    return limb & (is_real and limb.sum() > SMALLEST * cloth.sum())


def _wearer(cutout: Cutout, category: str) -> Body | None:
    """In the pieces' pixels; None unless the joints that give the scale were found."""
    if not cutout.wearer:
        return None
    joints = cutout.wearer.joints.copy()
    seen = joints[:, 2] > SEEN
    if category == "lower" and seen[[Joint.PELVIS, *LEGS[0][:2], *LEGS[1][:2]]].all() and not seen[Joint.NECK]:
        thigh = np.linalg.norm(np.diff(joints[np.array(LEGS)[:, :2], :2], axis=1), axis=-1).max()
        joints[: Joint.PELVIS, 2] = 0
        joints[Joint.NECK] = joints[Joint.PELVIS] - (0, thigh / LEG_BONES[0], 0)
    elif not seen[[Joint.NECK, Joint.PELVIS if category == "lower" else Joint.LEFT_SHOULDER]].all():
        return None
    body = Body.of(joints).within(cutout.box, (SIDE, SIDE))
    return body if body.torso > SHOULDERS * SIDE / 4 else None


def _hidden(cutout: Cutout, body: Body | None) -> Array:
    """Where the garment goes on behind its wearer's hair, hands and arms."""
    if not (wearer := cutout.wearer):
        return np.zeros((SIDE, SIDE), bool)
    box, cloth = cutout.box, cutout.alpha > 0.5
    at = wearer.box.locate(pixel_centres((SIDE, SIDE), box.width / SIDE) + np.array([box.left, box.top]))
    at = (at + 1) / 2 * np.array(size_of(wearer.fine_probs), np.float32) - 0.5
    labels = cv2.remap(wearer.fine_probs.argmax(-1).astype(np.uint8), at, None, cv2.INTER_NEAREST)
    gap, over = distance_to(cloth), np.isin(labels, OVER_CLOTH)
    enclosed = shrink(np.pad(gap < 14, 14), 14)[14:-14, 14:-14]
    behind = grow(over, 2) & (gap < distance_to(~grow(over, 2) & ~cloth))
    hull = cv2.fillConvexPoly(np.zeros_like(labels), cv2.convexHull(np.argwhere(cloth)[:, ::-1]), (1,)) > 0
    if body:  # what hair hides on one side may show on the other
        x, y = np.moveaxis(pixel_centres((SIDE, SIDE)) - 0.5, -1, 0)
        opposite = x - 2 * body.torso * body.on_trunk(pixel_centres((SIDE, SIDE)))[0]
        mirrored = cv2.remap(cloth.view(np.uint8), opposite.astype(np.float32), y.copy(), cv2.INTER_NEAREST) > 0
        enclosed |= mirrored & grow(labels == FineLabel.HAIR, 3)
    return (behind & hull) | (enclosed & grow(over | (labels == FineLabel.ARM), 3))
