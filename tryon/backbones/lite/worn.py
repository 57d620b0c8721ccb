"""A garment that someone wears in its photo: where it goes on unseen, and which of it is sleeves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tryon.backbones.lite.guides import LABELS, Layer, among
from tryon.imaging import Array, blur, grow, large_regions, largest_region, pixel_centres, read_at, size_of
from tryon.perception import Cutout
from tryon.perception.body import ARM_BONES, LEG_BONES, Body, OnLimb, nearer
from tryon.perception.framing import SEEN, SHOULDERS
from tryon.perception.heads import ARMS, FINE_LABELS, LEGS, FineLabel, Joint, Label, Part

OVER_CLOTH = [FineLabel.HAIR, FineLabel.HAND, FineLabel.CARRIED, FineLabel.ACCESSORY]
SLEEVE = [0, 0.56, 1.08], [0.1, 0.09, 0.07]  # along an arm, a usual sleeve's half-width
TROUSER_LEG = [0.25, 0.85, 1.65], [0.16, 0.11, 0.07]
HALF_WIDTH, WAISTBAND = 0.27, 0.82  # of a usual trunk, and along it
SHORTEST, REACH = 0.13, sum(ARM_BONES)  # of a sleeve, and of an arm
CLEAR = 0.85  # a sleeve that stands so clear of the trunk may be longer than the other


@dataclass(frozen=True)
class Wearing:
    """All is over the cut-out's window."""

    body: Body
    cloth: Array
    labels: Array  # values of FineLabel
    on_limb: Array  # the garment head's odds that the cloth is of a limb

    @classmethod
    def of(cls, cutout: Cutout, category: str) -> "Wearing | None":
        """None unless the joints that give the scale were found."""
        if not (wearer := cutout.wearer):
            return None
        joints, size, box = wearer.joints.copy(), size_of(cutout.alpha), cutout.box
        seen = joints[:, 2] > SEEN
        if category == "lower" and seen[[Joint.PELVIS, *LEGS[0][:2], *LEGS[1][:2]]].all() and not seen[Joint.NECK]:
            thigh = np.linalg.norm(np.diff(joints[np.array(LEGS)[:, :2], :2], axis=1), axis=-1).max()
            joints[: Joint.PELVIS, 2] = 0
            joints[Joint.NECK] = joints[Joint.PELVIS] - (0, thigh / LEG_BONES[0], 0)
        elif not seen[[Joint.NECK, Joint.PELVIS if category == "lower" else Joint.LEFT_SHOULDER]].all():
            return None
        body = Body.of(joints).within(box, size)
        labels = wearer.fine_probs_over(box, size).argmax(-1).astype(np.uint8)
        on_limb = blur(cutout.part_probs[..., Part.LEFT_LIMB] + cutout.part_probs[..., Part.RIGHT_LIMB], 4)
        return cls(body, cutout.alpha > 0.5, labels, on_limb) if body.torso > SHOULDERS * size[0] / 4 else None

    @cached_property
    def trunk(self) -> tuple[Array, Array]:
        return self.body.on_trunk(pixel_centres(size_of(self.cloth)))

    @cached_property
    def arms(self) -> list[OnLimb]:
        return self.body.on_arms(pixel_centres(size_of(self.cloth)))

    @cached_property
    def skin(self) -> Array:
        return among(self.labels, LABELS[Layer.SKIN]) & ~self.cloth

    @cached_property
    def over_cloth(self) -> Array:
        """What may hide the garment, with the doubtful pixels between the two. A bare shoulder hides nothing."""
        arm = nearer(self.arms)
        on_arm = (arm.along > 0.3) & (arm.gap < np.interp(arm.along, [1, 1.2], [0.13, 0.3]))
        over = among(self.labels, OVER_CLOTH) | (self.skin & on_arm & (self.labels != FineLabel.LEG))
        return (over | (grow(over, 3) & grow(self.cloth, 3))) & ~self.cloth


