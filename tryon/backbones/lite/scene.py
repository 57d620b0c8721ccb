"""What the renderer needs from the two photos, whatever the map."""

from dataclasses import dataclass

import cv2
import numpy as np

from tryon.imaging import Array, Box, blur, grow, largest_region, mix, resize, shrink, spread
from tryon.perception import Cutout, Subject
from tryon.perception.heads import Label
from tryon.perception.outlines import sharpened

WORK_SIZE = (384, 512)  # masks are worked out at this size; cloth and photo keep their own resolution
REPLACED = {
    "upper": [Label.UPPER, Label.DRESS],
    "lower": [Label.LOWER],
    "dress": [Label.UPPER, Label.LOWER, Label.DRESS],
}
IN_FRONT = [Label.HAIR, Label.FACE, Label.HAND, Label.ACCESSORY]
SPECK = 500  # working pixels; a smaller island in the old garment is a print or a button


@dataclass(frozen=True)
class Scene:
    photo: Array
    box: Box
    pixels: Array  # the box at WORK_SIZE, like the next three
    labels: Array
    old: Array  # the garment to replace
    behind: Array  # 0 on the face, hair, hands and bags, which stay in front; else 1
    cloth: Array  # the new garment's window, its colours continued past its outline


def prepare_scene(photo: Array, subject: Subject, garment: Array, cutout: Cutout, category: str) -> Scene:
    pixels = subject.box.cut(photo, WORK_SIZE)
    shares = sharpened(subject.shares, pixels)
    labels = shares.argmax(0).astype(np.uint8)
    old = _tidied(np.isin(labels, REPLACED[category]), labels)
    labels[old & ~np.isin(labels, REPLACED[category])] = REPLACED[category][0]
    front = blur(shares[IN_FRONT].sum(0) * ~old, 0.8)
    # Next to the old garment a half-covered pixel holds some of its colour, so only sure pixels stay in front.
    behind = (1.25 + 0.75 * np.minimum(4 * blur(old, 1.5), 1) - 2.1 * front).clip(0, 1) * (labels != Label.FACE)
    side = min(cutout.box.width, round(0.7 * subject.box.height))  # about as large as it will be drawn
    return Scene(photo, subject.box, pixels, labels, old, behind, _cloth(garment, cutout, side))


def _tidied(old: Array, labels: Array) -> Array:
    """The old garment with the specks in and on it, and without stray specks of its own."""
    _, regions, stats, _ = cv2.connectedComponentsWithStats(old.astype(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    old = old & ((areas >= SPECK)[regions] | (blur(labels >= Label.SKIN, 3) > blur(labels == Label.LOWER, 3)))
    beside = blur(old, 3)
    for group in ([Label.HAIR], [Label.ACCESSORY], [Label.SKIN, Label.FACE, Label.HAND], [Label.LOWER]):
        mask = np.isin(labels, group)
        _, regions, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
        areas = stats[:, cv2.CC_STAT_AREA]
        touching = np.bincount(regions[mask], beside[mask], len(areas)) / areas.clip(1)
        old |= mask & ((areas < SPECK) & (touching > 0.18))[regions]
    return old


def _cloth(garment: Array, cutout: Cutout, side: int) -> Array:
    """No backdrop can leak into the result, because none is left."""
    pixels = cutout.box.cut(garment, (side, side))
    small = resize(pixels, cutout.alpha.shape)
    inside = shrink(_without_backdrop(cutout.alpha > 0.5, small), 1.5)
    around = resize(spread(small, inside if inside.any() else cutout.alpha), (side, side))
    alpha = resize(blur(inside, 0.6), (side, side))
    return mix(around, pixels, (2 * alpha - 1).clip(0, 1)).round().astype(np.uint8)


def _without_backdrop(mask: Array, pixels: Array) -> Array:
    """Follow a flat backdrop into the gaps that the cut-out is too coarse for, such as under the arms."""
    outside = pixels[grow(mask, 6) & ~mask]
    if not len(outside):
        return mask
    flat = np.abs(pixels - np.median(outside, 0)).max(-1) <= 5
    if flat[shrink(mask, 4)].sum() > 0.05 * mask.sum():  # the garment is that colour too
        return mask
    middle = np.abs(np.linspace(-1, 1, len(mask))) < 0.3  # where a print of that colour would be
    _, regions = cv2.connectedComponents(((flat | ~mask) & ~middle).astype(np.uint8), connectivity=4)
    gaps = np.isin(regions, np.unique(regions[largest_region(~mask) & ~middle]))
    return mask & ~gaps
