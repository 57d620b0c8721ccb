"""Whether a result follows the garment's cut: the slope of its log change on the product's. 1 is faithful."""

from functools import partial
from pathlib import Path

import numpy as np

from tryon.compute import processes
from tryon.datasets.sources import Sources
from tryon.errors import TryOnError
from tryon.evaluation.dyeing import dye_in, dyed, worn_dye
from tryon.imaging import Array
from tryon.pipeline import TryOn

CASES = 12
# For each measure: the category, and how the product is changed.
CHANGES = {
    "top's length": ("upper", [{"longer": 0.88}, {"longer": 1.15}]),
    "dress's length": ("dress", [{"longer": 0.88}, {"longer": 1.15}]),
    "dress's flare": ("dress", [{"wider": 1.0}, {"wider": 1.35}]),
}


def evaluate(model: TryOn, sources: Sources, limit: int | None = None) -> dict[str, float]:
    """The median over street photos, each in its own garment."""
    garments = {
        "upper": [garment for _, garment in sources.pairs()],
        "dress": [path for path, category in sources.home() if category == "dress"],
    }
    scores = {}
    for name, (category, changes) in CHANGES.items():
        cases = list(zip(sources.street(), garments[category], strict=False))[: limit or CASES]
        if slopes := processes.each(cases, partial(_slope, model, category, changes), name, lambda case: case[0].name):
            scores[f"cut, {name}"] = float(np.median(slopes))
    return scores


def _slope(model: TryOn, category: str, changes: list[dict[str, float]], case: tuple[Path, Path]) -> float:
    person, size = model.look(case[0]), _hem_width if "wider" in changes[0] else _length
    products = [dyed(case[1], category, model.perception, **change) for change in changes]
    masks = [(dye_in(product), worn_dye(person, model(person, product, category, seed=0))) for product in products]
    if not all(mask.any() for pair in masks for mask in pair):
        raise TryOnError("The garment does not show.")
    before, after = np.log([[size(mask) for mask in pair] for pair in masks])
    return float((after - before)[1] / (after - before)[0])


def _length(mask: Array) -> float:
    """From its highest point to the hem in the middle, where no sleeve hangs."""
    rows, columns = np.nonzero(mask)
    left, right = np.quantile(columns, [0.35, 0.65])
    return float(np.quantile(rows[(columns >= left) & (columns <= right)], 0.99) - np.quantile(rows, 0.005))


def _hem_width(mask: Array) -> float:
    widths = mask.sum(1)[mask.any(1)]
    return float(widths[int(0.75 * len(widths)) :].max())
