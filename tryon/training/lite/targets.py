"""True dressing maps: fitted to a photo of the garment's wearer, or else its plain drape; and as a prompt alters them.

A table holds a map's coordinates themselves, and `as_latents` turns them into steps from the drape.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite.drape import Garment, drape_in
from tryon.backbones.lite.layout import ALONG, COLUMNS, COORDINATES
from tryon.backbones.lite.pieces import is_bodysuit
from tryon.backbones.lite.registration import fit
from tryon.backbones.lite.true_maps import EDGE, WHOLE, dressing_map
from tryon.compute.layers import remap
from tryon.datasets import tables
from tryon.datasets.tables import Row, Table
from tryon.imaging import Box
from tryon.instruction import CATEGORIES
from tryon.perception.body import PELVIS
from tryon.perception.heads import Label
from tryon.training.lite.prompts import Style

CHEST, WAISTBAND, CROP = 0.25, 0.86, 0.58  # along the trunk: the chest, the usual waistband, and a cropped hem
UNDONE = 0.75  # of the gap between a fitted hem and the drape's
SLEEVE_ENDS = {Style.SHORT_SLEEVES: 0.3, Style.ELBOW_SLEEVES: 0.66}
HEMS = {Style.MINI: 1.5, Style.KNEE: 1.9, Style.MIDI: 2.27, Style.LONG: 2.66}
TOP_STYLES = [Style.TUCKED, Style.TUCKED, Style.CROPPED, *SLEEVE_ENDS]
TOLD, IDLE = 0.65, 0.1  # the shares of drawn maps whose prompt alters them, and whose prompt is for another category
WEARERS = {"upper": 2, "lower": 4, "dress": 10}  # for each garment
SKIRTS = 4  # times as many, since there are few
WINDOWS = {"upper": Box(0, 0, 96, 128), "lower": Box(0, 0, 96, 192), "dress": Box(0, 0, 96, 192)}


def true_maps(pairs: Table) -> Iterator[Row]:
    """The whole garment shows, however its wearer wore it. But a bodysuit goes inside the bottom."""
    for rows in torch.arange(tables.length(pairs)).split(32):
        some = tables.take(pairs, rows)
        fitted = fit(some)
        for n in range(len(rows)):
            waistband = fitted["hem"][n].clamp(0.6, 1) + 0.03 if fitted["tucked"][n] else torch.tensor(WAISTBAND)
            body = some["garment_pieces"][n, ..., 0] > 127
            inside = is_bodysuit(body.numpy())
            ends = float(waistband) if inside else WHOLE, WHOLE, WHOLE
            coordinates = near_drapes_length(fitted["coordinates"][n], some["drape"][n], body)
            dressing = dressing_map(some["drape"][n], coordinates, some["joints"][n], ends)
            yield {
                "map": dressing,
                "misfit": fitted["misfit"][n],
                "waistband": waistband,
                "tucked": np.array(inside),
                "shows_waist": fitted["tucked"][n],
            }


def near_drapes_length(coordinates: Tensor, drape: Tensor, body: Tensor) -> Tensor:
    """A fitted map, stretched below the chest so that the hem of its `body`, a mask, lies near the drape's.

    The scale's guess errs. A flow that learnt to mend all of that would pull every top towards the usual length.
    """
    along, coordinates = drape[ALONG.start].float(), coordinates.float().clone()
    cloth = remap(body[None, None], drape[None, :2].permute(0, 2, 3, 1))[0, 0] > 0.5
    if cloth.any() and (hem := along[cloth].quantile(0.97)) > CHEST + 0.1:
        step = (coordinates[1] - drape[1])[cloth & (along > hem - 0.1)].mean()
        coordinates[1] -= UNDONE * step * ((along - CHEST) / (hem - 0.05 - CHEST)).clamp(0, 1)
    return coordinates


def altered_rows(pairs: Table) -> Iterator[Row]:
    """True maps as a prompt would have them. The garment's photo does not tell of that, so the network must read it."""
    rng = np.random.default_rng(0)
    for n in range(tables.length(pairs)):
        drape, waistband = pairs["drape"][n], float(pairs["waistband"][n])
        style = Style.TUCKED if pairs["shows_waist"][n] and rng.random() < 0.6 else Style(rng.choice(TOP_STYLES[1:]))
        ends = _ends(style, waistband, bool(pairs["tucked"][n]))
        dressing = dressing_map(drape, pairs["map"][n, COORDINATES], pairs["joints"][n], ends)
        yield _example(n, n, "upper", style, True, dressing, drape, style == Style.TUCKED or bool(pairs["tucked"][n]))


