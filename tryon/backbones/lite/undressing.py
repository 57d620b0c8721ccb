"""What a garment of one category takes the place of, and what stays in front of it."""

from dataclasses import dataclass

import numpy as np

from tryon.backbones.lite.guides import among
from tryon.backbones.lite.pattern import WAIST
from tryon.backbones.lite.scene import Scene
from tryon.imaging import Array, distance_to, large_regions, resize, size_of, touching, without_specks
from tryon.perception.body import nearer
from tryon.perception.heads import GARMENTS, WORN, FineLabel

IN_FRONT = [FineLabel.HAIR, FineLabel.FACE, FineLabel.HAND, FineLabel.CARRIED, FineLabel.ACCESSORY]
TOPS = [FineLabel.OUTER, FineLabel.TOP]
RIM = 3.5  # working pixels round the old clothes, which hold some of their colour
DOUBT = 0.03
SPECK = 60  # working pixels


@dataclass(frozen=True)
class Undressing:
    """Masks at the scene's working size."""

    old: Array  # the clothes to take off
    front: Array  # the face, hair, hands and bags; for a bottom, the top and the arms too
    forearms: Array  # bare arms, which are in front of the garment's body but not of its sleeves
    private: Array  # in 0..1: the breasts and the groin, over which no skin is ever painted


def undress(scene: Scene, category: str) -> Undressing:
    """A dress counts as a top and a skirt."""
    labels, arm = scene.labels, nearer(scene.arms)
    across, along, gap, on_arm = (resize(x, size_of(labels)) for x in (*scene.trunk, arm.gap, arm.along))
    bodice = (labels == FineLabel.DRESS) & ((along < WAIST) | ((gap < 0.1) & (on_arm < 1.1)))
    top, clothes = among(labels, TOPS) | bodice, among(labels, GARMENTS)
    old = {"upper": top, "lower": clothes & ~top, "dress": clothes}[category]
    # A scrap that is left shows more than background that is painted again, so less than even odds are enough.
    doubtful = (labels == FineLabel.BACKGROUND) & (resize(scene.probs[WORN[category]].sum(0), size_of(labels)) > DOUBT)
    own = (np.abs(across) < 0.5) | (gap < 0.15) | ~large_regions(old, 0.2)  # a neighbour's clothes are far and large
    old = touching(old | doubtful, old & own)
    cuffs = distance_to(old & (gap < 0.05) & (on_arm > 0.1))  # they leave a shadow on the skin
    front, arms = without_specks(among(labels, IN_FRONT), SPECK), labels == FineLabel.ARM
    front = front & ((cuffs > 4) | (labels != FineLabel.HAND)) | (labels == FineLabel.FACE)
    if category == "lower":
        front |= without_specks(top, 5 * SPECK) | arms
    breasts = np.hypot(np.abs(across) - 0.15, along - 0.39) / 0.07
    groin = np.hypot(across / 0.27, (along - 1.1) / 0.16)
    is_forearm = (gap < 0.08) & (on_arm > 0.4)
    private = (6 * (1.1 - np.minimum(breasts, groin))).clip(0, 1) * ~is_forearm
    forearms = arms & (on_arm > 0.25) & (gap < 0.15) & (cuffs > 9)
    return Undressing(old, front, forearms, private.astype(np.float32))
