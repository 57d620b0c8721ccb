"""What the garments of an outfit take the place of, and what stays in front of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tryon.backbones.lite.guides import TIP, WRIST, among, by_hidden_bone, coarse
from tryon.backbones.lite.pattern import WAIST
from tryon.backbones.lite.scene import Scene
from tryon.imaging import (
    Array,
    distance_to,
    grow,
    large_regions,
    resize,
    shrink,
    size_of,
    touching,
    without_specks,
)
from tryon.instruction import seen_as
from tryon.perception.body import PELVIS, nearer
from tryon.perception.heads import GARMENTS, WORN, FineLabel
from tryon.perception.matting import regions_of

IN_FRONT = [FineLabel.HAIR, FineLabel.FACE, FineLabel.HAND, FineLabel.CARRIED, FineLabel.ACCESSORY]
TOPS = [FineLabel.OUTER, FineLabel.TOP]
RIM = 3.5  # working pixels round the old clothes, which hold some of their colour
HEEL = 9.0  # working pixels at the root of a hand, which a sleeve may cover
STRAP = 6.0  # working pixels: its greatest half-width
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


class Places(NamedTuple):
    """Where each working pixel lies on the trunk, and on the nearer arm."""

    across: Array  # to either side
    along: Array
    gap: Array
    on_arm: Array
    is_hidden: Array  # the nearest bone is behind the body

    @classmethod
    def of(cls, scene: Scene) -> "Places":
        (across, along), arm = scene.trunk, nearer(scene.arms)
        fields = np.abs(across), along, arm.gap, arm.along, by_hidden_bone(scene.arms, scene.behind).astype(np.float32)
        across, along, gap, on_arm, hidden = (resize(field, size_of(scene.labels)) for field in fields)
        return cls(across, along, gap, on_arm, hidden >= 0.5)

    @property
    def on_forearm(self) -> Array:
        return (self.gap < 0.08) & (self.on_arm > 0.4) & ~self.is_hidden

    @property
    def on_belly(self) -> Array:
        """The middle of the trunk, wherever no forearm crosses it."""
        return (self.across < 0.25) & ~self.on_forearm


def undress(scene: Scene, *categories: str, waist: float = WAIST) -> Undressing:
    """A dress counts as a top and a skirt, which part at the `waist`. An outer layer replaces only the old one."""
    labels, places = scene.labels, Places.of(scene)
    top = _top(labels, places, waist)
    old = _old(scene, places, top, categories)
    front, arms, forearms = _in_front(scene, places, old)
    if categories == ("lower",):
        front |= without_specks(top, 5 * SPECK) | arms

    kept, clothed, hips = np.zeros((3, *labels.shape), bool)
    to_skin, above_hips = distance_to(labels == FineLabel.TORSO), places.on_belly & (places.along < PELVIS)
    if "outer" in categories and not {"upper", "dress"} & set(categories):
        kept = (top | (labels == FineLabel.DRESS)) & ~old
        clothed = above_hips & (places.along > NECKLINE) & ~(kept.any() & (to_skin < distance_to(kept)))
    elif categories == ("lower",) and top.any():
        clothed = above_hips & old & (to_skin >= distance_to(top))
    if not {"lower", "dress"} & set(categories):
        hips = _hips(labels, places, old) & ~grow(arms | front, 2 * RIM)
    return Undressing(old, front, arms, forearms, _private(places), kept, clothed, hips)


def _top(labels: Array, places: Places, waist: float) -> Array:
    """With the bodice of a dress, and its sleeves."""
    dress, on_bone = labels == FineLabel.DRESS, (places.gap < 0.03) & (places.on_arm < WRIST)
    is_sleeved = distance_to(on_bone & dress) < distance_to(on_bone & among(labels, [FineLabel.ARM, FineLabel.HAND]))
    sleeves = (places.gap < 0.1) & (places.on_arm < WRIST) & is_sleeved
    return among(labels, TOPS) | dress & ((places.along < waist) | sleeves)


def _old(scene: Scene, places: Places, top: Array, categories: Sequence[str]) -> Array:
    labels, clothes = scene.labels, among(scene.labels, GARMENTS)
    replaced = {"upper": top, "lower": clothes & ~top, "dress": clothes, "outer": labels == FineLabel.OUTER}
    old = np.any([replaced[category] for category in categories], 0)
    groups = regions_of([label for category in categories for label in WORN[seen_as(category)]])
    # A scrap that is left shows more than background that is painted again, so less than even odds are enough.
    doubtful = (labels == FineLabel.BACKGROUND) & (resize(scene.coverage[groups].sum(0), size_of(labels)) > DOUBT)
    doubtful &= distance_to(old) <= distance_to(clothes)
    # A neighbour's clothes are far and large.
    own = (places.across < 0.5) | (places.gap < 0.15) | ~large_regions(old, 0.2)
    return touching(old | doubtful | _loose_straps(labels) & grow(old, STRAP), old & own)


def _loose_straps(labels: Array) -> Array:
    """Those that lead to no bag and no hand. They would dangle on the new garment."""
    carried = labels == FineLabel.CARRIED
    return carried & ~touching(carried, shrink(carried, STRAP) | grow(labels == FineLabel.HAND, 2))


def _in_front(scene: Scene, places: Places, old: Array) -> tuple[Array, Array, Array]:
    """The `front`, the `arms` and the `forearms` of an Undressing."""
    labels, (_, along, gap, on_arm, is_hidden) = scene.labels, places
    hands = labels == FineLabel.HAND
    cuffs = distance_to(old & (gap < 0.05) & (on_arm > 0.1) & _above_bare_arms(scene))  # they shade the skin
    wrists = hands & grow(labels == FineLabel.ARM, HEEL) & (on_arm > 0.9) & (gap < 0.09)
    arms = (labels == FineLabel.ARM) | wrists
    front = without_specks(among(labels, IN_FRONT) & ~wrists & ~old, SPECK)
    front = touching(front, without_specks(front, 6 * SPECK) | (along < NECKLINE) | ((on_arm > 0.9) & (gap < 0.2)))
    front = front & ((cuffs > 4) | ~hands) | (labels == FineLabel.FACE)
    forearms = without_specks(arms & ~grow(old, 1.5) & (on_arm > 0.25) & (gap < 0.11) & (cuffs > 9), SPECK)
    return front, arms, forearms & ~is_hidden


def _hips(labels: Array, places: Places, old: Array) -> Array:
    """Down to the crotch, and on down the legs unless they are bare below the `old` clothes."""
    bottom = among(labels, GARMENTS) & ~old & (places.along > CROTCH)
    is_clothed = (places.along < CROTCH) | (distance_to(bottom) <= distance_to(labels == FineLabel.LEG))
    return grow(old, RIM) & (places.along > WAISTBAND) & is_clothed & ((places.gap > 0.2) | places.on_belly)


def _private(places: Places) -> Array:
    breasts = np.hypot(places.across - 0.15, places.along - 0.39) / 0.07
    groin = np.hypot(places.across / 0.27, (places.along - 1.1) / 0.16)
    return ((6 * (1.1 - np.minimum(breasts, groin))).clip(0, 1) * ~places.on_forearm).astype(np.float32)


def _above_bare_arms(scene: Scene) -> Array:
    """Up to where each arm's skin starts. Further down, cloth beside the bone lies behind the arm, and is no cuff."""
    arm, is_left = nearer(scene.arms), scene.arms[0].gap < scene.arms[1].gap
    bare = (coarse(among(scene.labels, [FineLabel.ARM, FineLabel.HAND])) > 0.5) & (arm.gap < 0.06)
    starts = np.where(is_left, *(arm.along[bare & side].min(initial=TIP) for side in (is_left, ~is_left)))
    return resize((starts - arm.along).astype(np.float32), size_of(scene.labels)) > -0.05
