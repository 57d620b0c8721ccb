"""Maps of trousers, shorts and skirts. No photo pairs them with a wearer, so each is drawn round a real pair of legs.

Its length and width follow from the garment's own outline, so the network learns to read them there.
"""

from collections.abc import Iterator

import numpy as np

from tryon.backbones.lite.layout import GARMENT_SIDE, ROWS
from tryon.datasets.tables import Row, Table
from tryon.imaging import Array, distance_to
from tryon.training.lite.legs import CROTCH, WAIST, Legs, X, halves, plain_legs, smoothed
from tryon.training.lite.matching import example, is_tidy
from tryon.training.lite.people import Cut
from tryon.training.lite.prompts import hem_style, random_hem
from tryon.training.lite.skeleton import TO_ANKLE
from tryon.training.lite.targets import dressing_map

WAISTBAND = 0.76  # the width of one that lies flat, in torso lengths
WORN = 0.7  # a tube's width from the front, as a share of its width laid flat
INSET = 0.94  # the sides of a flat garment lie round the body
LENGTHS = {Cut.TROUSERS: (1.95, 3.4), Cut.SHORTS: (1.15, 2.0), Cut.SKIRT: (1.2, 2.8)}  # else it is badly cut out
WEARERS = {Cut.TROUSERS: 7, Cut.SHORTS: 11, Cut.SKIRT: 14}  # for each garment
TOLD = 0.22  # the share that is cut or stretched to a length that the prompt tells


def bottom_rows(figures: Table, home: Table, first_garment: int) -> Iterator[Row]:
    rng, wearers = np.random.default_rng(0), list(plain_legs(figures))
    for g, cut in enumerate(home["cut"].tolist()):
        alpha = home["garment_pixels"][g, ..., 3].numpy() > 127
        if cut not in LENGTHS or not wearers or not is_tidy(alpha):
            continue
        flat, (shortest, longest) = flat_length(alpha), LENGTHS[cut]
        own = TO_ANKLE + 0.03 if cut == Cut.TROUSERS else np.clip(flat, 1.33, TO_ANKLE)
        for _ in range(WEARERS[cut] * (shortest < flat < longest)):
            told = rng.random() < TOLD and cut != Cut.SHORTS
            length = random_hem(rng) if told else own
            i, legs = wearer_for(length, wearers, rng)
            used = (length - WAIST) / (own - WAIST) if cut == Cut.TROUSERS else 1
            dressing = drawn(legs, alpha, length, cut != Cut.SKIRT, used)
            yield example(i, first_garment + g, "lower", hem_style(length), told, map=dressing, tucked=legs.shows_waist)


def wearer_for(length: float, wearers: list[tuple[int, Legs]], rng: np.random.Generator) -> tuple[int, Legs]:
    """A short garment goes mostly to bare legs, whose light is real."""
    odds = np.array([1 + 3.0 * (legs.is_bare == (length < 2.2)) for _, legs in wearers])
    return wearers[rng.choice(len(wearers), p=odds / odds.sum())]


def flat_length(alpha: Array) -> float:
    """From the neck to the hem, in torso lengths, taking the waistband as the measure."""
    top, bottom = ends(alpha)
    return float(WAIST + WAISTBAND * (bottom - top) / _waistband(alpha))


def ends(alpha: Array) -> tuple[int, int]:
    """The first row and the one past the last, without a hanger or a drawstring."""
    widths = alpha.sum(1)
    wide = np.flatnonzero(widths > 0.45 * np.median(widths[widths > 0]))
    return int(wide[0]), int(np.flatnonzero(widths > 0.15 * widths.max())[-1]) + 1


def skirt(legs: Legs, flat: Array, start: float, length: float) -> tuple[Array, Array, Array]:
    """A skirt from `start` down, whose half-width at each row is `flat` torso lengths when laid out.

    Returns its mask, each pixel's place across it in -1..1, and its place down it in 0..1.
    """
    spare = (WORN * flat * legs.torso - legs.hull).clip(0)
    half = smoothed(legs.hull + 0.5 + 0.55 * legs.torso * np.tanh(spare / (0.7 * legs.torso)), 2)
    across = (X - legs.centre[:, None]) / half[:, None]
    sag = 0.03 + 0.25 * np.interp(length, legs.along, (half - legs.hull) / legs.torso)  # the sides of a hem ride up
    down = (legs.along[:, None] - start) / (length - start - sag * np.minimum(across**2, 1.5))
    return (np.abs(across) < 1) & (down < 1), across, down


