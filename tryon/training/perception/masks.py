"""A training photo's mask of its garment. Each function gives None where it cannot be sure."""

import cv2
import numpy as np

from tryon.datasets.polygons import filled
from tryon.imaging import (
    Array,
    Box,
    blur,
    distance_to,
    grow,
    large_regions,
    largest_region,
    resize,
    shrink,
    size_of,
    touching,
    without_specks,
)
from tryon.perception import Perception
from tryon.perception.cutouts import PIECE
from tryon.training.perception.sam import Sam

NOISE, PALE = 2.5, 20  # levels from the backdrop's colour
LUMA = np.array([0.3, 0.59, 0.11], np.float32)
DOT = 0.07  # of the photo's height: a hole that is less high is a dot or a stripe
TORN = 0.012  # of a mask's area
DEEP = 0.035  # of the photo's height: a print lies at least so far within the outline


def agreed(photo: Array, perception: Perception, sam: Sam) -> Array | None:
    """SAM's mask, where it is much the same as earlier heads'. SAM alone is as sure of a carpet as of a shirt."""
    if not (cutout := perception.cutout(photo)):
        return None
    rough, (in_photo, in_box) = np.zeros(photo.shape[:2], bool), cutout.box.overlap(size_of(photo))
    rough[in_photo] = resize(cutout.matte, cutout.box.size)[in_box] > 0.5
    return _snapped(photo, rough, sam)


def outlined(photo: Array, polygon: list[int], sam: Sam) -> Array:
    """The polygon, with SAM's edge wherever that runs near it."""
    rough = filled(polygon, size_of(photo))
    found, slack = _snapped(photo, rough, sam), 0.015 * max(photo.shape)
    return rough if found is None else (found | shrink(rough, slack)) & grow(rough, slack)


def on_flat_backdrop(photo: Array, sam: Sam) -> Array | None:
    """The garment to the pixel. Pale cloth or a print may leave gaps in its outline, so SAM fills it."""
    difference = blur(photo, 0.7) - np.median(np.concatenate([photo[:, 0], photo[:, -1]]), 0)
    gap = np.maximum(np.abs(difference @ LUMA), 0.3 * np.abs(difference).max(-1))  # compression smears colour
    nearby, around = (cv2.dilate(gap, np.ones((side, side), np.uint8)) for side in (5, 21))
    stands_out = gap > np.maximum(NOISE, np.maximum(0.45 * nearby, 0.08 * around))  # an edge lies half way up
    mask = _with_prints(largest_region(stands_out), gap)
    if not mask.any():
        return None
    is_pale = (gap[mask] < PALE).mean() > 0.06
    if not is_pale and not is_torn(mask, stands_out):
        return mask
    enhanced = (128 + 40 * np.arcsinh(difference / NOISE)).clip(0, 255).astype(np.uint8)
    rough = _with_prints(large_regions(_closed(stands_out, 3 if is_pale else 12), 0.02), gap)
    ((logits, _),) = sam.snapped(enhanced if is_pale else photo, [rough])
    found = large_regions(logits > 0, PIECE)
    if (stands_out & ~grow(found, 5)).sum() > 0.02 * found.sum() or (found & (gap > 1)).sum() < 0.6 * found.sum():
        return None
    mask = largest_region((stands_out & (grow(found, 3) | (gap > 2 * NOISE))) | shrink(found, 1))
    mask = blur(_with_prints(mask, gap), 0.8) > 0.45
    alone = mask[Box.of(mask).overlap(size_of(mask))[0]]
    is_lopsided = (alone & alone[:, ::-1]).sum() < 0.93 * alone.sum()
    return None if is_lopsided or is_torn(mask, stands_out) else mask


def is_torn(mask: Array, stands_out: Array) -> bool:
    """As where a print has the backdrop's colour: it leaves out some of what stands out, or is full of cracks."""
    return bool(max((stands_out & ~grow(mask, 2)).sum(), (_closed(mask, 3) & ~mask).sum()) > TORN * mask.sum())


def _closed(mask: Array, radius: float) -> Array:
    return shrink(grow(mask, radius), radius)


def _with_prints(mask: Array, gap: Array) -> Array:
    """Its holes are filled, but for large, even ones that come near the outline or are slits, as beside a sleeve."""
    outside = touching(np.pad(~mask, 1, constant_values=True), np.pad(np.zeros_like(mask), 1, constant_values=True))
    depth = distance_to(outside[1:-1, 1:-1])
    _, regions, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    flat = np.bincount(regions.ravel(), (gap < 2 * NOISE).ravel()) / stats[:, cv2.CC_STAT_AREA].clip(1)
    shallow = np.bincount(regions.ravel(), (depth < DEEP * len(mask)).ravel()) > 0
    width, height = stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT]
    slit = (height > 2.2 * width) & (height > 0.13 * len(mask))
    gaps = (flat > 0.3) & (shallow | slit) & (height > DOT * len(mask))
    return mask | (~gaps[regions] & (depth > 0))


def _snapped(photo: Array, rough: Array, sam: Sam) -> Array | None:
    ((logits, iou),) = sam.snapped(photo, [rough])
    mask = large_regions(logits > 0, PIECE)
    holes = ~mask & ~without_specks(~mask, round(0.005 * mask.sum()))
    return mask | holes if iou > 0.85 else None
