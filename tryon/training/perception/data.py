"""The perception heads' training set: labelled views with their DINOv2 features."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tryon.datasets import tables
from tryon.datasets.sources import Sources
from tryon.perception import Perception
from tryon.perception.encoder import stored_features
from tryon.training.perception.garments import catalogue_views, garment_views, home_views
from tryon.training.perception.views import View, street_views, studio_views

Views = Callable[[Sources, np.random.Generator], Iterator[View]]
NAMES = ("street", "studio", "garments")


def build(sources: Sources, folder: Path, perception: Perception) -> None:
    """Write each table that `folder` lacks. Earlier heads, in `perception`, cut out the home garments."""

    def rows(views: Views) -> Iterator[tables.Row]:
        for view in views(sources, np.random.default_rng(0)):
            features, cls_token = perception.encoder(view["pixels"])
            yield {**view, "features": stored_features(features), "summary": cls_token}

    def garments(sources: Sources, rng: np.random.Generator) -> Iterator[View]:
        yield from garment_views(sources, rng)
        yield from catalogue_views(sources, rng, perception)
        yield from home_views(sources, rng, perception)

    origin = tables.origin("perception", sources.root, perception)
    tables.discard_stale([folder / f"{name}-views.safetensors" for name in NAMES], origin)
    for name, views in zip(NAMES, (street_views, studio_views, garments), strict=True):
        tables.cached(folder / f"{name}-views.safetensors", partial(rows, views), origin)


def read(folder: Path) -> dict[str, tables.Table]:
    return {name: tables.read(folder / f"{name}-views.safetensors") for name in NAMES}
