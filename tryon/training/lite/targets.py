"""The true dressing map of a paired photo, from its labels and fitted garment coordinates."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from tryon.backbones.lite import layout
from tryon.backbones.lite.layout import as_channel, light_of
from tryon.imaging import Array, blur, distance_to, grow, shrink, spread, without_specks
from tryon.perception.heads import Label
from tryon.training import tables
from tryon.training.lite.fitting import fit, is_top
from tryon.training.tables import Row, Table

TUCKED = 0.87  # a top that shows less than this share of its length is tucked in


def true_maps(pairs: Table) -> Iterator[Row]:
    torch.manual_seed(0)
    for rows in torch.arange(tables.length(pairs)).split(16):
        some = tables.take(pairs, rows)
        coordinates, parts, misfit = fit(some)
        columns = (
            coordinates,
            parts,
            some["labels"],
            is_top(some["labels"]),
            some["person_pixels"],
            some["garment_pixels"],
        )
        for i in range(len(rows)):
            yield _true_map(*(column[i].numpy() for column in columns)) | {"misfit": misfit[i]}


def _true_map(
    coordinates: Array, parts: Array, labels: Array, top: Array, person: Array, garment: Array
) -> dict[str, Array]:
    alpha = garment[..., 3] > 127
    product = np.dstack([spread(garment[..., :3], shrink(alpha, 1.5)), alpha.astype(np.float32)])
    coordinates[0, ..., 1] += _neckline_drop(coordinates[0], top & (parts == 0), person, product)
    at = np.take_along_axis(coordinates, parts[None, ..., None], 0)[0]
    warped = _read(product, at)

    # Behind hair, hands, the face and bags, the nearest visible thing goes on; cloth only within the garment's outline.
    # Specks, slivers and cloth far off the garment are labelling errors, and count as hidden.
    top = without_specks(top & grow(warped[..., 3] > 0.5, 5), 80)
    skin = (labels == Label.SKIN) & grow(shrink(labels >= Label.SKIN, 1), 2)
    others = (without_specks(labels == label, 20) for label in (Label.LOWER, Label.BACKGROUND))
    visible = [top, without_specks(skin, 15), *others]
    gaps = np.stack([distance_to(mask) for mask in visible])
    behind_hair, within = labels == Label.HAIR, warped[..., 3] > 0.5
    gaps[0] += 99 * (behind_hair & ~within)
    gaps[3] += 99 * (behind_hair & within)
    nearest = gaps.argmin(0)

    dressing = np.zeros((layout.CHANNELS, *labels.shape), np.float32)
    dressing[layout.COORDINATES] = coordinates.transpose(0, 3, 1, 2).reshape(6, *labels.shape).clip(-1.5, 1.5)
    dressing[layout.LIMBS] = [as_channel(parts == 1), as_channel(parts == 2)]
    dressing[[layout.CLOTH, layout.SKIN, layout.OTHER]] = [blur(as_channel(nearest == i), 0.6) for i in range(3)]
    dressing[layout.SHADING] = _shading(light_of(person), light_of(warped[..., :3]), shrink(top, 1))
    dressing[layout.TONE] = _tone(light_of(person), labels)

    middle = top & (parts == 0) & (np.abs(at[..., 0]) < 0.15)
    length = np.flatnonzero(alpha[:, 56:72].any(1)).max(initial=1) / layout.GARMENT_SIDE * 2
    shown = (np.quantile(at[middle, 1], 0.99) + 1) / length if middle.any() else 1.0
    return {"map": dressing.astype(np.float16), "tucked": np.array(shown < TUCKED)}


def _neckline_drop(at: Array, torso: Array, person: Array, product: Array) -> Array:
    """How much lower to read the garment around the neck.

    The fit tends to take the back of the collar, which a product photo shows, for its front. So try each drop,
    and keep the one at which the band under the neckline is as light or dark as in the photo.
    """
    rows, columns = np.nonzero(torso & (np.abs(at[..., 0]) < 0.04))
    if not len(rows):
        return np.zeros(torso.shape, np.float32)
    y, x = np.indices(torso.shape, np.float32)
    bump = np.exp(-(((x - columns[0]) / 13) ** 2 + ((y - rows[0]) / 20) ** 2)) * 2 / layout.GARMENT_SIDE
    band = torso & ~shrink(torso, 5) & (np.abs(x - columns[0]) < 7) & (y < rows[0] + 6)

    def mismatch(drop: int) -> float:
        gap = light_of(person) - light_of(_read(product, at + np.dstack([0 * bump, drop * bump]))[..., :3])
        gap = np.abs(gap - np.median(gap[torso]))[band & shrink(torso, 1)]
        return gap.clip(max=2).sum() / max(1, len(gap)) + 0.012 * abs(drop - 3)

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


def _tone(light: Array, labels: Array) -> Array:
    skin = shrink(labels >= Label.SKIN, 1)
    gain = light - (np.median(light[skin]) if skin.any() else 0)
    known = skin & (labels == Label.SKIN)
    return (spread(gain[..., None], known)[..., 0] * np.exp(-distance_to(known) / 8)).clip(-2, 1.5)
