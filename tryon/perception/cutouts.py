"""A garment, cut out of its photo."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from tryon.imaging import Array, Box, Size, blur, large_regions, mix, resize, size_of, thumbnail
from tryon.perception.framing import SEEN, torso_length
from tryon.perception.heads import (
    CLOTHES,
    FINE_LABELS,
    GARMENT_SIZE,
    GARMENTS,
    KINDS,
    WORN,
    FineLabel,
    Joint,
    Kind,
    Label,
)
from tryon.perception.subjects import Subject

BACKDROP = np.float32(200)  # the grey behind a cut-out, against which white and black both show
MATTE_SIDE = 768  # at most
PIECE = 0.15  # of the largest piece's area: anything smaller is not part of the garment


class Matte(NamedTuple):
    box: Box  # a square window around the garment
    alpha: Array  # in 0..1, over the window

    def on_grey(self, photo: Array, size: Size) -> Array:
        pixels = mix(np.asarray(BACKDROP), self.box.cut(photo, size), resize(self.alpha, size))
        return pixels.round().astype(np.uint8)


@dataclass(frozen=True)
class Cutout:
    """A garment, in a square window around it."""

    box: Box
    matte: Array  # in 0..1, at the photo's own resolution up to MATTE_SIDE
    pixels: Array  # (224, 224, 3) bytes: the garment on BACKDROP
    features: Tensor  # (384, 16, 16), of those pixels
    part_probs: Array  # (224, 224, len(Part)), which mean nothing off the garment
    kind: Kind
    category: str  # the likeliest that can be worn
    wearer: Subject | None  # in its photo
    outer_logit: float = 0.0  # of being an outer layer, and not a top

    @property
    def worn(self) -> bool:
        return self.wearer is not None

    @cached_property
    def parts(self) -> Array:
        """(224, 224) values of Part."""
        return self.part_probs.argmax(-1).astype(np.uint8)

    @cached_property
    def alpha(self) -> Array:
        """(224, 224) in 0..1"""
        return resize(self.matte, GARMENT_SIZE)


def matte_of(probs: Array, window: Box, photo: Array) -> Matte | None:
    """`probs` of the garment cover the `window`. None if hardly anything stands out."""
    scale = min(1, MATTE_SIDE / max(window.size))
    size = max(1, round(window.width * scale)), max(1, round(window.height * scale))
    in_photo = np.zeros(size[::-1], bool)
    in_photo[Box(0, 0, *size_of(photo)).within(window, size).overlap(size)[0]] = True
    probs = resize(probs, size) * in_photo
    mask = large_regions(probs > 0.5, PIECE)
    if mask.sum() < max(1, 0.01 * in_photo.sum()):
        return None
    alpha = (3 * probs - 1).clip(0, 1) * cv2.dilate(mask.view(np.uint8), np.ones((5, 5), np.uint8))
    box = Box.of(mask).fitted(GARMENT_SIZE, 1.08)
    alpha = thumbnail(box.cut(alpha, box.size, cv2.BORDER_CONSTANT), MATTE_SIDE)
    return Matte(box.outside(window, size).fitted(GARMENT_SIZE), alpha)


def in_context(close: Subject, overview: Subject) -> Subject:
    """A close look at a garment, with what only the `overview` can tell.

    That is whether what looks like a dress is one, or a skirt or a top; and the joints that are out of view.
    """
    clothes = blur(overview.fine_probs_over(close.box, size_of(close.fine_probs))[..., GARMENTS], 2) + 1e-6
    probs = close.fine_probs.copy()
    probs[..., FineLabel.DRESS] = 0
    probs[..., GARMENTS] += close.fine_probs[..., [FineLabel.DRESS]] * clothes / clothes.sum(-1, keepdims=True)
    in_view = (np.abs(close.box.locate(overview.joints[:, :2])) < 0.95).all(1) & (close.joints[:, 2] > SEEN)
    return replace(close, fine_probs=probs, joints=np.where(in_view[:, None], close.joints, overview.joints))


def worn_category(wearer: Subject, on_sale: Array) -> str:
    """Which of a model's garments is on sale: by the area of each in their labels, and by each Kind's logit."""
    upper, lower, dress = np.bincount(wearer.probs.argmax(-1).ravel(), minlength=len(Label))[CLOTHES]
    areas = np.array([upper, lower + dress * _may_be_skirt(wearer), dress])
    evidence = np.log(areas + 0.003 * (upper + lower + dress) + 1)
    evidence += [np.logaddexp.reduce(on_sale[group]) for group in KINDS.values()]
    shown = [(worn_probs(wearer, category) > 0.5).any() for category in KINDS]
    return list(KINDS)[np.where(shown, evidence, -np.inf).argmax()]


def worn_kinds(wearer: Subject, category: str) -> Array:
    """Log-odds of each Kind. The wearer's labels tell an outer layer from a top."""
    kinds = np.where(np.isin(list(Kind), KINDS[category]), 0, -np.inf)
    kinds[[Kind.TOP, Kind.OUTER]] += np.log(wearer.fine_probs[..., [FineLabel.TOP, FineLabel.OUTER]].sum((0, 1)) + 1e-3)
    return kinds


def worn_probs(wearer: Subject, category: str) -> Array:
    """Socks and tights are not part of what is on sale."""
    groups = WORN[category]
    if category == "lower" and _may_be_skirt(wearer):
        groups = [Label.LOWER, Label.DRESS]
    elif category == "upper" and wearer.is_person and _may_be_skirt(wearer):
        groups = [Label.UPPER]
    labels = [fine for label in groups for fine in FINE_LABELS[label] if fine != FineLabel.LEGWEAR]
    return wearer.fine_probs[..., labels].sum(-1)


def _may_be_skirt(wearer: Subject) -> bool:
    """Only the chest tells a dress from a skirt. If that is out of view or under a top, the label stands for both."""
    areas = np.bincount(wearer.probs.argmax(-1).ravel(), minlength=len(Label))
    return bool(areas[Label.DRESS] > areas[Label.LOWER]) and not (wearer.is_person and _has_dress_on_chest(wearer))


def _has_dress_on_chest(wearer: Subject) -> bool:
    (x, y, _), torso = wearer.joints[Joint.NECK], torso_length(wearer.joints)
    chest = Box.around(x, y + 0.3 * torso, 0.2 * torso, 0.2 * torso)
    return bool(wearer.fine_probs_over(chest, (4, 4))[..., FineLabel.DRESS].mean() > 0.5)
