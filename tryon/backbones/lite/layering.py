"""An outfit's garments on one person, from the innermost: each encloses what is under it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tryon.backbones.lite import guides
from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.enclosing import ARM, LEG, covered_span, tube
from tryon.backbones.lite.fitting import fitted
from tryon.backbones.lite.guides import TIP
from tryon.backbones.lite.layout import Dressing
from tryon.backbones.lite.painter import Painter
from tryon.backbones.lite.pattern import WAIST
from tryon.backbones.lite.pieces import SIDE
from tryon.backbones.lite.scene import TORSO, Scene
from tryon.backbones.lite.undressing import Undressing
from tryon.compute.layers import scaled
from tryon.imaging import Array, blur, grow, resize, size_of
from tryon.perception.body import LEVELS, PELVIS, OnLimb, nearer

BESIDE = 0.1 * TORSO  # a bare limb this near a sleeve or a trouser leg is painted again
SOLID = 0.45  # the alpha from which there is cloth
FRONT = 0.19  # across the trunk: within this, what is under an outer layer may show
OPENING = [-0.15, 0.3, 1.2], [0.17, 0.24, 0.32]  # along the trunk, the share of an open garment's width that gapes


@dataclass(frozen=True)
class Cloth:
    """One garment where it is worn, at the scene's working size."""

    garment: Garment
    coordinates: Array  # (H, W, 6)
    alphas: Array  # (3, H, W): of each piece
    shares: Array  # (H, W, 3): of each piece in what shows
    cuffs: list[float]  # along each limb

    @property
    def alpha(self) -> Array:
        return self.alphas.max(0)


def layered(
    painter: Painter, scene: Scene, undressing: Undressing, garments: Sequence[Garment], dressings: Sequence[Dressing]
) -> list[Cloth]:
    """The `dressings` are on the scene's coarse cells."""
    cloths: list[Cloth] = []
    across, along = (resize(x, size_of(scene.labels)) for x in scene.trunk)
    on_hips = (along > WAIST) & (resize(nearer(scene.arms).gap, size_of(scene.labels)) > 0.12)
    for garment, dressing in zip(garments, dressings, strict=True):
        under = np.maximum.reduce([undressing.top * garment.is_outer, *(cloth.alphas[0] > 0.5 for cloth in cloths)])
        under |= np.any([cloth.alpha > 0.5 for cloth in cloths if cloth.garment.pattern.has_legs], 0)
        dressing = fitted(painter, scene, undressing, garment, dressing, under & on_hips)
        dressing = Dressing(*(scaled(field, scene.labels.shape) for field in dressing))
        cloth = _cloth(scene, garment, parted(dressing, garment) if garment.is_open else dressing)
        if garment.category == "lower" and len(garments) > 1:
            cloth.alphas[:] *= ~undressing.top
        for inner in cloths:
            if garment.is_outer and inner.garment.category != "lower":
                inner.alphas[:] *= ~sticking_out(scene, cloth)
            elif garment.category == "upper" and not garment.is_outer and _is_tucked(dressing, across, along):
                cloth.alphas[0] *= 1 - inner.alpha
        cloths.append(cloth)
    return cloths


def parted(dressing: Dressing, garment: Garment) -> Dressing:
    """Open down the middle. Each half of the body is gathered towards its side, so that none of it is lost."""
    pattern = garment.pattern
    x, y = (dressing.coordinates[0, :2].numpy() + 1) * SIDE / 2
    middle, half, along = (np.interp(y, pattern.y, values) for values in (pattern.x, pattern.half, LEVELS))
    across, gap = (x - middle) / half, np.interp(along, *OPENING)
    gathered = np.sign(across) * np.minimum(np.abs(across), (np.abs(across) - gap) / (1 - gap)).clip(0)
    coordinates, shown = dressing.coordinates.clone(), dressing.shown.clone()
    coordinates[0, 0] = torch.from_numpy((middle + gathered * half) * 2 / SIDE - 1)
    shown[0, 0] = shown[0, 0].minimum(torch.from_numpy((np.abs(across) - gap) / 0.15))
    return Dressing(coordinates, dressing.limbs, shown)


def sticking_out(scene: Scene, outer: Cloth) -> Array:
    """Where a top would show beside an outer layer: round its shoulders, its sleeves and its sides."""
    size, cloth = size_of(scene.labels), outer.alpha > 0.5
    across, along = (resize(x, size) for x in scene.trunk)
    bare = resize(guides.bare_limbs(scene.arms, [(cuff - 0.03, TIP) for cuff in outer.cuffs]), size)
    hem = np.quantile(along[outer.alphas[0] > 0.5], 0.93) if (outer.alphas[0] > 0.5).any() else 0
    beside = (bare < 0) & (resize(nearer(scene.arms).gap, size) < 0.16) | (bare < 0.3) & (along < hem)
    in_front = (np.abs(across) < FRONT) & (blur(cloth, 8) < 0.9)
    return beside & grow(cloth, 1.5 * BESIDE) & ~grow(in_front, 3) & (np.abs(across) > FRONT)


def covered_limbs(scene: Scene, cloth: Cloth) -> Array:
    """Near its sleeves or its legs, and short of their ends."""
    spans = [(cuff, TIP) for cuff in cloth.cuffs]
    bare = resize(guides.bare_limbs(_limbs(scene, cloth.garment), spans), size_of(scene.labels))
    return (bare < 0) & grow(cloth.alphas[1:].max(0) > 0.5, BESIDE)


def _cloth(scene: Scene, garment: Garment, dressing: Dressing) -> Cloth:
    alphas, limbs = dressing.alphas(garment.alphas), _limbs(scene, garment)
    body, *pieces = alphas[0].numpy()
    starts, cuffs = np.transpose([covered_span(*both, body) for both in zip(limbs, pieces, strict=True)]).tolist()
    areas = garment.pieces.alphas[..., 1:].sum((0, 1))
    if areas.min() > 0.6 * areas.max() and min(cuffs) < 0.6 * max(cuffs):  # the shorter is twisted or hidden
        cuffs = 2 * [max(cuffs)]
    for side in np.flatnonzero(cuffs).tolist():
        least = tube(scene, limbs, side, (starts[side], cuffs[side]), body, LEG if garment.pattern.has_legs else ARM)
        pieces[side][:] = np.maximum(pieces[side], least * dressing.showing[0, 1 + side].numpy())
    coordinates, shares = (x[0].permute(1, 2, 0).numpy() for x in (dressing.coordinates, dressing.shares(alphas)))
    return Cloth(garment, coordinates, alphas[0].numpy(), shares, cuffs)


def _limbs(scene: Scene, garment: Garment) -> list[OnLimb]:
    return scene.legs if garment.pattern.has_legs else scene.arms


def _is_tucked(dressing: Dressing, across: Array, along: Array) -> bool:
    """The flow shows nothing of its body below the pelvis, wherever the garment itself would end."""
    below = (np.abs(across) < FRONT) & (np.abs(along - PELVIS - 0.1) < 0.1)
    return bool(below.any() and dressing.shown[0, 0].numpy()[below].mean() < 0)
