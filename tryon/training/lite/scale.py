"""Fitting the probe for a garment's scale, by ridge regression on the heights at which hems are worn."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite.pattern import SHOULDER_LINE, hanging
from tryon.backbones.lite.pieces import cut_into_pieces
from tryon.backbones.lite.scale import WEIGHTS, extent_of, probe_inputs
from tryon.datasets import tables
from tryon.datasets.garment_labels import HEMS
from tryon.datasets.sources import Sources, notes
from tryon.datasets.tables import Row, Table
from tryon.errors import TryOnError
from tryon.imaging import Array, Box, read_at, size_of
from tryon.io import checkpoints
from tryon.io.photos import read_pixels
from tryon.io.storage import check_own
from tryon.perception import Cutout, Perception

STRETCHES = 0.72, 0.8, 0.88, 1.15, 1.25, 1.35, 1.5  # of a garment's length, all in its lower part
FLARES = 0.8, 1.25, 1.4, 1.55  # of its hem's width
CHEST = 0.45  # of its length: above this it keeps its shape
RIDGE = 1500.0
RECUT = 12.0  # the weight of the change from a garment to a recut of it
USUAL_HEMS = {"upper": 1.12, "dress": 1.75}


def train(sources: Sources, perception: Perception, folder: Path) -> Path:
    """Returns the path of the weights."""
    path = folder / WEIGHTS.name
    check_own([path], lambda old: checkpoints.kind_of(old) == "scale", "train scale")
    if not (found := [dict(row) for row in rows(sources, perception)]):
        raise TryOnError(f"{sources.root} has none of the garments whose hems are labelled.")
    checkpoints.save(path, "scale", {"weight": fit(tables.stacked(found))})
    return path


def fit(table: Table) -> Tensor:
    """In the dual form, since there are fewer rows than inputs."""
    weights = table["weight"].double().sqrt()
    x, y = table["inputs"] * weights[:, None], table["target"] * weights
    return (x.T @ torch.linalg.solve(x @ x.T + RIDGE * torch.eye(len(x)), y)).float()


def rows(sources: Sources, perception: Perception) -> Iterator[Row]:
    """Each garment as it is, at another length and with another flare: else the probe would undo both."""
    hems, rng = notes(HEMS), np.random.default_rng(0)
    for path, category in [(product, "upper") for _, product in sources.pairs()] + sources.home():
        if path.stem in hems and (cutout := perception.cutout(photo := read_pixels(path, "garment"), category)):
            yield (own := row_of(cutout, category, hems[path.stem], 1))
            for stretch, flare in (rng.choice(STRETCHES), 1), (1, rng.choice(FLARES)):
                if other := perception.cutout(recut(photo, cutout, stretch, flare), category):
                    yield (changed := row_of(other, category, hems[path.stem], stretch))
                    yield change_between(own, changed)


def row_of(cutout: Cutout, category: str, hem: float, stretch: float) -> Row:
    """`hem` is that of the garment before its `stretch`. Unusual lengths weigh more."""
    pieces = cut_into_pieces(cutout, category)
    length = np.ptp(np.flatnonzero(pieces.trunk.any(1)))
    drop, worn_at = hanging(pieces, length / ((hem - SHOULDER_LINE) * stretch))
    target = np.log(drop / ((hem - worn_at) * stretch) / extent_of(pieces))
    weight = 1 + 8 * min(abs(np.log(hem / USUAL_HEMS[category])), 0.35)
    return {"inputs": probe_inputs(cutout, category), "target": np.array(target), "weight": np.array(weight)}


def change_between(own: Row, changed: Row) -> Row:
    """It is known exactly, whatever the error in the garment's label, so it weighs much more than either."""
    return {name: changed[name] - own[name] for name in ("inputs", "target")} | {"weight": np.array(RECUT)}


def recut(photo: Array, cutout: Cutout, stretch: float = 1, flare: float = 1) -> Array:
    """The photo, in which the garment is `stretch` times as long, and its hem `flare` times as wide."""
    garment, width = Box.of(cutout.alpha > 0.5).outside(cutout.box, size_of(cutout.alpha)), photo.shape[1]
    chest, gain = garment.top + CHEST * garment.height, (stretch - CHEST) / (1 - CHEST)
    margin, middle = round(max(0, flare - 1) * width / 2), garment.left + garment.width / 2
    y, x = np.indices((round(chest + (len(photo) - chest) * gain), width + 2 * margin), np.float32)
    y = np.where(y > chest, chest + (y - chest) / gain, y)
    x = middle + (x - margin - middle) / np.interp(y, [chest, garment.top + garment.height], [1, flare])
    return read_at(photo, np.dstack([x, y]).astype(np.float32))
