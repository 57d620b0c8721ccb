"""Photos of garments with a target for each pixel: the backdrop, or which part."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from tryon.datasets.garment_labels import BACKDROP, CLOTH, FAULTS, PARTS, drawn, part_of
from tryon.datasets.sources import Sources, notes
from tryon.datasets.targets import ANY, one_of
from tryon.imaging import Array, blur, grow, large_regions, largest_region, resize, size_of, without_specks
from tryon.io.photos import read_pixels
from tryon.perception import Perception
from tryon.perception.cutouts import PIECE
from tryon.perception.heads import Kind, Part
from tryon.training.perception.sam import Sam

FOLDERS = {
    "dress": one_of(Kind.DRESS),
    "hat": one_of(Kind.OTHER),
    "hoodie": one_of(Kind.TOP, Kind.OUTER),
    "outwear": one_of(Kind.OUTER),
    "pants": one_of(Kind.LEGGED),
    "shoes": one_of(Kind.OTHER),
    "shorts": one_of(Kind.LEGGED),
    "skirt": one_of(Kind.SKIRT),
}


@dataclass(frozen=True)
class Garment:
    photo: Array
    targets: Array  # (H, W): sets of the backdrop and the parts; ANY all over if the outline is not known
    kinds: np.int16  # a set of Kind
    has_parts: bool = False

    @property
    def mask(self) -> Array:
        return (self.targets & BACKDROP) == 0


def products(sources: Sources, perception: Perception, sam: Sam) -> Iterator[Garment]:
    """All are tops on white, so a few are enough."""
    for path in (path for n, (_, path) in enumerate(sources.pairs()) if n % 5 == 0 or path.stem in notes(PARTS)):
        photo = read_pixels(path, "garment")
        mask = _on_flat_backdrop(photo)
        yield _garment(path, photo, _agreed(photo, perception, sam) if mask is None else mask, one_of(Kind.TOP))


def home(sources: Sources, perception: Perception, sam: Sam, every: int = 1) -> Iterator[Garment]:
    for path, _ in sources.home()[::every]:
        photo = read_pixels(path, "garment")
        yield _garment(path, photo, _agreed(photo, perception, sam), FOLDERS.get(path.parent.name, one_of(Kind.TOP)))


def _garment(path: Path, photo: Array, mask: Array | None, kinds: np.int16) -> Garment:
    parts, faults = notes(PARTS).get(path.stem), notes(FAULTS).get(path.stem)
    if mask is None or faults == []:
        return Garment(photo, np.full(photo.shape[:2], ANY), kinds)
    possible = part_of(Part.BODY, Part.INSIDE) if kinds == one_of(Kind.SKIRT) else CLOTH
    targets = drawn(parts or faults or [], np.full(mask.shape, possible if parts is None else part_of(Part.BODY)))
    mask = large_regions(mask & (targets != BACKDROP), PIECE)
    return Garment(photo, np.where(mask, targets, BACKDROP), kinds, parts is not None)


def _agreed(photo: Array, perception: Perception, sam: Sam) -> Array | None:
    """SAM's mask, where it is much the same as earlier heads'. SAM alone is as sure of a carpet as of a shirt."""
    if not (cutout := perception.cutout(photo)):
        return None
    rough, (in_photo, in_box) = np.zeros(photo.shape[:2], bool), cutout.box.overlap(size_of(photo))
    rough[in_photo] = resize(cutout.matte, cutout.box.size)[in_box] > 0.5
    ((logits, iou),) = sam.snapped(photo, [rough])
    mask = large_regions(logits > 0, PIECE)
    holes = ~mask & ~without_specks(~mask, round(0.005 * mask.sum()))
    return mask | holes if iou > 0.85 else None


def _on_flat_backdrop(photo: Array) -> Array | None:
    """The garment to the pixel; None unless all of it stands out from the backdrop."""
    backdrop = np.median(np.concatenate([photo[:, 0], photo[:, -1]]), 0)
    gap = np.abs(blur(photo, 0.7) - backdrop).max(-1)
    mask, faint = largest_region(gap > 20), largest_region(gap > 3)
    _, regions, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    flat = np.bincount(regions.ravel(), (gap < 2.5).ravel()) / stats[:, cv2.CC_STAT_AREA].clip(1)
    prints = ~mask & (flat < 0.3)[regions]  # a pale logo or label is seldom as even as the backdrop
    mask |= prints
    if not mask.any() or (faint & ~grow(mask, 4)).sum() > 0.01 * mask.sum():
        return None
    local = cv2.dilate(gap, np.ones((5, 5), np.uint8))  # an edge lies half way between its two sides
    return mask & ((gap > 0.45 * local) | ~grow(~mask, 2) | prints)
