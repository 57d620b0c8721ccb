"""Photos of garments with a target for each pixel: the backdrop, or which part."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tryon.datasets.garment_labels import BACKDROP, CLOTH, FAULTS, OUTLINES, PARTS, drawn, part_of
from tryon.datasets.sources import Sources, notes
from tryon.datasets.targets import ANY, one_of
from tryon.imaging import Array, grow, large_regions
from tryon.io.photos import read_pixels
from tryon.perception import Perception
from tryon.perception.cutouts import PIECE
from tryon.perception.heads import Kind, Part
from tryon.training.perception.masks import agreed, on_flat_backdrop, outlined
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
    for path in (path for n, (_, path) in enumerate(sources.pairs()) if n % 4 == 0 or path.stem in notes(PARTS)):
        photo = read_pixels(path, "garment")
        yield _garment(path, photo, on_flat_backdrop(photo, sam), one_of(Kind.TOP))


def home(sources: Sources, perception: Perception, sam: Sam, every: int = 1) -> Iterator[Garment]:
    for path, _ in sources.home()[::every]:
        photo, outline = read_pixels(path, "garment"), notes(OUTLINES).get(path.stem)
        mask = outlined(photo, outline, sam) if outline else agreed(photo, perception, sam)
        yield _garment(path, photo, mask, FOLDERS.get(path.parent.name, one_of(Kind.TOP)))


def _garment(path: Path, photo: Array, mask: Array | None, kinds: np.int16) -> Garment:
    parts, faults = notes(PARTS).get(path.stem), notes(FAULTS).get(path.stem)
    if mask is None or faults == []:
        return Garment(photo, np.full(photo.shape[:2], ANY), kinds)
    possible = part_of(Part.BODY, Part.INSIDE) if kinds == one_of(Kind.SKIRT) else CLOTH
    targets = drawn(parts or faults or [], np.full(mask.shape, possible if parts is None else part_of(Part.BODY)))
    mask = large_regions(mask & (targets != BACKDROP), PIECE)
    return Garment(photo, np.where(mask, _loosened(targets), BACKDROP), kinds, parts is not None)


def _loosened(targets: Array) -> Array:
    """A polygon is a pixel or two out, so beside its edge either part will do."""
    near = [part_of(part) * grow((targets & part_of(part)) > 0, 1.5) for part in Part]
    return np.bitwise_or.reduce(near).astype(np.int16)
