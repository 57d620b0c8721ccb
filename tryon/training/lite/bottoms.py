"""Garment coordinates for worn trousers, shorts and skirts: each row of the outline maps to a row of the garment's."""

from dataclasses import dataclass

import numpy as np

from tryon.backbones.lite.layout import COLUMNS, GARMENT_SIDE, ROWS
from tryon.imaging import Array, blur, grow, without_specks
from tryon.perception.heads import Label
from tryon.training.lite.targets import Regions, nearest_region

WAIST = 0.75  # below the neck, in torso lengths, like the next three
SHOWN = (0.5, 0.92)  # where a waistband may show
LONGEST_TOP = 1.3
WAISTBAND = 0.76  # the width of one that lies flat
INSET = 0.94  # the sides of a flat garment lie round the body


@dataclass(frozen=True)
class Worn:
    regions: Regions
    waist: int  # rows
    hem: int
    length: float  # from the neck to the hem, in torso lengths
    flare: float  # the hem's width over the hips'
    shows_waist: bool


def worn_bottom(labels: Array, body: Array, is_dress: bool) -> Worn | None:
    """None if too much is hidden. `body` (H, W, 2) is across and along the torso. A dress serves as a skirt."""
    across, along = np.moveaxis(body, -1, 0)
    kinds = [Label.LOWER, Label.DRESS, *[Label.UPPER] * is_dress]
    cloth = without_specks(np.isin(labels, kinds) & (along > (WAIST if is_dress else SHOWN[0])), 40)
    middle, by_row = np.abs(across) < 0.25, along[:, COLUMNS // 2]
    rows = np.flatnonzero((cloth & middle).sum(1) > 0.55 * middle.sum(1))
    if len(rows) < 4 or by_row[rows[0]] > LONGEST_TOP:
        return None
    widths = cloth.sum(1)
    hem = int(np.flatnonzero(widths > 0.3 * np.median(widths[rows])).max()) + 1
    hidden = np.isin(labels, [Label.ACCESSORY, Label.UPPER])[rows[0] + 3 : hem].sum()
    if hidden > 0.3 * widths[rows[0] :].sum() or by_row[hem - 1] < 1.2:
        return None
    shows_waist = bool(by_row[rows[0]] < SHOWN[1])
    waist = int(rows[0]) if shows_waist else int(np.searchsorted(by_row, WAIST))

    # The garment goes on upward behind the top, so that the map suits a shorter top too.
    first = rows[2]
    centre, half = np.median(across[first, cloth[first]]), np.clip(np.ptp(across[first, cloth[first]]) / 2, 0.24, 0.4)
    half = half * (1 - 0.3 * (by_row[first] - along).clip(0, 0.5))
    hips = (np.arange(ROWS)[:, None] <= first) & (along > by_row[waist] - 0.3) & (np.abs(across - centre) < half)
    legs = (labels == Label.SKIN) & (np.arange(ROWS)[:, None] > min(hem - 6, int(np.searchsorted(by_row, 1.45))))
    legs = without_specks(legs & ~grow(labels == Label.HAND, 2), 15)
    empty = (labels == Label.BACKGROUND) & ~hips | (along < by_row[waist] - 0.3)
    regions = nearest_region(cloth | hips, legs, np.zeros_like(cloth), empty)
    flare = widths[max(rows[0], hem - 6) : hem].max() / max(1, widths[first : first + 4].max())
    return Worn(regions, waist, hem, float(by_row[hem - 1]), float(flare), shows_waist)


def garment_shape(alpha: Array) -> tuple[float, float]:
    """The `length` and `flare` that a bottom would have when worn."""
    top, bottom = _ends(alpha)
    widths = alpha.sum(1)
    waistband = np.ptp(np.flatnonzero(alpha[top : top + 4 + (bottom - top) // 14].any(0))) + 1
    hem = widths[bottom - (bottom - top) // 6 : bottom].max()
    length = WAIST + WAISTBAND * (bottom - top) / waistband
    length += 0.15 * np.clip((length - 1.9) / 0.3, 0, 1)  # long trousers are meant to reach the shoes
    return float(length), float(hem / (1.15 * waistband))


def coordinates(worn: Worn, alpha: Array, has_legs: bool, used: float = 1.0) -> tuple[Array, Array]:
    """(3, H, W, 2) coordinates and the part at each pixel. `used` is the share of the garment's length that is worn."""
    top, bottom = _ends(alpha)
    v = top + (np.arange(ROWS) + 0.5 - worn.waist) / (worn.hem - worn.waist) * used * (bottom - top)
    left, right, half = _halves(worn.regions[0], worn.waist, worn.hem)[..., None]
    on_left, on_right, on_half = (
        np.interp(v, np.arange(GARMENT_SIDE), row)[:, None] for row in _halves(alpha, top, bottom)
    )
    x = np.arange(COLUMNS) + 0.5
    span = (on_right - on_left + 2 * on_half) / (right - left + 2 * half)
    body = (on_left + on_right) / 2 + INSET * span * (x - (left + right) / 2)
    legs = [on + on_half / half * (x - at) for on, at in ((on_left, left), (on_right, right))]
    u = np.stack([body, *(legs if has_legs else [body, body])])
    at = np.stack([u, np.broadcast_to(v[:, None], u.shape)], -1) / GARMENT_SIDE * 2 - 1
    return at.astype(np.float32), (1 + (x > (left + right) / 2)) * has_legs


def _ends(alpha: Array) -> tuple[int, int]:
    """The first row and the one past the last, without a hanger or a drawstring."""
    widths = alpha.sum(1)
    wide = np.flatnonzero(widths > 0.6 * np.median(widths[widths > 0]))
    return int(wide[0]), int(np.flatnonzero(widths > 0.15 * widths.max())[-1]) + 1


def _halves(mask: Array, top: int, bottom: int) -> Array:
    """(3, H): for each row, the middle of the left half, that of the right, and half the width of each.

    These are the legs, whether they touch or not. Rows near a slanted hem repeat the last whole one.
    """
    widths = mask.sum(1)
    rows = [y for y in range(top, bottom - 1) if widths[y] > 0.8 * widths[max(top, y - 5) : y + 6].max()] or [top]
    found = [[*np.quantile(np.flatnonzero(mask[y]) + 0.5, [0.25, 0.75]), widths[y] / 4] for y in rows]
    every = np.stack([np.interp(np.arange(len(mask)), rows, values) for values in np.transpose(found)], 1)
    return np.stack([blur(column[:, None], 3.5)[:, 0] for column in every.T])
