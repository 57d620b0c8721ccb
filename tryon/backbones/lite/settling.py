"""The map is a few pixels out here and there. This settles those pixels by what the photo shows.

`cloth`, `skin` and `other` are depths in working pixels, positive inside.
"""

import cv2
import numpy as np

from tryon.backbones.lite.scene import SPECK, Scene
from tryon.imaging import Array, blur, distance_to, grow, shrink, signed_distance, touching, without_specks
from tryon.perception.heads import CLOTHES, Label

REACH = 20  # how far from the person a garment may stand out; a skirt may go further
ANKLE = 22  # its width
ABSENT = -12.0


def removed(scene: Scene, cloth: Array, other: Array) -> Array:
    """The old garment. But below a new top's hem, a dress or long coat stays."""
    if scene.category != "upper":
        return scene.old
    rows, third = np.arange(len(cloth))[:, None], cloth.shape[1] // 3
    below = rows > np.flatnonzero((cloth[:, third:-third] > 0).mean(1) > 0.7).max(initial=0) - 12
    is_dress = (below & (scene.labels == Label.DRESS)).sum() > 0.4 * (below & scene.old).sum()
    leaves_window = scene.old[-1].mean() > 0.1 and scene.box.top + scene.box.height < len(scene.photo)
    if not (is_dress or leaves_window):
        return scene.old
    return scene.old & ~(below & (grow(other > 0, 12) | (rows > 0.85 * len(cloth))))


def levelled(scene: Scene, cloth: Array, other: Array, limbs: Array) -> tuple[Array, Array]:
    """A map that is unsure whether a top is tucked in gives it a wavy hem. Even that out across the body."""
    if scene.category != "upper":
        return cloth, other
    body = np.maximum(cloth, other)
    inside = ((cloth + other > -10) | (body > 0)) & (limbs.max(0) < 0)
    above = np.maximum.accumulate(np.where(inside, (cloth - other) / 2, ABSENT)[::-1])[::-1]  # a top has no gap
    total, weights = (cv2.blur(cv2.blur(x, (41, 3)), (41, 3)) for x in (above * inside, np.float32(inside)))
    above, body = total / (weights + 1e-4), np.maximum(body, cloth + other + 10)
    share = blur(inside, 2) * ((scene.along - 0.55) / 0.15).clip(0, 1)
    return cloth + share * (np.minimum(body, above) - cloth), other + share * (np.minimum(body, -above) - other)


def hemmed(scene: Scene, cloth: Array, v: Array, limbs: Array) -> Array:
    """A trouser leg ends at its own shoe. A skirt, whose corners an unsure map rounds off, ends at one level of `v`."""
    low = (cloth > 0) & (scene.along > 1.25)
    if scene.category == "upper" or not low.any():
        return cloth
    if scene.category == "lower" and (limbs.max(0)[low] > 0).mean() > 0.5:
        shoes = without_specks((scene.labels == Label.ACCESSORY) & (scene.along > 2.15), 150)
        past = cv2.dilate(shoes.view(np.uint8), np.ones((120, 25), np.uint8), anchor=(12, 119)) > 0
        past = np.roll(past, 14, 0) & (scene.along > 2.15) & ~grow(scene.old | (scene.labels == Label.SKIN), 4)
        return np.minimum(cloth, -signed_distance(past))
    lowest = np.where(cloth > 0, np.arange(len(cloth))[:, None], 0).max(0)
    columns = np.flatnonzero(lowest > max(0, lowest.max() - 100))
    rows = lowest[columns]
    slope = max(np.median(v[rows, columns] - v[(rows - 60).clip(0), columns]) / 60, 1e-3)
    above = (np.quantile(v[rows, columns], 0.55) - v) / slope
    longer = cv2.dilate(cloth, np.ones((60, 1), np.uint8), anchor=(0, 59))
    near = (scene.along > scene.along[rows.max(), 0] - 0.6) & (scene.along > 1.25)
    return np.where(near, np.minimum(cloth + (longer - cloth) * (1.5 - above / 60).clip(0, 1), above), cloth)


