"""Labelled views of garments, from which the garment head learns its cut-out and kind."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from tryon.datasets.sources import UNKNOWN, Sources
from tryon.imaging import Array, Box, blur, grow, largest_region, mix, resize, shrink, size_of
from tryon.io.photos import read_pixels
from tryon.perception import Perception
from tryon.perception.heads import GARMENT_SIZE, KINDS
from tryon.training.lite.matching import is_tidy
from tryon.training.perception.views import View, relit

GARMENT_LABEL_SIZE = (128, 128)
CATALOGUE = {"skirt": 5, "dress": 3, "pants": 1}  # views on white of each; of other kinds, two


def garment_views(sources: Sources, rng: np.random.Generator) -> Iterator[View]:
    """Product photos, as they are or pasted on home backgrounds, and home photos with only their kind."""
    home = sources.home()
    for _, path in sources.pairs():
        photo = read_pixels(path, "garment")
        mask, clean = _product_mask(photo)
        if clean and home and rng.random() < 0.7:
            photo, mask = _pasted(photo, mask, home, rng)
        if clean or _solidity(mask) > 0.8:  # else part of a white garment was lost
            yield _garment_view(photo, mask.astype(np.uint8), "upper", rng.uniform(0.9, 1.2))
    for path, kind in home:
        photo = read_pixels(path, "garment")
        corners = np.full(photo.shape[:2], UNKNOWN, np.uint8)
        edge = max(1, min(corners.shape) // 25)
        for rows in (slice(edge), slice(-edge, None)):
            corners[rows, :edge] = corners[rows, -edge:] = 0
        yield _garment_view(photo, corners, kind, 1.0)


def catalogue_views(sources: Sources, rng: np.random.Generator, perception: Perception) -> Iterator[View]:
    """Home garments cut out and laid on white. Every real product photo is a top, so white would else mean "top"."""
    for path, kind in sources.home():
        copies = CATALOGUE.get(path.parent.name, 2)
        photo = read_pixels(path, "garment")
        if not copies or not (cutout := perception.cutout(photo)):
            continue
        cloth, alpha = cutout.box.cut(photo, GARMENT_SIZE), blur(shrink(cutout.alpha > 0.5, 1), 0.6)
        for _ in range(copies):
            garment = _ironed(cloth, rng) if rng.random() < 0.5 else relit(cloth[..., rng.permutation(3)], rng)
            picture = mix(np.full(3, rng.uniform(228, 255)), garment, alpha)[:, :: rng.choice([-1, 1])]
            picture = resize(picture.astype(np.uint8), (int(len(picture) * rng.uniform(0.75, 1.05)), len(picture)))
            margins = [(int(rng.uniform(2, 30)),) * 2] * 2
            picture = np.pad(picture, [*margins, (0, 0)], "edge")
            yield _garment_view(picture, np.full(picture.shape[:2], UNKNOWN, np.uint8), kind, 1.0)


def home_views(sources: Sources, rng: np.random.Generator, perception: Perception) -> Iterator[View]:
    """Home garments that earlier heads cut out tidily, as they are and on other backdrops."""
    home = sources.home()
    for path, kind in home:
        photo = read_pixels(path, "garment")
        if not (cutout := perception.cutout(photo)) or not is_tidy(cutout.alpha > 0.5, 0.89):
            continue
        in_photo, in_box = cutout.box.overlap(size_of(photo))
        mask = np.zeros(photo.shape[:2], bool)
        mask[in_photo] = resize(cutout.alpha, cutout.box.size)[in_box] > 0.5
        rim = grow(mask, 0.01 * len(mask)) & ~shrink(mask, 0.01 * len(mask))
        yield _garment_view(photo, np.where(rim, UNKNOWN, mask).astype(np.uint8), kind, 1.0)
        for _ in range(1 if kind == "upper" else 3):
            cloth, alpha = cutout.box.cut(photo, GARMENT_SIZE), shrink(cutout.alpha > 0.5, 1)
            pasted, mask = _pasted(cloth, alpha, home, rng)
            yield _garment_view(pasted, mask.astype(np.uint8), kind, rng.uniform(0.95, 1.1))


def _ironed(cloth: Array, rng: np.random.Generator) -> Array:
    """In one new colour, with only a trace of its creases and print, as clean as a shop's photo."""
    light = np.log(blur(cloth.mean(-1), rng.uniform(0.6, 2)) + 20)
    relief = ((light - blur(light, 12)) * rng.uniform(0.2, 0.7)).clip(-0.3, 0.15)
    return ((rng.uniform(10, 190) + rng.uniform(0, 60, 3)) * np.exp(relief)[..., None]).clip(0, 255)


