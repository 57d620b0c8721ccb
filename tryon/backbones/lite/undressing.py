"""Which pixels are the garment to replace. Lengths are in working pixels."""

import cv2
import numpy as np

from tryon.imaging import Array, blur, grow, touching, without_specks
from tryon.perception.heads import CLOTHES, WORN, Label

SPECK = 500  # a smaller island in the old garment is a print or a button
PATCH = 3000  # a smaller island of the old garment's own colour is part of it
WAIST, HIPS = 0.72, 1.05  # below the neck, in torso lengths


def old_garment(labels: Array, pixels: Array, along: Array, category: str) -> Array:
    """Corrects `labels` in place to agree."""
    if category == "lower":  # the bodice of a dress stays, as a top
        labels[(labels == Label.DRESS) & (along > WAIST)] = Label.LOWER
        labels[labels == Label.DRESS] = Label.UPPER
    bottom = labels == Label.LOWER  # what does not reach the hips is a belt or a sleeve
    if (hips := bottom & (along > HIPS)).any():
        labels[bottom & ~touching(bottom, hips)] = Label.UPPER
    old = np.isin(labels, WORN[category])
    on_skin = blur(labels >= Label.SKIN, 3) > blur(bottom, 3)  # such as a strap
    old = without_specks(old, SPECK) | (old & on_skin)
    face = np.median(pixels[labels == Label.FACE], 0) if (labels == Label.FACE).any() else None
    if face is not None and old.any():  # black cloth passes for dark skin, but not beside a much lighter face
        dark = (labels == Label.SKIN) & (cv2.blur(pixels, (5, 5)).max(-1) < 0.3 * face.max())
        old |= touching(dark, dark & grow(old, 3)) & (np.quantile(pixels[old].max(-1), 0.3) < 0.4 * face.max())
    kept = [label for label in CLOTHES if label not in WORN[category]]
    for group in ([Label.HAIR], [Label.ACCESSORY], [Label.SKIN, Label.FACE, Label.HAND], kept):
        mask = np.isin(labels, group)
        if group == [Label.HAIR]:
            mask &= ~touching(mask, grow(labels == Label.FACE, 6))
        old |= _islands(mask, old, pixels, face if Label.SKIN in group else None)
    if category != "lower":  # a small "accessory" on the shoulder is a strap
        small = (labels == Label.ACCESSORY) & ~without_specks(labels == Label.ACCESSORY, 2 * SPECK)
        old |= small & ~touching(small, small & (np.abs(along - 0.1) > 0.3))
    labels[old & ~np.isin(labels, WORN[category])] = WORN[category][0]
    return old


def _islands(mask: Array, old: Array, pixels: Array, skin: Array | None) -> Array:
    """The regions of `mask` that are small and lie against the old garment. One near the colour `skin` is real skin."""
    _, regions, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    areas = stats[:, cv2.CC_STAT_AREA]
    contact = np.bincount(regions[mask], blur(old, 3)[mask], len(areas)) / areas.clip(1)
    found = (areas < SPECK) & (contact > 0.18)
    for region in np.flatnonzero((areas < PATCH) & (contact > 0.015) & ~found):
        island = regions == region
        if (around := grow(island, 10) & old).any():
            colour = np.median(pixels[island], 0)
            is_skin = skin is not None and np.abs(colour - skin).max() < 70
            found[region] = not is_skin and np.abs(colour - np.median(pixels[around], 0)).max() < 28
    return mask & found[regions]