def settled(scene: Scene, old: Array, cloth: Array, skin: Array, other: Array) -> tuple[Array, Array, Array]:
    bare, background = scene.labels >= Label.SKIN, scene.labels == Label.BACKGROUND
    if scene.category != "upper":
        under_hem = np.where(scene.along > 1.2, cv2.dilate(skin, np.ones((50, 1), np.uint8), anchor=(0, 0)), ABSENT)
        under_hem = np.minimum(under_hem, 45 - distance_to(cloth > 0))  # legs go on up into the garment
        skin, other = np.maximum.reduce([skin, under_hem, _shins(scene, cloth)]), np.full_like(other, ABSENT)
    elif (np.isin(scene.labels, CLOTHES) & ~old).sum() < SPECK:  # no other clothes show, so the garment goes on
        cloth, other = np.maximum(cloth, np.minimum(other + 6, distance_to(background))), np.full_like(other, ABSENT)
    skin = np.maximum(skin, blur(signed_distance(scene.arms), 3))
    # Neither the body nor a crack between two parts turns into background: the nearest of the three takes the gap.
    nearest = np.maximum.reduce([cloth, skin, other])
    parts = (nearest > 0) | (~background & ~old)
    whole = shrink(grow(parts, 4), 4) | scene.trunk
    whole |= ~without_specks(~whole, 150)
    lift = (np.minimum(signed_distance(whole), 2) - nearest).clip(0) * np.minimum(2 * blur(old & whole, 2), 1)
    cloth, skin, other = cloth + lift, skin + lift, other + lift
    # A sleeve covers the whole width of a real arm, and a painted limb or neck meets the real one.
    on_skin = np.minimum(2 * blur(grow(bare, 2), 2), 1)
    cloth = cloth + on_skin * (-np.maximum(skin, other) - 1).clip(0, 8)
    ends = blur(scene.labels == Label.HAND, 9) + 0.5 * blur(scene.labels == Label.SKIN, 6)
    skin = np.maximum(skin + (10 + 35 * np.float32(scene.along < 1.6)) * np.minimum(ends, 0.3), ABSENT)
    skin = np.maximum(skin, np.minimum(skin + 3, cloth + 4))
    # What the old garment hid is slimmer and smoother than it was, unless it clung to the legs.
    slack = 3 * (1 - np.minimum(4 * blur(bare, 6), 1)) * (1.9 - scene.along).clip(0.4, 1)
    within = blur(signed_distance(~background), 3) - slack
    skin, other = np.minimum(skin, within), np.minimum(other + 2, within)
    reach = REACH + 80 * (scene.along - 0.7).clip(0, 1) * (scene.category != "upper")
    cloth = np.minimum(cloth + blur(old, 2), reach - distance_to(~background))
    islands = (cloth > 0) & ~without_specks(cloth > 0, 2 * SPECK) & ~touching(cloth > 0, old | bare)
    cloth = np.where(grow(islands, 3), np.minimum(cloth, -4), cloth) if islands.any() else cloth
    return blur(cloth, 2), blur(skin, 2), blur(other, 2)


def _shins(scene: Scene, cloth: Array) -> Array:
    """Depths. Below the new hem, a leg rises from each shoe or bare ankle, so that no foot is left alone."""
    feet = np.isin(scene.labels, [Label.ACCESSORY, Label.SKIN]) & (scene.along > 2.2)
    ankles = without_specks(grow(without_specks(feet, 150), 5) & scene.old, 40)
    shins = np.zeros(cloth.shape, np.uint8)
    for x, y, width, height, _ in cv2.connectedComponentsWithStats(ankles.astype(np.uint8))[2][1:].tolist():
        for share in (0.5,) if width < 2.6 * ANKLE else (0.27, 0.73):  # two feet may touch
            foot = round(x + share * width), y + height // 2
            row = np.flatnonzero(scene.old[max(0, foot[1] - 70)])
            near = row[np.abs(row - foot[0]) < ANKLE]
            cv2.line(shins, foot, (int(near.mean()) if len(near) else foot[0], foot[1] - 90), (1,), ANKLE)
    hem = np.flatnonzero((cloth > 0).sum(1) > ANKLE).max(initial=0)
    shins[: max(0, hem - 12)] = 0
    return signed_distance(shins > 0).clip(ABSENT)