def worn_top(wearing: Wearing) -> tuple[Array, Array, Array]:
    """Masks of the body and the sleeves. A sleeve that is badly seen is left out, so the other serves both arms."""
    (across, along), torso = wearing.trunk, wearing.body.torso
    bare_from, clothed_to, clear = np.transpose([_on_bone(wearing, arm) for arm in wearing.arms])
    cuffs = np.where(clear > CLEAR, clothed_to, min(bare_from.min(), clothed_to.max()))
    found = [_sleeve(wearing, side, cuffs[side]) for side in (0, 1)]
    arm = nearer(wearing.arms)
    in_sleeve = grow(found[0] | found[1], 0.03 * torso) & wearing.cloth & (arm.along + 2 * arm.across.clip(0) > 0.12)

    neck = 0.1 * (np.hypot(across / 0.13, (along + 0.15) / 0.22) - 1)
    shoulders = along + 0.17 - 0.4 * np.abs(across) if cuffs.min() > SHORTEST else along - 0.2
    usual = np.minimum.reduce([HALF_WIDTH + 0.02 - np.abs(across), neck, shoulders])
    body = _completed(wearing, wearing.cloth & ~in_sleeve, wearing.over_cloth | in_sleeve, usual)

    bones = np.diff(wearing.body.joints[np.array(ARMS)], axis=1)
    bend = np.abs(np.angle((bones[:, 1] @ [1, 1j]) * (bones[:, 0] @ [1, -1j]))) * (cuffs > ARM_BONES[0])
    merit = clear * (1.3 - 0.4 * bend).clip(0.1, 1)
    left, right = (largest_region(x) & (merit[side] >= 0.75 * merit.max()) for side, x in enumerate(found))
    return body, left, right


def worn_bottom(wearing: Wearing) -> Array:
    """Its mask. It goes on behind hands and bags, and up to the waist under the wearer's top."""
    across, along = wearing.trunk
    leg = nearer(wearing.body.on_legs(pixel_centres(size_of(along))))
    under_top = grow(among(wearing.labels, FINE_LABELS[Label.UPPER]), 3) & (along > WAISTBAND) & ~wearing.cloth
    usual = np.maximum(
        np.interp(leg.along, *TROUSER_LEG) - leg.gap, HALF_WIDTH - np.abs(across) - (along - 1.2).clip(0)
    )
    return _completed(wearing, wearing.cloth, wearing.over_cloth | under_top, np.minimum(usual, along - WAISTBAND))


def _on_bone(wearing: Wearing, arm: OnLimb) -> tuple[float, float, float]:
    """Where along the arm skin begins, where cloth ends, and how far that cloth stands clear of the trunk, in 0..1.

    Cloth on a bone may be the garment's body with the arm behind it, so skin is the better witness.
    """
    on_bone = (arm.gap < 0.04) & (arm.along > 0) & (arm.along < REACH + 0.1)
    if not on_bone.any():
        return REACH, 0, 0
    order, fields = np.argsort(arm.along[on_bone]), (arm.along, wearing.skin, wearing.cloth, wearing.trunk[0])
    along, skin, cloth, across = (x[on_bone][order] for x in fields)
    bare, last = (int(np.cumsum(np.where(skin, -3, np.where(cloth, 1, other))).argmax()) for other in (0.1, -0.1))
    beside = cloth * ((np.abs(across) - 0.15) / 0.25).clip(0, 1)
    return along[bare] if skin.any() else REACH, along[last], beside[: last + 1].mean() * (along[last] > SHORTEST)


def _sleeve(wearing: Wearing, side: int, cuff: float) -> Array:
    arm, (across, _) = wearing.arms[side], wearing.trunk
    radii = arm.gap / np.interp(arm.along, *SLEEVE)
    nearest = (radii < 0.8) | (radii < np.abs(across) / HALF_WIDTH * (0.6 + 0.8 * wearing.on_limb))
    end = cuff + 0.01 + ((2 * side - 1) * arm.across + 0.03).clip(0, 0.07)  # its inner corner is the body's
    own = (arm.gap < wearing.arms[1 - side].gap + 0.05) & (arm.along > -0.08) & (arm.along < end)
    under_hair = wearing.over_cloth & (radii < 0.7) & (arm.along < cuff - 0.05)
    return ((wearing.cloth & nearest) | under_hair) & own & (cuff > SHORTEST)


def _completed(wearing: Wearing, seen: Array, unseen: Array, usual: Array) -> Array:
    """Where it is `unseen`, a piece is like what is near, like its other side, and like any such garment.

    `usual` is the depth in one of those, whatever its length.
    """
    (across, along), torso = wearing.trunk, wearing.body.torso
    if not seen.any():
        return wearing.cloth
    known = np.where(unseen, 0, np.where(seen, 1, -1)).astype(np.float32)
    x, y = np.moveaxis(pixel_centres(size_of(seen)) - 0.5, -1, 0)
    tilt = np.interp(y, *wearing.body.spine[1:])
    opposite = read_at(known, np.dstack([x - 2 * torso * across, y - 2 * torso * across * tilt]).astype(np.float32))
    usual = (np.minimum(usual, np.quantile(along[seen], 0.98) - along) / 0.04).clip(-1, 1)
    guess = known + unseen * (0.45 * usual + 0.5 * opposite)
    smooth = blur(guess, 0.03 * torso) + 0.5 * blur(known, 0.08 * torso)
    piece = large_regions(np.where(grow(unseen, 2), smooth > 0, seen), 0.25)
    return piece if piece.any() else seen
