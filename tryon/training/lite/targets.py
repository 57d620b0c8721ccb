"""The true dressing map of a photo, from its labels and fitted garment coordinates."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from tryon.backbones.lite import layout
from tryon.backbones.lite.layout import as_channel, light_of
from tryon.datasets import tables
from tryon.datasets.tables import Row, Table
from tryon.imaging import Array, blur, distance_to, grow, shrink, spread, without_specks
from tryon.perception.heads import Label
from tryon.training.lite.fitting import fit, garment_of
from tryon.training.lite.skeleton import is_full_length

TUCKED = 0.87  # a top that shows less than this share of its length is tucked in
TYPICAL_DROP = 3
Regions = Array  # (3, H, W) masks of the garment, skin and other clothes, continued behind what hides them


def true_maps(pairs: Table, same_garment: bool = True) -> Iterator[Row]:
    """For tops and dresses. Without `same_garment`, each wearer's garment is only of a like shape."""
    torch.manual_seed(0)
    for rows in torch.arange(tables.length(pairs)).split(16):
        some = tables.take(pairs, rows)
        coordinates, parts, misfit = fit(some, same_garment)
        columns = coordinates, parts, some["labels"], garment_of(some), some["person_pixels"], some["garment_pixels"]
        for i in range(len(rows)):
            arrays = [column[i].numpy() for column in columns]
            yield _true_map(arrays, same_garment, is_full_length(some["joints"])) | {"misfit": misfit[i]}


def nearest_region(*visible: Array, handicaps: Array | float = 0) -> Regions:
    """`visible` are the garment, skin, other clothes and background. Behind all else, the nearest of them goes on."""
    nearest = (np.stack([distance_to(mask) for mask in visible]) + handicaps).argmin(0)
    return nearest == np.arange(3)[:, None, None]


def dressing_map(coordinates: Array, parts: Array, regions: Regions, shading: Array, tone: Array) -> Array:
    dressing = np.zeros((layout.CHANNELS, *parts.shape), np.float32)
    dressing[layout.COORDINATES] = coordinates.transpose(0, 3, 1, 2).reshape(6, *parts.shape).clip(-1.5, 1.5)
    dressing[layout.LIMBS] = [as_channel(parts == 1), as_channel(parts == 2)]
    dressing[layout.REGIONS] = region_channels(regions)
    dressing[layout.SHADING], dressing[layout.TONE] = shading, tone
    return dressing.astype(np.float16)


def region_channels(regions: Regions) -> Array:
    return np.stack([blur(as_channel(mask), 0.6) for mask in regions])


def own_shading(light: Array, known: Array) -> Array:
    """The light on a worn garment whose product photo is not known. A print leaves only a trace of it."""
    if not known.any():
        return np.zeros_like(light)
    gain = (light - np.median(light[known])) * known
    near = blur(gain, 1.5) / (blur(known, 1.5) + 1e-4)
    busy = np.quantile(np.abs(gain - near)[known], 0.85) + 0.25 * np.quantile(np.abs(near)[known], 0.95)
    return spread((gain.clip(-1.2, 0.8) * np.clip((0.9 - busy) / 0.4, 0.1, 0.9))[..., None], known)[..., 0]


def skin_tone(light: Array, labels: Array) -> Array:
    skin = shrink(labels >= Label.SKIN, 1)
    gain = light - (np.median(light[skin]) if skin.any() else 0)
    known = skin & (labels == Label.SKIN)
    return (spread(gain[..., None], known)[..., 0] * np.exp(-distance_to(known) / 8)).clip(-2, 1.5)


