"""The perception heads' training set: views with their targets and DINOv2 features, in a table for each framing."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from zlib import crc32

import numpy as np
import torch

from tryon.datasets import tables
from tryon.datasets.sources import Sources
from tryon.errors import TryOnError
from tryon.imaging import resize
from tryon.perception import Perception
from tryon.perception.heads import GARMENT_SIZE
from tryon.training.perception import garments, migration, people
from tryon.training.perception.garment_views import garment_views, worn_views
from tryon.training.perception.objective import SHARES
from tryon.training.perception.sam import Sam
from tryon.training.perception.views import Props, View, nobody_view, person_view

Views = Callable[[np.random.Generator], Iterable[View]]
# How many views of each photo there are, on average.
VIEWS = {
    "labelled": {"close": 2, "full": 1.5, "tall": 0.8, "wide": 0.3, "garment": 0.3},
    "tagged": {"close": 1, "full": 0.8, "tall": 0.3, "garment": 0.15},
    "studio": {"close": 1.7, "tall": 0.3, "garment": 0.5},
    "varied": {"close": 3, "full": 2, "tall": 1, "wide": 1, "garment": 0.5},
}


def build(sources: Sources, folder: Path, perception: Perception) -> None:
    """Write each table that `folder` lacks. Earlier heads, in `perception`, label the photos that have no labels."""
    origin = tables.origin("perception", sources.root, perception)
    makers = recipe(sources, perception, Sam(perception.device, perception.dtype))
    tables.discard_stale([folder / f"{name}.safetensors" for name in makers], origin)
    for name, views in makers.items():
        tables.cached(folder / f"{name}.safetensors", partial(rows, name, views, perception), origin, needed=False)


def recipe(sources: Sources, perception: Perception, sam: Sam) -> dict[str, Views]:
    """For each table, SOURCE-FRAMING, what makes its views."""
    props = Props.of(sources)
    finders = {
        "labelled": partial(people.labelled, sources, perception),
        "tagged": partial(people.tagged, sources, perception),
        "studio": partial(people.studio, sources, perception, sam),
        "varied": partial(people.varied, sources, perception, sam),
    }
    figures = lru_cache(1)(lambda source: list(finders[source]()))

    def views(source: str, framing: str, rng: np.random.Generator) -> Iterator[View]:
        for figure in figures(source):
            for _ in range(int(VIEWS[source][framing] + rng.random())):
                yield from (
                    worn_views(figure, props, rng)
                    if framing == "garment"
                    else [person_view(figure, framing, props, rng)]
                )

    def nobody(framing: str, rng: np.random.Generator) -> Iterator[View]:
        for garment in garments.home(sources, perception, sam, every=6):
            if garment.mask.any():
                yield nobody_view(garment.photo, garment.mask, framing, rng)

    return {f"{source}-{framing}": partial(views, source, framing) for source in VIEWS for framing in VIEWS[source]} | {
        "nobody-close": partial(nobody, "close"),
        "nobody-tall": partial(nobody, "tall"),
        "product-garment": partial(garment_views, garments.products(sources, perception, sam), props),
        "home-garment": partial(garment_views, garments.home(sources, perception, sam), props),
    }


def rows(name: str, views: Views, perception: Perception) -> Iterator[tables.Row]:
    for view in views(np.random.default_rng(crc32(name.encode()))):
        features, cls_token = perception.encoder(
            resize(view["pixels"], GARMENT_SIZE) if "kinds" in view else view["pixels"]
        )
        yield {**view, "features": features.permute(1, 2, 0).to(torch.float8_e4m3fn), "cls_token": cls_token.clone()}


def read(folder: Path) -> dict[str, list[tables.Table]]:
    """The tables of each framing."""
    found = {
        framing: [tables.read(path) for path in sorted(folder.glob(f"*-{framing}.safetensors"))] for framing in SHARES
    }
    if found["close"] and found["garment"]:
        return {framing: list(map(migration.completed, parts)) for framing, parts in found.items() if parts}
    if not (folder / migration.GARMENTS).exists():
        raise TryOnError(f"{folder} is not a set from `tryon data perception`.")
    return migration.migrated_set(folder)
