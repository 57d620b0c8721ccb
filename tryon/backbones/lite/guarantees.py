"""What holds of a result whatever the painter chooses. Each is a change to its logits, (len(Layer), h, w)."""

from collections.abc import Sequence

import cv2
import numpy as np

from tryon.backbones.lite.enclosing import ARM, slim_limb
from tryon.backbones.lite.guides import COARSE, WRIST, Layer, among, coarse
from tryon.backbones.lite.layering import SOLID, Cloth
from tryon.backbones.lite.scene import Scene
from tryon.backbones.lite.undressing import RIM, Undressing
from tryon.imaging import Array, Box, blur, distance_to, grow, resize, signed_distance, size_of, without_specks
from tryon.perception.body import PELVIS, nearer
from tryon.perception.heads import GARMENTS, FineLabel

SURE = 4.0  # logits
HIPS = [0.5, 0.75, 1.05, 1.3], [0.24, 0.25, 0.31, 0.31]  # along the trunk, a slim body's half-width
THIGH = [0.25, 0.85, 1.65], [0.16, 0.11, 0.08]  # likewise, along a leg
LOOSE = 1.5  # working pixels by which painted clothes may stand off their likely outline


def guarantee(
    logits: Array, window: Box, scene: Scene, undressing: Undressing, cloths: Sequence[Cloth], skin: Array, bare: Array
) -> None:
    """The logits cover the `window`. `skin` is the real skin that stays, and `bare` the painter's guide to the arms."""
    cut, alphas = window.overlap(size_of(skin))[0], np.max([cloth.alphas for cloth in cloths], 0)
    _hold(logits, Layer.SKIN, skin[cut])
    _hold(logits, Layer.OTHER, undressing.clothed[cut])  # the painter knows of no top under a coat
    if undressing.hips.any():
        _hold(logits, Layer.OTHER, (among(scene.labels, GARMENTS) & ~grow(undressing.old, RIM + 1))[cut])
        _replace(logits, Layer.SKIN, Layer.OTHER, blur(undressing.hips[cut], 1.5))
        _replace(logits, Layer.OTHER, Layer.BACKGROUND, _beside_the_hips(scene, undressing, alphas[0])[cut])
    _raise(logits, Layer.SKIN, (_arms(scene, alphas, bare) * grow(undressing.old, RIM))[cut])
    _raise(logits, Layer.CLOTH, (undressing.private * (alphas.max(0) > SOLID))[cut])  # skin would let old clothes show


def _hold(logits: Array, layer: Layer, known: Array) -> None:
    """Where it is `known` which layer lies under the cloth, only the cloth is left to the painter's choice."""
    under, depth = logits[: Layer.CLOTH], 2 * blur(known, 1.2) - 1
    likeliest = under.max(0)
    under[layer] = np.where(depth > -0.9, np.maximum(under[layer], likeliest + SURE * depth), under[layer])
    under += likeliest - under.max(0)


def _raise(logits: Array, layer: Layer, share: Array) -> None:
    """That `share` of the way to being surely chosen."""
    wanted = np.delete(logits, layer, 0).max(0) + SURE
    short = (wanted - logits[layer]).clip(0, 3 * SURE)
    logits[layer] = np.where(share > 0, np.maximum(logits[layer], wanted - (1 - share) * short), logits[layer])


def _replace(logits: Array, layer: Layer, other: Layer, share: Array) -> None:
    """By that `share`, the `other` layer is chosen wherever the first would be."""
    logits[other] += share * (logits[layer] - logits[other]).clip(0)
    logits[layer] -= share * (logits[layer] - logits[other] + SURE).clip(0)


def _arms(scene: Scene, alphas: Array, bare: Array) -> Array:
    """In 0..1: the middle of each bare arm, so that none is cut through.

    Over the garment's body, it leaves out the shoulder and what lies beside a real arm.
    """
    body, to_real = coarse(alphas[0]), distance_to(coarse(scene.labels == FineLabel.ARM) > 0.5)
    cores = []
    for side, arm in enumerate(scene.arms):
        gap, radius = slim_limb(arm, side, ARM)
        free = np.minimum((arm.along - ARM.free) / 0.2, to_real / 2 - 1).clip(0, 1)
        cores.append(np.minimum(1.5 - 1.5 * gap / radius, (WRIST - arm.along) / 0.05 + 0.5) * (1 - body * (1 - free)))
    core = np.maximum(*cores).clip(0, 1) * (bare - 0.3).clip(0, 1)
    return resize(core.astype(np.float32), size_of(scene.labels)) * (1 - alphas[1:].max(0))


def _beside_the_hips(scene: Scene, undressing: Undressing, body: Array) -> Array:
    """In 0..1: where the old top stood off the bottom under it.

    That bottom runs straight from where it shows to a slim body's hips, and to the hem of the new `body`, an alpha.
    """
    (across, along), leg, old = scene.trunk, nearer(scene.legs), coarse(undressing.old) > 0.5
    lowest = along[old].max(initial=PELVIS)
    shown = coarse(without_specks(among(scene.labels, GARMENTS) & ~undressing.old, 200)) > 0.5
    slim = (np.abs(across) < np.interp(along, *HIPS)) & (along < HIPS[0][-1]) | (leg.gap < np.interp(leg.along, *THIGH))
    cloth = coarse(body) > 0.5
    hem = cloth & (along > along[cloth].max(initial=0) - 0.2)
    corners = scene.cells[(shown | slim | hem) & (along > HIPS[0][0]) & (along < lowest + 0.3)]
    if len(corners) < 3:
        return np.zeros(body.shape, np.float32)
    hull = cv2.fillConvexPoly(np.zeros(body.shape, np.uint8), cv2.convexHull(corners.astype(np.int32)), (1,))
    outside = (-(blur(signed_distance(hull > 0), COARSE) + LOOSE) / 2).clip(0, 1)
    return outside * grow(undressing.old, RIM) * resize(np.float32(along > HIPS[0][0] + 0.1), size_of(body))
