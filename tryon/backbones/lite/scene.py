"""What the renderer needs from the two photos, whatever the map."""

from dataclasses import dataclass

import cv2
import numpy as np

from tryon.backbones.lite.cloth import continued_cloth, straps
from tryon.backbones.lite.layout import light_of
from tryon.imaging import Array, Box, blur, grow, shrink, without_specks
from tryon.perception import Cutout, Subject
from tryon.perception.framing import SEEN
from tryon.perception.heads import ARMS, Joint, Label
from tryon.perception.outlines import sharpened

WORK_SIZE = (384, 512)  # masks are worked out at this size; cloth and photo keep their own resolution
CLOTHES = [Label.UPPER, Label.LOWER, Label.DRESS]
REPLACED = {"upper": [Label.UPPER, Label.DRESS], "lower": [Label.LOWER], "dress": CLOTHES}
IN_FRONT = [Label.HAIR, Label.FACE, Label.HAND, Label.ACCESSORY]
SPECK = 500  # working pixels; a smaller island in the old garment is a print or a button


@dataclass(frozen=True)
class Scene:
    photo: Array
    box: Box
    pixels: Array  # the box at WORK_SIZE, like the next four
    labels: Array
    old: Array  # the garment to replace
    behind: Array  # 0 on the face, hair, hands and bags, which stay in front; else 1
    folds: Array  # light to add to the map's shading
    cloth: Array  # the new garment's window, its colours continued past its outline
    straps: Array  # a soft mask, in the same window


def prepare_scene(photo: Array, subject: Subject, garment: Array, cutout: Cutout, category: str) -> Scene:
    pixels = subject.box.cut(photo, WORK_SIZE)
    shares = sharpened(subject.shares, pixels)
    labels = shares.argmax(0).astype(np.uint8)
    old = _tidied(np.isin(labels, REPLACED[category]), labels)
    labels[old & ~np.isin(labels, REPLACED[category])] = REPLACED[category][0]
    front = blur(shares[IN_FRONT].sum(0) * ~old * grow(without_specks(np.isin(labels, IN_FRONT), 200), 4), 0.8)
    # Next to the old garment a half-covered pixel holds some of its colour, so only sure pixels stay in front.
    behind = (1.25 + 0.75 * np.minimum(4 * blur(old, 1.5), 1) - 2.1 * front).clip(0, 1) * (labels != Label.FACE)
    behind[: _mouth_row(subject)] = 0
    side = min(cutout.box.width, round(0.7 * subject.box.height))  # about as large as it will be drawn
    return Scene(
        photo,
        subject.box,
        pixels,
        labels,
        old,
        behind,
        _folds(pixels, old),
        continued_cloth(garment, cutout, side),
        straps(cutout),
    )


def _mouth_row(subject: Subject) -> int:
    """No garment reaches above this working row, unless an arm is raised."""
    rows, seen = (
        (subject.joints[:, 1] - subject.box.top) * WORK_SIZE[1] / subject.box.height,
        subject.joints[:, 2] > SEEN,
    )
    raised = seen & (rows < rows[Joint.NECK])
    if not seen[Joint.NOSE] or raised[ARMS[0][1:] + ARMS[1][1:]].any():
        return 0
    return max(0, round(0.8 * rows[Joint.NOSE] + 0.2 * rows[Joint.NECK]))


def _tidied(old: Array, labels: Array) -> Array:
    """The old garment with the specks in and on it, and without stray specks of its own."""
    on_skin = blur(labels >= Label.SKIN, 3) > blur(labels == Label.LOWER, 3)  # such as a strap
    old = without_specks(old, SPECK) | (old & on_skin)
    beside = blur(old, 3)
    for group in ([Label.HAIR], [Label.ACCESSORY], [Label.SKIN, Label.FACE, Label.HAND], [Label.LOWER]):
        mask = np.isin(labels, group)
        _, regions, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
        areas = stats[:, cv2.CC_STAT_AREA]
        touching = np.bincount(regions[mask], beside[mask], len(areas)) / areas.clip(1)
        old |= mask & ((areas < SPECK) & (touching > 0.18))[regions]
    return old


def _folds(pixels: Array, old: Array) -> Array:
    """The broad creases of a plain old garment, which follow this body. None if a print or lace might show through."""
    inside = shrink(old, 5)
    if not inside.any():
        return np.zeros(old.shape, np.float32)
    light, weight = light_of(pixels), shrink(old, 2)
    near, wide = (blur(light * weight, sigma) / (blur(weight, sigma) + 1e-4) for sigma in (2.5, 12))
    detail = np.quantile(np.abs(light - near)[inside], 0.995)
    return (near - wide).clip(-0.4, 0.25) * blur(inside, 2.5) * np.clip((0.6 - detail) / 0.2, 0, 1)
