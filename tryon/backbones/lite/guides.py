"""What the painter sees. Pictures are at the scene's working size, or COARSE times smaller."""

from collections.abc import Sequence
from enum import IntEnum

import cv2
import numpy as np

from tryon.imaging import Array, Size, resize, signed_distance, size_of, spread
from tryon.perception.body import ARM_BONES, OnLimb, nearer
from tryon.perception.heads import GARMENTS, FineLabel

COARSE = 4
EDGE = 4.0  # the working pixels, to each side of an outline, over which its signed distance runs from -1 to 1
WRIST, TIP = 1.1, 9.0  # along an arm; and past the end of any limb
FLANK = 0.24  # across the trunk: within this, an arm that goes behind the body is hidden
Span = tuple[float, float]  # along a limb, what shows bare: from its cuff to where it goes behind the body, or to TIP


class Layer(IntEnum):
    """What the painter may put at a pixel."""

    BACKGROUND = 0
    SKIN = 1
    OTHER = 2  # the clothes and shoes that the person keeps
    CLOTH = 3  # the new garment


LABELS = {
    Layer.BACKGROUND: [FineLabel.BACKGROUND],
    Layer.SKIN: [FineLabel.TORSO, FineLabel.FACE, FineLabel.HAND, FineLabel.ARM, FineLabel.LEG],
    Layer.OTHER: [*GARMENTS, FineLabel.SHOES],
}
USUAL = np.array([[200, 200, 200], [190, 140, 115], [45, 52, 70]], np.float32)  # for a layer that the photo lacks
FILLS, BONES = 3 * len(LABELS), 8
FINE_GUIDES, COARSE_GUIDES, FITTING_GUIDES = 9, FILLS + BONES + 2, BONES + 8


def among(labels: Array, group: list[FineLabel]) -> Array:
    return cv2.LUT(labels, np.isin(np.arange(256), group).view(np.uint8)).view(bool)


def coarse_size(picture: Array) -> Size:
    return picture.shape[1] // COARSE, len(picture) // COARSE


def coarse(mask: Array) -> Array:
    """The share of each coarse cell that the mask covers."""
    return resize(mask.astype(np.float32, copy=False), coarse_size(mask))


def bone_maps(arms: list[OnLimb], legs: list[OnLimb], across: Array, along: Array) -> Array:
    """(h, w, BONES): where each coarse cell lies on the nearer arm, on the nearer leg, and on the trunk."""
    maps = []
    for limb in nearer(arms), nearer(legs):
        near = (1 - limb.gap / 0.3).clip(0)
        maps += [2 * near, (3 * near).clip(max=1) * (2 * limb.along - 1), 12 * near * limb.across]
    return np.dstack([*maps, (2.5 * np.abs(across)).clip(max=2) - 1, along - 0.8])


def bare_limbs(limbs: list[OnLimb], spans: Sequence[Span]) -> Array:
    """Near each limb, positive within its span and negative elsewhere. Over the trunk, no outline tells."""
    pairs = zip(limbs, spans, strict=True)
    limb = nearer([x._replace(along=np.minimum(x.along - cuff, end - x.along)) for x, (cuff, end) in pairs])
    return 2 * (1 - limb.gap / 0.2).clip(0) * np.tanh(limb.along / 0.1)


def by_hidden_bone(arms: list[OnLimb], behind: Array) -> Array:
    """Where the nearest bone is one that is `behind` the body: (2, 2) flags, for each arm's upper bone and forearm."""
    side = (arms[1].gap <= arms[0].gap).astype(int)
    return behind[side, (nearer(arms).along > ARM_BONES[0]).astype(int)]


def bare_arms(arms: list[OnLimb], spans: Sequence[Span], behind: Array, clothes: Array, across: Array) -> Array:
    """`bare_limbs`, in which a bone that is `behind` shows only beside the trunk and its `clothes`."""
    bare, on_body = bare_limbs(arms, spans), clothes | (np.abs(across) < FLANK)
    return np.where(by_hidden_bone(arms, behind) & on_body, -np.abs(bare), bare)


def coarse_guides(pixels: Array, labels: Array, hole: Array, bones: Array, bare: Array, colour: Array) -> Array:
    """(h, w, COARSE_GUIDES): each layer's known colours continued smoothly, how light the cloth is, and the body."""
    small, fills = resize(pixels, coarse_size(pixels)), []
    for layer, group in LABELS.items():
        known = coarse(among(labels, group) & ~hole) > 0.99
        if layer == Layer.SKIN:
            known &= _like_the_face(small, coarse(labels == FineLabel.FACE) > 0.99)
        fills.append(spread(small, known) if known.any() else np.broadcast_to(USUAL[layer], small.shape))
    lightness = np.full(small.shape[:2], np.mean(colour), np.float32)
    return np.dstack([np.dstack([*fills, lightness]) / np.float32(127.5) - 1, bones, bare]).astype(np.float32)


def _like_the_face(colours: Array, face: Array) -> Array:
    """In hue and lightness, in any light. A hand may wear a glove, and a leg tights."""
    logs = np.log(colours + np.float32(15))
    gaps = logs - (np.median(logs[face], 0) if face.any() else logs)
    return (gaps.mean(-1) > -0.9) & (np.ptp(gaps, axis=-1) < 0.35)


def fine_guides(pixels: Array, labels: Array, hole: Array, cloth: Array, skin: Array) -> Array:
    """(H, W, FINE_GUIDES): the known pixels and what they show, the hole, and the new garment's outline.

    `skin` is real skin in the hole. It is painted again for its colour, and its outline must run on.
    """
    known = ~hole
    groups = [among(labels, group) & known for group in (*LABELS.values(), [FineLabel.HAND])]
    groups[Layer.SKIN] |= skin & ~cloth
    shown = (pixels / np.float32(127.5) - 1) * known[..., None]
    return np.dstack([shown, hole, *groups, (signed_distance(cloth) / EDGE).clip(-1, 1)]).astype(np.float32)


def fitting_guides(cloth: Array, figure: Array, bulky: Array, labels: Array, bones: Array) -> Array:
    """(h, w, FITTING_GUIDES). The first three are coarse masks: the new garment, the person, and their outer layer.

    The `labels` are those of what stays.
    """
    groups = [FineLabel.HAIR], [FineLabel.FACE], [FineLabel.HAND], [FineLabel.SHOES], GARMENTS
    return np.dstack(
        [soft_outline(cloth), soft_outline(figure), bulky, *(coarse(among(labels, g)) for g in groups), bones]
    )


def depth_in(cover: Array) -> Array:
    """A signed distance, in cells, that keeps where within a cell the outline runs."""
    distance = signed_distance(cover > 0.5)
    return np.where(np.abs(distance) < 1, cover - 0.5, distance)


def soft_outline(cover: Array) -> Array:
    return (depth_in(cover) / 3).clip(-1, 1).astype(np.float32)


def padded(picture: Array, multiple: int, least: Size = (0, 0)) -> Array:
    """At the right and the bottom, by repeating the edge."""
    right, below = (max(-side % multiple, room - side) for side, room in zip(size_of(picture), least, strict=True))
    return np.pad(picture, [(0, below), (0, right), *[(0, 0)] * (picture.ndim - 2)], "edge")
