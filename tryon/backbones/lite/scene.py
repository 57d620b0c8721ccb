"""What the renderer needs from the two photos, whatever the map."""

from dataclasses import dataclass

import numpy as np

from tryon.imaging import Array, Box, blur, mix, resize, shrink, spread
from tryon.perception import Cutout, Subject
from tryon.perception.outlines import sharpened

WORK_SIZE = (384, 512)  # masks are worked out at this size; cloth and photo keep their own resolution


@dataclass(frozen=True)
class Scene:
    photo: Array
    box: Box
    pixels: Array  # the box at WORK_SIZE
    shares: Array  # (len(Label), 512, 384)
    cloth: Array  # the garment's window, its colours continued past its outline


def prepare_scene(photo: Array, subject: Subject, garment: Array, cutout: Cutout) -> Scene:
    pixels = subject.box.cut(photo, WORK_SIZE)
    side = min(cutout.box.width, round(0.7 * subject.box.height))  # about as large as it will be drawn
    return Scene(photo, subject.box, pixels, sharpened(subject.shares, pixels), _cloth(garment, cutout, side))


def _cloth(garment: Array, cutout: Cutout, side: int) -> Array:
    """No backdrop can leak into the result, because none is left."""
    inside = shrink(cutout.alpha > 0.5, 1.5)
    around = resize(spread(cutout.pixels, inside), (side, side))
    alpha = resize(blur(inside, 0.6), (side, side))
    return mix(around, cutout.box.cut(garment, (side, side)), (2 * alpha - 1).clip(0, 1)).round().astype(np.uint8)
