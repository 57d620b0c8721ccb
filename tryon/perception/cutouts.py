"""A garment, cut out of its photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from tryon.imaging import Array, Box, blur, largest_region, mix, resize, size_of
from tryon.perception.heads import GARMENT_SIZE, WORN, Label
from tryon.perception.outlines import sharpened

BACKDROP = np.float32(200)  # the grey behind a cut-out, against which white and black both show


@dataclass(frozen=True)
class Cutout:
    """A garment, in a square window around it."""

    box: Box
    pixels: Array  # (224, 224, 3) bytes: the garment on BACKDROP
    alpha: Array  # (224, 224) in 0..1
    kind: str  # one of KINDS
    category: str  # the likeliest kind that can be worn


def cut_out(photo: Array, window: Box, scores: Array, kind: str, category: str) -> Cutout | None:
    """`scores` cover the `window`, and are positive on the garment."""
    scale = max(1, window.height / 512)
    size = max(1, round(window.width / scale)), max(1, round(window.height / scale))
    in_photo = np.zeros(size[::-1], bool)
    in_photo[Box(0, 0, *size_of(photo)).within(window, size).overlap(size)[0]] = True
    mask = largest_region((resize(scores, size) > 0) & in_photo)
    if mask.sum() < max(1, 0.01 * in_photo.sum()):
        return None
    x, y, w, h = cv2.boundingRect(mask.astype(np.uint8))
    small = Box.around(x + w / 2, y + h / 2, 1.08 * max(w, h), 1.08 * max(w, h))
    alpha = small.cut(mask.astype(np.float32), GARMENT_SIZE, cv2.BORDER_CONSTANT)
    side = round(small.width * scale)
    box = Box(window.left + round(small.left * scale), window.top + round(small.top * scale), side, side)
    pixels = mix(np.asarray(BACKDROP), box.cut(photo, GARMENT_SIZE), alpha).round().astype(np.uint8)
    return Cutout(box, pixels, alpha, kind, category)


def worn_category(probs: Array) -> str:
    """A dress if the person wears one, else their top."""
    areas = probs.sum((0, 1))
    return "dress" if areas[Label.DRESS] > areas[Label.UPPER] + areas[Label.LOWER] else "upper"


def worn_scores(probs: Array, pixels: Array, category: str) -> Array:
    return blur(sharpened(probs, pixels)[WORN[category]].sum(0), 0.8) - 0.5
