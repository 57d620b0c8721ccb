"""The perception heads' training set: labelled views with their DINOv2 features."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tryon.perception.encoder import Encoder, stored_features
from tryon.training import tables
from tryon.training.perception.views import View, garment_views, street_views, studio_views
from tryon.training.sources import Sources

Views = Callable[[Sources, np.random.Generator], Iterator[View]]
VIEWS: dict[str, Views] = {"street": street_views, "studio": studio_views, "garments": garment_views}


def build(sources: Sources, folder: Path, encoder: Encoder) -> None:
    """Write each table that `folder` lacks."""

    def rows(views: Views) -> Iterator[tables.Row]:
        for view in views(sources, np.random.default_rng(0)):
            features, summary = encoder(view["pixels"])
            yield {**view, "features": stored_features(features), "summary": summary}

    for name, views in VIEWS.items():
        tables.cached(folder / f"{name}-views.safetensors", partial(rows, views))


def read(folder: Path) -> dict[str, tables.Table]:
    return {name: tables.read(folder / f"{name}-views.safetensors") for name in VIEWS}
