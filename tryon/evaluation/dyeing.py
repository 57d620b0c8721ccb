"""Garments dyed green, so that a result's cloth can be measured without a model's labels."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tryon.errors import TryOnError
from tryon.imaging import Array, grow, large_regions, mix, resize
from tryon.io.photos import read_pixels
from tryon.perception import Perception
from tryon.perception.heads import Part
from tryon.request import Person
from tryon.result import Result

DYE = np.array([15, 165, 50], np.float32)
SIDE, MARGIN = 512, 128


def dyed(path: Path, category: str, perception: Perception, longer: float = 1.0, wider: float = 1.0) -> Image.Image:
    """On white. The lower half of its body is stretched, so that the whole is `longer` and the hem is `wider`."""
    photo = read_pixels(path, "garment")
    if not (cutout := perception.cutout(photo, category)):
        raise TryOnError("No garment was found.")
    grey, alpha = cutout.box.cut(photo, (SIDE, SIDE)).mean(-1) + 40, resize(cutout.matte, (SIDE, SIDE))
    light = (grey / np.median(grey[alpha > 0.5])).clip(0.6, 1.3).astype(np.float32)
    sleeves = resize(np.isin(cutout.parts, [Part.LEFT_LIMB, Part.RIGHT_LIMB]).astype(np.float32), (SIDE, SIDE)) > 0.5
    body, sleeves = (np.dstack([DYE * light[..., None], alpha * part]) for part in (~sleeves, grow(sleeves, 2)))
    top, bottom = np.flatnonzero((body[..., 3] > 0.5).any(1))[[0, -1]]
    y, x = np.indices((SIDE + 2 * MARGIN,) * 2, np.float32) - MARGIN
    middle = (top + bottom) / 2
    y = np.where(y > middle, middle + (y - middle) / (2 * longer - 1), y)
    at = np.dstack([SIDE / 2 + (x - SIDE / 2) / np.interp(y, [middle, bottom], [1, wider]), y]).astype(np.float32)
    picture = np.full(3, 255, np.float32)
    for layer in cv2.remap(body, at, None, cv2.INTER_LINEAR), np.pad(sleeves, [(MARGIN, MARGIN)] * 2 + [(0, 0)]):
        picture = mix(picture, layer[..., :3], layer[..., 3])
    return Image.fromarray(picture.round().astype(np.uint8))


def dye_in(picture: Image.Image | Array) -> Array:
    red, green, blue = np.moveaxis(np.asarray(picture, np.float32), -1, 0)
    return (green > 2 * red + 15) & (green > 1.6 * blue + 10)


def worn_dye(person: Person, result: Result) -> Array:
    return large_regions(dye_in(result.image) & ~dye_in(person.pixels), 0.03)