def drawn_rows(people: Table, garments: list[Garment], first: int, category: str) -> Iterator[Row]:
    """Garments that no photo shows on a known wearer, draped on people at random. `first` is the first one's row."""
    rng, window = np.random.default_rng(0), WINDOWS[category]
    for g, garment in enumerate(garments):
        count = WEARERS[category] * (SKIRTS if category == "lower" and not garment.pattern.has_legs else 1)
        for n in rng.integers(tables.length(people), size=count * (garment.category == category)):
            joints, chance = people["joints"][n], rng.random()
            own, others = (TOP_STYLES, list(HEMS)) if category == "upper" else (list(HEMS), TOP_STYLES[:3])
            style = Style(rng.choice(own if chance < TOLD else others))
            told, has_legs = chance < TOLD, garment.pattern.has_legs
            hem = HEMS[style] if told and style in HEMS else None
            in_window = np.column_stack([(joints[:, :2].numpy() + 1) / 2 * window.size, joints[:, 2]])
            drape = torch.from_numpy(drape_in(window, garment, in_window))
            worn = torch.from_numpy(drape_in(window, garment, in_window, hem)) if hem and not has_legs else drape
            ends = [
                hem + 2 * EDGE if hem and not has_legs else WHOLE,
                *[hem - PELVIS if hem and has_legs and style != Style.LONG else WHOLE] * 2,
            ]
            if category == "upper":
                inside = is_bodysuit(garment.pieces.alphas[..., 0] > 0.5)
                ends = _ends(style if told else Style.PLAIN, _waistband(people["labels"][n], drape), inside)
            if chance > TOLD + IDLE:
                style = Style.LOOSE if category == "upper" and ends[0] == WHOLE else Style.PLAIN
            dressing = dressing_map(drape, worn[COORDINATES], None if category == "lower" else joints, ends)
            yield _example(int(n), first + g, category, style, chance < TOLD + IDLE, dressing, drape, False)


def _ends(style: Style, waistband: float, inside: bool) -> list[float]:
    body = CROP if style == Style.CROPPED else waistband if inside or style == Style.TUCKED else WHOLE
    return [body, *[SLEEVE_ENDS.get(style, WHOLE)] * 2]


def _waistband(labels: Tensor, drape: Tensor) -> float:
    """The one that shows, or else the usual one."""
    middle = slice(COLUMNS // 2 - 8, COLUMNS // 2 + 8)
    levels = drape[ALONG.start, :, COLUMNS // 2][(labels[:, middle] == Label.LOWER).float().mean(1) > 0.6]
    return float(levels.min()) + 0.03 if len(levels) and 0.6 < levels.min() < 0.97 else WAISTBAND


def _example(
    person: int, garment: int, category: str, style: Style, told: bool, dressing: Tensor, drape: Tensor, tucked: bool
) -> Row:
    """`person` is a row of the category's people, and `garment` one of the pairs' and then the home table."""
    values = {"person": person, "garment": garment, "category": CATEGORIES.index(category), "style": int(style)}
    columns = {name: np.asarray(value) for name, value in (values | {"told": told, "tucked": tucked}).items()}
    return {**columns, "map": dressing, "drape": drape.half()}
