"""What the garments of an outfit take the place of, and what stays in front of them."""

from dataclasses import dataclass

import numpy as np

from tryon.backbones.lite.guides import TIP, among, by_hidden_bone, coarse
from tryon.backbones.lite.pattern import WAIST
from tryon.backbones.lite.scene import Scene
from tryon.imaging import Array, distance_to, grow, large_regions, resize, size_of, touching, without_specks
from tryon.instruction import seen_as
from tryon.perception.body import PELVIS, nearer
from tryon.perception.heads import GARMENTS, WORN, FineLabel
from tryon.perception.matting import regions_of

IN_FRONT = [FineLabel.HAIR, FineLabel.FACE, FineLabel.HAND, FineLabel.CARRIED, FineLabel.ACCESSORY]
TOPS = [FineLabel.OUTER, FineLabel.TOP]
RIM = 3.5  # working pixels round the old clothes, which hold some of their colour
HEEL = 9.0  # working pixels at the root of a hand, which a sleeve may cover
DOUBT = 0.03
NECKLINE, WAISTBAND, CROTCH = 0.1, 0.9, 1.35  # along the trunk
SPECK = 60  # working pixels


@dataclass(frozen=True)
class Undressing:
    """Masks at the scene's working size."""

    old: Array  # the clothes to take off
    front: Array  # the face, hair, hands and bags; for a bottom, the top and the arms too
    arms: Array  # bare ones, with their wrists
    forearms: Array  # those of them that are in front of the garment's body but not of its sleeves
    private: Array  # in 0..1: the breasts and the groin, over which no skin is ever painted
    top: Array  # the person's own top, if it stays under an outer layer
    clothed: Array  # where their top goes on, under the old coat or down into the new bottom
    hips: Array  # where the old top hid their bottom, and no skin


def undress(scene: Scene, *categories: str, waist: float = WAIST) -> Undressing:
    """A dress counts as a top and a skirt, which part at the `waist`. An outer layer takes the place only of the old one."""
    labels, arm = scene.labels, nearer(scene.arms)
    across, along, gap, on_arm = (resize(x, size_of(labels)) for x in (*scene.trunk, arm.gap, arm.along))
    dress, on_bone = labels == FineLabel.DRESS, (gap < 0.03) & (on_arm < 1.1)
    is_sleeved = distance_to(on_bone & dress) < distance_to(on_bone & among(labels, [FineLabel.ARM, FineLabel.HAND]))
    bodice = dress & ((along < waist) | ((gap < 0.1) & (on_arm < 1.1) & is_sleeved))
    top, clothes = among(labels, TOPS) | bodice, among(labels, GARMENTS)
    replaced = {"upper": top, "lower": clothes & ~top, "dress": clothes, "outer": labels == FineLabel.OUTER}
    old = np.any([replaced[category] for category in categories], 0)
    groups = regions_of([label for category in categories for label in WORN[seen_as(category)]])
    # A scrap that is left shows more than background that is painted again, so less than even odds are enough.
    doubtful = (labels == FineLabel.BACKGROUND) & (resize(scene.coverage[groups].sum(0), size_of(labels)) > DOUBT)
    doubtful &= distance_to(old) <= distance_to(clothes)
    own = (np.abs(across) < 0.5) | (gap < 0.15) | ~large_regions(old, 0.2)  # a neighbour's clothes are far and large
    old = touching(old | doubtful, old & own)
    cuffs = distance_to(old & (gap < 0.05) & (on_arm > 0.1) & _above_bare_arms(scene))  # they shade the skin
    wrists = (labels == FineLabel.HAND) & grow(labels == FineLabel.ARM, HEEL) & (on_arm > 0.9) & (gap < 0.09)
    front, arms = without_specks(among(labels, IN_FRONT) & ~wrists, SPECK), (labels == FineLabel.ARM) | wrists
    front = touching(front, without_specks(front, 6 * SPECK) | (along < NECKLINE) | ((on_arm > 0.9) & (gap < 0.2)))
    front = front & ((cuffs > 4) | (labels != FineLabel.HAND)) | (labels == FineLabel.FACE)
    if categories == ("lower",):
        front |= without_specks(top, 5 * SPECK) | arms
    breasts = np.hypot(np.abs(across) - 0.15, along - 0.39) / 0.07
    groin = np.hypot(across / 0.27, (along - 1.1) / 0.16)
    is_forearm = (gap < 0.08) & (on_arm > 0.4)
    private = (6 * (1.1 - np.minimum(breasts, groin))).clip(0, 1) * ~is_forearm
    forearms = without_specks(arms & (on_arm > 0.25) & (gap < 0.11) & (cuffs > 9) & ~grow(old, 1.5), SPECK)
    forearms &= resize(by_hidden_bone(scene.arms, scene.behind).astype(np.float32), size_of(labels)) < 0.5
    kept, clothed = np.zeros((2, *labels.shape), bool)
    if "outer" in categories and not {"upper", "dress"} & set(categories):
        kept = (top | dress) & ~old
        is_low_cut = kept.any() & (distance_to(labels == FineLabel.TORSO) < distance_to(kept))
        clothed = (np.abs(across) < 0.25) & (along > NECKLINE) & (along < PELVIS) & ~is_forearm & ~is_low_cut
    elif categories == ("lower",) and top.any():
        has_midriff = distance_to(labels == FineLabel.TORSO) < distance_to(top)
        clothed = old & (np.abs(across) < 0.25) & (along < PELVIS) & ~is_forearm & ~has_midriff
    is_bare = distance_to(labels == FineLabel.LEG) < distance_to(clothes & ~old & (along > CROTCH))
    hips = (along > WAISTBAND) & ((along < CROTCH) | ~is_bare) & ((gap > 0.2) | (np.abs(across) < 0.25) & ~is_forearm)
    hips &= grow(old, RIM) & ~grow(arms | front, 2 * RIM) & (not {"lower", "dress"} & set(categories))
    return Undressing(old, front, arms, forearms, private.astype(np.float32), kept, clothed, hips)


def _above_bare_arms(scene: Scene) -> Array:
    """Up to where each arm's skin starts. Further down, cloth beside the bone lies behind the arm, and is no cuff."""
    arm, is_left = nearer(scene.arms), scene.arms[0].gap < scene.arms[1].gap
    bare = (coarse(among(scene.labels, [FineLabel.ARM, FineLabel.HAND])) > 0.5) & (arm.gap < 0.06)
    starts = np.where(is_left, *(arm.along[bare & side].min(initial=TIP) for side in (is_left, ~is_left)))
    return resize((starts - arm.along).astype(np.float32), size_of(scene.labels)) > -0.05
