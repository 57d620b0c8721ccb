"""A guarantee: a sleeve or a trouser leg encloses its limb, however narrow or creased it lay in its photo."""

from typing import NamedTuple

import numpy as np

from tryon.backbones.lite.guides import Span, among, coarse
from tryon.backbones.lite.scene import TORSO, Scene
from tryon.imaging import Array, blur, distance_to, resize, signed_distance, size_of
from tryon.perception.body import OnLimb
from tryon.perception.heads import FineLabel

ON_BONE = 0.05  # torso lengths
STEPS = np.arange(0, 2, 0.025)  # along a limb
SHOULDER = 0.08  # along an arm: cloth that starts above this goes over the shoulder
HEM = 0.05  # of a piece's end, which keeps its own outline
SEAM = 2.5  # working pixels by which it overlaps the body
GUSSET = 9.0  # working pixels: a narrower gap between its root and the body is closed
EASE = 0.8  # working pixels between real skin and the cloth's edge


class Build(NamedTuple):
    """A slim limb, in torso lengths, and how real ones are told."""

    along: list[float]
    radii: list[float]
    outward: list[float]  # from the bones to its middle
    widest: float
    free: float  # along it: from here it lies in front of the body
    skin: FineLabel


ARM = Build(
    [0, 0.25, 0.56, 0.72, 1.08],
    [0.085, 0.085, 0.068, 0.066, 0.046],
    [0.02, 0.025, 0.005, 0.01, 0],
    0.17,
    0.25,
    FineLabel.ARM,
)
LEG = Build([0.1, 0.3, 0.85, 1.1, 1.65], [0.17, 0.15, 0.09, 0.09, 0.055], [0, 0, 0, 0, 0], 0.3, 0.3, FineLabel.LEG)


def covered_span(limb: OnLimb, piece: Array, body: Array) -> Span:
    """From where the `piece` or the garment's `body` first covers the bones, to the piece's cuff. Both are alphas.

    The cuff ends the stretch that is best covered, since a raised forearm may pass in front of a short sleeve.
    """
    on_bone = limb.gap < ON_BONE
    own, either = (
        np.histogram(limb.along[on_bone], STEPS, weights=coarse(alpha)[on_bone] - 0.25)[0].clip(-0.5, 0.5)
        for alpha in (piece, np.maximum(piece, body))
    )
    last = int(np.cumsum([0, *own]).argmax())
    return float(STEPS[np.cumsum([0, *either[:last]]).argmin()]), float(STEPS[last])


def slim_limb(limb: OnLimb, side: int, build: Build) -> tuple[Array, Array]:
    """Each cell's distance from its middle, and its radius there."""
    middle = (2 * side - 1) * np.interp(limb.along, build.along, build.outward)
    gap = np.sqrt((limb.gap**2 - 2 * limb.across * middle + middle**2).clip(0))
    return gap, np.interp(limb.along, build.along, build.radii)


def tube(scene: Scene, limbs: list[OnLimb], side: int, span: Span, body: Array, build: Build) -> Array:
    """The alpha of the least cloth over that `span`: the real limb where it is bare, and else a slim one.

    On the garment's `body`, an alpha, it is only the slim one below the armpit, so that no print is hidden.
    """
    labels, limb = scene.labels, limbs[side]
    gap, radius = slim_limb(limb, side, build)
    ends = np.minimum(span[1] - HEM - limb.along, limb.along - span[0] - HEM if span[0] > SHOULDER else 1)
    own = np.minimum(build.widest - gap, limbs[1 - side].gap - limb.gap + 0.05)
    depths = radius - gap, own, ends, limb.along - build.free
    slim, own, ends, free = (TORSO * resize(depth.astype(np.float32), size_of(labels)) for depth in depths)
    figure, skin = (signed_distance(mask) for mask in (labels != FineLabel.BACKGROUND, among(labels, [build.skin])))
    slim, beside = np.minimum(slim, figure), SEAM - signed_distance(body > 0.5)
    whole = blur(np.maximum(slim, np.minimum(skin + EASE, own)).clip(-5, 5), 2.5)
    gusset = np.minimum(GUSSET - distance_to(whole > 0) - distance_to(body > 0.5), np.minimum(-free, figure))
    depth = np.maximum(np.minimum(np.maximum(whole, gusset), beside), np.minimum(slim, free))
    return (np.minimum(depth, ends) + 0.5).clip(0, 1)
