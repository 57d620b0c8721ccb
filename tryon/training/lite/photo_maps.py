"""The true map of any photo of a person in a known garment: the built-in model's counterpart of a VAE's encoder."""

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite.layout import COLUMNS, GARMENT_SIDE, ROWS, light_of
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.errors import TryOnError
from tryon.imaging import Array, shrink, size_of, without_specks
from tryon.perception import Perception, Subject
from tryon.perception.heads import WORN, Label
from tryon.training.lite.bottoms import INSET, ends, outline
from tryon.training.lite.legs import SHOWN, X
from tryon.training.lite.people import person_row, soles_of
from tryon.training.lite.skeleton import on_body, with_legs
from tryon.training.lite.targets import dressing_map, nearest_region, own_shading, skin_tone, true_maps


def map_of_photo(photo: Array, window: Subject, garment: Table, category: str, perception: Perception) -> Tensor:
    """`window` is the same person in other clothes, and `garment` is `garment_inputs`."""
    seen = perception.look(photo, window.box, size_of(window.pixels))
    pair = tables.stacked([person_row(seen, (seen if category == "upper" else window).joints) | garment])
    labels = pair["labels"][0].numpy()
    if np.isin(labels, [Label.DRESS, *WORN[category]]).sum() < 100:
        raise TryOnError("The target photo does not seem to show a garment of its category.")
    if category != "upper":
        soles, skirted = torch.tensor([soles_of(labels)]).float(), torch.tensor([category == "dress"])
        pair["joints"] = with_legs(pair["joints"], pair["labels"], soles, skirted)
    if category == "lower":
        return torch.from_numpy(_bottom(pair))
    with torch.random.fork_rng([]), torch.enable_grad():
        return torch.as_tensor(next(true_maps(pair))["map"])


def _bottom(pair: Table) -> Array:
    """Each row of the worn outline maps to a row of the garment's."""
    labels, alpha = pair["labels"][0].numpy(), pair["garment_pixels"][0, ..., 3].numpy() > 127
    along = on_body(pair["joints"])[0][0, 0, :, COLUMNS // 2, 1].numpy()
    cloth = without_specks(np.isin(labels, [Label.LOWER, Label.DRESS]) & (along > SHOWN[0])[:, None], 40)
    if cloth.any(1).sum() < 4:
        raise TryOnError("The target photo does not seem to show trousers, shorts or a skirt.")
    (first, last), (top, bottom) = ends(cloth), ends(alpha)
    waist = min(first, int(np.searchsorted(along, SHOWN[1])))  # a top may hide it
    v = top + (np.arange(ROWS) + 0.5 - waist) / (last - waist) * (bottom - top)
    left, right, half = (row[:, None] for row in outline(cloth))
    on_left, on_right, on_half = (np.interp(v, np.arange(GARMENT_SIDE), row)[:, None] for row in outline(alpha))
    span = (on_right - on_left + 2 * on_half) / (right - left + 2 * half)
    body = (on_left + on_right) / 2 + INSET * span * (X - (left + right) / 2)
    has_legs = alpha[(top + bottom) // 2 : bottom - 3, GARMENT_SIDE // 2].mean() < 0.8
    legs = [on + INSET * on_half / half * (X - at) for on, at in ((on_left, left), (on_right, right))]
    u = np.stack([body, *(legs if has_legs else [body, body])])
    at = np.stack([u, np.broadcast_to(v[:, None], u.shape)], -1) / GARMENT_SIDE * 2 - 1

    skin = without_specks((labels == Label.SKIN) & (along > 1.4)[:, None], 15)
    empty = (labels == Label.BACKGROUND) | (along < along[min(waist, ROWS - 1)] - 0.3)[:, None]
    light, regions = light_of(pair["person_pixels"][0].numpy()), nearest_region(cloth, skin, cloth & False, empty)
    parts = (1 + ((left + right) / 2 < X)) * has_legs
    return dressing_map(at, parts, regions, own_shading(light, shrink(cloth, 1)), skin_tone(light, labels))