def hem_rows(alpha: Array, u: Array) -> Array:
    """The garment's lower edge under each of the columns `u`. Laid flat, a flared hem is an arc."""
    lowest, bottom = len(alpha) - alpha[::-1].argmax(0), ends(alpha)[1]
    columns = np.flatnonzero(alpha.any(0) & (lowest > 0.68 * bottom))
    return np.interp(u, columns, smoothed(lowest[columns].clip(max=bottom), 3)) - 0.5


def corner_row(alpha: Array) -> int:
    """Where a flared hem meets the sides."""
    widths, bottom = alpha.sum(1), ends(alpha)[1]
    low = widths[int(0.7 * bottom) : bottom]
    return int(0.7 * bottom) + int(np.flatnonzero(low >= 0.94 * low.max())[-1])


def rounded(cloth: Array) -> Array:
    """Shading that turns away at the sides."""
    return 0.15 - 0.9 * np.exp(-distance_to(~cloth) / 3)


def drawn(legs: Legs, alpha: Array, length: float, has_legs: bool, used: float = 1.0) -> Array:
    """`used` is the share of the garment's length that is worn."""
    top, bottom = ends(alpha)
    down = (legs.along - legs.waist) / (length - legs.waist) * used
    if has_legs:  # crotch goes to crotch, if the photo shows it
        split = np.flatnonzero(~alpha[top + 8 : bottom, GARMENT_SIDE // 2 - 1 : GARMENT_SIDE // 2 + 1].all(1))
        worn = min((CROTCH + 0.04 - legs.waist) / (length - legs.waist) * used, 0.85)
        shown = np.clip((split[0] + 8) / (bottom - top), worn, min(1.5 * worn, 0.9)) if len(split) else worn
        down = np.interp(down, [-1, 0, worn, 1, 2], [-1, 0, shown, 1, 2])
    v = top + down * ((bottom if has_legs else corner_row(alpha)) - top)
    left, right, half = (np.interp(v, np.arange(GARMENT_SIDE), row) for row in outline(alpha))
    scale = WAISTBAND / _waistband(alpha)

    if has_legs:
        radius = smoothed(np.clip(WORN * half * scale * legs.torso, legs.radius + 0.5, 0.26 * legs.torso), 3)
        radius = np.where(legs.along < CROTCH, np.minimum(radius, legs.radius + 1.5), radius)
        radius = smoothed(radius, 2)
        sides = np.array([[-1], [1]])
        across = (X - (legs.middles + 0.5 * sides * (radius - legs.radius))[..., None]) / radius[:, None]
        slant = np.interp(length, [1.3, 1.9], [0.035, 0.008])  # the leg of a pair of shorts is longer inside
        ends_at = length - slant * sides[..., None] * across - 0.015 * across**2
        seat = (np.abs(X - legs.centre[:, None]) < (legs.hull - 1)[:, None]) & (legs.along < CROTCH)[:, None]
        cloth = ((np.abs(across) < 1) & (legs.along[:, None] < ends_at)).any(0) | seat
        parts = 1 + (legs.middles.mean(0)[:, None] < X)
        u = np.stack([left, right])[..., None] + INSET * half[:, None] * across
        u, v = np.stack([u.mean(0), *u]), np.broadcast_to(v[:, None], cloth.shape)
    else:
        cloth, across, down = skirt(legs, 2 * half * scale, legs.waist, length)
        u = ((left + right)[:, None] / 2 + INSET * 2 * half[:, None] * across)[None].repeat(3, 0)
        hem = hem_rows(alpha, GARMENT_SIDE / 2 + INSET * alpha[corner_row(alpha)].sum() / 2 * across)
        parts, v = np.zeros(cloth.shape, int), top + down * (hem - top)
    shading = legs.shading if has_legs and legs.shading is not None else rounded(cloth)
    cloth &= (legs.along > legs.waist - 0.3)[:, None]  # it goes on behind the top, so the map suits a shorter top too
    at = np.stack([u, np.broadcast_to(v, u.shape)], -1) / GARMENT_SIDE * 2 - 1
    return dressing_map(at, parts, np.stack([cloth, legs.skin & ~cloth, np.zeros_like(cloth)]), shading, legs.tone)


def _waistband(alpha: Array) -> int:
    top, bottom = ends(alpha)
    return int(np.ptp(np.flatnonzero(alpha[top : top + 4 + (bottom - top) // 14].any(0)))) + 1


def outline(alpha: Array) -> list[Array]:
    """`halves` for every row: the legs, whether they touch or not. Rows near a slanted hem repeat a whole one."""
    widths, (top, bottom) = alpha.sum(1), ends(alpha)
    rows = [y for y in range(top, bottom - 1) if widths[y] > 0.85 * widths[max(top, y - 12) : y + 6].max()] or [top]
    return [smoothed(np.interp(np.arange(ROWS), rows, values), 3.5) for values in halves(alpha, np.array(rows))]