def _true_map(arrays: list[Array], same_garment: bool, full_length: bool) -> dict[str, Array]:
    coordinates, parts, labels, top, person, garment = arrays
    alpha, light = garment[..., 3] > 127, light_of(person)
    product = np.dstack([spread(garment[..., :3], shrink(alpha, 1.5)), alpha.astype(np.float32)])
    drop = _neckline_drop(
        coordinates[0], top & (parts == 0), light if same_garment else None, product, 1 - full_length / 2
    )
    coordinates[0, ..., 1] += drop
    at = np.take_along_axis(coordinates, parts[None, ..., None], 0)[0]
    warped = _read(product, at)

    # Behind hair, cloth goes on only within the garment's outline.
    # Specks, slivers and cloth far off the garment are labelling errors, and count as hidden.
    within = warped[..., 3] > 0.5
    other = without_specks((labels == Label.LOWER) & ~top, 20)
    top = without_specks(top & grow(within, 5), 80)
    skin = without_specks((labels == Label.SKIN) & grow(shrink(labels >= Label.SKIN, 1), 2), 15)
    handicaps = np.zeros((4, *labels.shape))
    handicaps[[0, 3]] = 99 * (labels == Label.HAIR) * np.stack([~within, within])
    regions = nearest_region(top, skin, other, without_specks(labels == Label.BACKGROUND, 20), handicaps=handicaps)
    known = shrink(top, 1)
    shading = _shading(light, light_of(warped[..., :3]), known) if same_garment else own_shading(light, known)

    middle = top & (parts == 0) & (np.abs(at[..., 0]) < 0.15)
    length = np.flatnonzero(alpha[:, 56:72].any(1)).max(initial=1) / layout.GARMENT_SIDE * 2
    shown = (np.quantile(at[middle, 1], 0.99) + 1) / length if middle.any() else 1.0
    dressing = dressing_map(coordinates, parts, regions, shading, skin_tone(light, labels))
    return {"map": dressing, "tucked": np.array(shown < TUCKED)}


def _neckline_drop(at: Array, torso: Array, light: Array | None, product: Array, scale: float) -> Array:
    """How much lower to read the garment around the neck. `scale` is the person's size against a half-length one's.

    The fit tends to take the back of the collar, which a product photo shows, for its front. So try each drop,
    and keep the one at which the band under the neckline is as light or dark as in the photo, if that is known.
    """
    rows, columns = np.nonzero(torso & (np.abs(at[..., 0]) < 0.04))
    if not len(rows):
        return np.zeros(torso.shape, np.float32)
    y, x = np.indices(torso.shape, np.float32)
    bump = np.exp(-(((x - columns[0]) / 13) ** 2 + ((y - rows[0]) / (20 * scale)) ** 2)) * 2 / layout.GARMENT_SIDE
    if light is None:
        return TYPICAL_DROP * scale * bump
    band = torso & ~shrink(torso, 5) & (np.abs(x - columns[0]) < 7) & (y < rows[0] + 6)

    def mismatch(drop: int) -> float:
        gap = light - light_of(_read(product, at + np.dstack([0 * bump, drop * bump]))[..., :3])
        gap = np.abs(gap - np.median(gap[torso]))[band & shrink(torso, 1)]
        return gap.clip(max=2).sum() / max(1, len(gap)) + 0.012 * abs(drop - TYPICAL_DROP)

    return min(range(9), key=mismatch) * bump


def _read(product: Array, at: Array) -> Array:
    places = layout.in_pixels(at, product).astype(np.float32)
    return cv2.remap(product, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _shading(worn: Array, product: Array, known: Array) -> Array:
    """Folds where the garment is plain; only the broad light where a print would be mistaken for them."""
    weight = blur(known, 3) + 1e-4
    gain = worn - blur(product * known, 3) / weight
    busy = blur(np.abs(product - blur(product, 2)) * known, 2) / (blur(known, 2) + 1e-4)
    plain = np.exp(-((busy / 0.14) ** 2)) * known
    level = np.median(gain[known]) if known.any() else 0
    broad = level + blur((gain - level).clip(-1, 1) * known * (0.1 + plain), 5) / (
        blur(known * (0.1 + plain), 5) + 0.03
    )
    return spread((broad + plain * (gain - broad).clip(-1.5, 1))[..., None], known)[..., 0].clip(-2, 1.5)
