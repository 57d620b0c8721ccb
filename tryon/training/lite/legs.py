"""A figure's hips and legs, row by row, whatever it wears. Lengths are in torso lengths unless they say otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tryon.backbones.lite.layout import COLUMNS, ROWS, light_of
from tryon.datasets.tables import Table
from tryon.imaging import Array, blur, grow, shrink, without_specks
from tryon.perception.heads import Label
from tryon.training.lite.people import Cut
from tryon.training.lite.skeleton import TO_ANKLE, on_body
from tryon.training.lite.targets import own_shading, skin_tone

WAIST = 0.75  # below the neck, like the next two
SHOWN = (0.5, 0.92)  # where a waistband may show
CROTCH = 1.22
RADIUS = ([0.7, 1.05, 1.25, 1.55, 1.95, 2.2, 2.5, 2.65], [0.135, 0.175, 0.17, 0.138, 0.1, 0.103, 0.066, 0.058])
X = np.arange(COLUMNS) + 0.5


@dataclass(frozen=True)
class Legs:
    along: Array  # (H,): each row's distance below the neck
    torso: float  # a torso length, in columns
    middles: Array  # (2, H): the column of each leg's middle. Above the crotch, each is half of the trunk
    radius: Array  # (H,), in columns
    skin: Array  # (H, W): the legs, as if bare
    tone: Array  # (H, W)
    shading: Array | None  # (H, W): the light on long trousers, if the figure wears them
    waist: float
    shows_waist: bool
    is_bare: bool

    @property
    def centre(self) -> Array:
        return smoothed(self.middles.mean(0), 6)

    @property
    def hull(self) -> Array:
        """(H,): half the width, in columns, of a tube that hangs from the hips and holds both legs."""
        reach = np.abs(self.middles - self.centre).max(0) + self.radius
        hips = np.maximum.accumulate(reach * (self.along > WAIST))
        return smoothed(np.maximum(reach, hips * np.interp(self.along, [1.2, 2.2], [1, 0.82])), 3)


def plain_legs(figures: Table) -> Iterator[tuple[int, Legs]]:
    """Those figures whose legs show their shape."""
    for i, cut in enumerate(figures["cut"].tolist()):
        if cut != Cut.UNKNOWN:
            body = on_body(figures["joints"][i, None])[0][0, 0].numpy()
            light = light_of(figures["person_pixels"][i].numpy())
            if legs := _legs(figures["labels"][i].numpy(), body, light, Cut(cut)):
                yield i, legs


def halves(mask: Array, rows: Array) -> Array:
    """(3, len(rows)): the middle of the mask's left half, that of its right, and half the width of each."""
    return np.transpose([[*np.quantile(np.flatnonzero(mask[y]) + 0.5, [0.25, 0.75]), mask[y].sum() / 4] for y in rows])


def smoothed(values: Array, sigma: float) -> Array:
    return blur(values[:, None], sigma)[:, 0]


def _legs(labels: Array, body: Array, light: Array, cut: Cut) -> Legs | None:
    along, trunk = body[:, COLUMNS // 2, 1], np.abs(body[..., 0]).argmin(1) + 0.5
    torso = float(2 * COLUMNS / ROWS / np.diff(along).mean())  # the window is 1:2
    usual = torso * np.interp(along, *RADIUS)
    near = np.abs(body[..., 0]) < 0.6
    bare = without_specks((labels == Label.SKIN) & ~grow(labels == Label.HAND, 2) & near & (along > 1.4)[:, None], 15)
    trousers = without_specks((labels == Label.LOWER) & near, 40) & (cut in (Cut.TROUSERS, Cut.SHORTS))
    size = (bare | trousers).sum(1) / 4 / usual
    hidden = (np.isin(labels, [Label.UPPER, Label.DRESS, Label.LOWER, Label.ACCESSORY]) & ~trousers & near).sum(1)
    rows = np.flatnonzero((size > 0.68) & (size < 1.5) & (hidden < 8) & (along > 1) & (along < TO_ANKLE))
    if len(rows) < 12 or along[rows[0]] > 1.85 or along[rows[-1]] < 2.3 or np.median(size[rows]) > 1.3:
        return None

    # Above the first clear row, the legs run to the hips.
    top, every = np.searchsorted(along, WAIST), np.arange(ROWS)
    found = halves(bare | trousers, rows)
    hips = [top] if along[rows[0]] < 1.3 else [top, np.searchsorted(along, 1.05)]
    lines = [
        np.interp(every, [*hips, *rows], [*(trunk[hips] + side * usual[hips]), *seen])
        for side, seen in zip((-1, 1), found, strict=False)
    ]
    middles = np.stack([smoothed(line, 3) for line in lines])
    radius = usual * smoothed(np.interp(every, rows, size[rows].clip(0.85, 1.08)), 6)
    shows = np.isin(every, rows) & (bare.sum(1) > 4 * trousers.sum(1))
    drawn = (np.abs(X - middles[..., None]) < radius[:, None]).any(0) & ((along > 1) & (along < 2.75))[:, None]

    middle = np.abs(body[..., 0]) < 0.25
    band = along[((labels == Label.LOWER) & middle).sum(1) > 0.55 * middle.sum(1)].min(initial=9)
    shows_waist = bool(cut != Cut.DRESS and SHOWN[0] < band < SHOWN[1])
    return Legs(
        along,
        torso,
        middles,
        radius,
        np.where(shows[:, None], bare, drawn),
        skin_tone(light, labels),
        own_shading(light, shrink(trousers, 1)) if cut == Cut.TROUSERS else None,
        float(band) if shows_waist else WAIST,
        shows_waist,
        bool(shows.sum() > 14),
    )