def _garment_view(photo: Array, mask: Array, kind: str, zoom: float) -> View:
    width, height = size_of(photo)
    box = Box.around(width / 2, height / 2, zoom * max(width, height), zoom * max(width, height))
    mask = resize(box.cut(mask, box.size), GARMENT_LABEL_SIZE, nearest=True)
    return {"pixels": box.cut(photo, GARMENT_SIZE), "mask": mask, "kind": np.array(KINDS.index(kind))}


def _product_mask(photo: Array) -> tuple[Array, bool]:
    """The garment on a flat backdrop, and whether it stands out enough for the outline to be exact."""
    backdrop = np.median(np.concatenate([photo[:, 0], photo[:, -1]]), 0)
    gap = np.abs(blur(photo, 0.7) - backdrop).max(-1)
    contrast = float(np.median(gap[gap > 3])) if (gap > 3).any() else 0.0
    if contrast > 30:
        mask = gap > min(0.25 * contrast, 20)
        _, regions, stats, _ = cv2.connectedComponentsWithStats((~mask).astype(np.uint8), connectivity=4)
        flat = np.bincount(regions.ravel(), (gap < 2.5).ravel()) / stats[:, cv2.CC_STAT_AREA].clip(1)
        return largest_region(mask | (flat < 0.5)[regions]), True
    outline = largest_region(shrink(grow(gap > 2.5, 3), 3.5))
    return ~largest_region(~outline), False


def _solidity(mask: Array) -> float:
    """The share of its convex hull that the mask fills; 0 for a speck."""
    return mask.sum() / cv2.contourArea(cv2.convexHull(np.argwhere(mask))) if mask.mean() > 0.15 else 0.0


def _backdrop(home: list[tuple[Path, str]], side: int, rng: np.random.Generator) -> Array:
    """Tiled from a corner of a home photo."""
    photo = np.rot90(read_pixels(home[rng.integers(len(home))][0]), int(rng.integers(4)))
    corner = np.ascontiguousarray(photo[: int(0.14 * min(photo.shape[:2])), : int(0.2 * min(photo.shape[:2]))])
    corner = resize(corner, (int(side * rng.uniform(0.2, 0.6)), int(side * rng.uniform(0.2, 0.5))))
    return Box(0, 0, side, side).cut(corner, (side, side), cv2.BORDER_REFLECT).astype(np.float32)


def _pasted(photo: Array, mask: Array, home: list[tuple[Path, str]], rng: np.random.Generator) -> tuple[Array, Array]:
    """The garment, recoloured, turned and with a shadow, on a backdrop. It may lie on a rug or a sheet, too."""
    side = max(mask.shape)
    backdrop = _backdrop(home, side, rng)
    if rng.random() < 0.5:
        rug = np.zeros((side, side), np.uint8)
        middle, size = side * rng.normal(0.5, 0.07, 2), side * rng.uniform(0.45, 1.15, 2)
        cv2.fillConvexPoly(rug, cv2.boxPoints((tuple(middle), tuple(size), rng.normal(0, 6))).astype(np.int32), (1,))
        backdrop = mix(backdrop, _backdrop(home, side, rng), blur(rug, 0.8))
    if rng.random() < 0.2:
        backdrop[:] = rng.uniform(190, 255) + rng.normal(0, 3, 3)
    move = cv2.getRotationMatrix2D((mask.shape[1] / 2, mask.shape[0] / 2), rng.normal(0, 5), rng.uniform(0.7, 1.15))
    move[0] *= rng.uniform(0.9, 1.35)
    move[0, 2] += side / 2 - move[0] @ (mask.shape[1] / 2, mask.shape[0] / 2, 1)
    alpha = cv2.warpAffine(blur(shrink(mask, 1), 0.6), move, (side, side))
    garment = cv2.warpAffine(relit(photo[..., rng.permutation(3)], rng), move, (side, side))
    shadow = np.roll(blur(alpha, rng.uniform(2, 8)), rng.integers(-8, 9, 2), (0, 1)) * rng.uniform(0, 0.6)
    light = resize(rng.uniform(0.75, 1.05, (3, 3)).astype(np.float32), (side, side))
    picture = mix(backdrop * (1 - shadow[..., None]), garment, alpha) * light[..., None]
    return picture.clip(0, 255).astype(np.uint8), alpha > 0.5
