"""Sets and runs that were made for earlier versions of the heads."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.datasets import garment_labels, poses, tables
from tryon.datasets.tables import Row, Table
from tryon.datasets.targets import ANY, one_of, sampled
from tryon.imaging import Array, resize
from tryon.io import checkpoints
from tryon.perception.encoder import EARLIER, WIDTH
from tryon.perception.heads import FINE_LABELS, GARMENT_PIXELS, KINDS, SHAPES, Joint, Kind, Label
from tryon.perception.segmenter import Shape
from tryon.perception.weights import NEWEST, VERSION_1, migrated

PEOPLE, GARMENTS = ("street-views.safetensors", "studio-views.safetensors"), "garments-views.safetensors"
COPIES = ("model.", "average.module.")  # of the heads, in a run's state


def shapes_of_run(folder: Path) -> dict[str, Shape]:
    """A run goes on with heads of the shape that it began with."""
    weights = folder / "perception.safetensors"
    is_resumed = weights.exists() and checkpoints.kind_of(weights) == "perception"
    return checkpoints.settings_of(weights).get("shapes", VERSION_1) if is_resumed else SHAPES


def migrated_state(state: dict[str, Tensor], shapes: dict[str, Shape]) -> dict[str, Tensor]:
    """The optimisers start afresh, since the layers that they describe have grown."""
    if f"model.{NEWEST}" in state:
        return state
    grown = {"average.n_averaged": state["average.n_averaged"]}
    for copy in COPIES:
        heads = {name.removeprefix(copy): tensor for name, tensor in state.items() if name.startswith(copy)}
        grown |= {copy + name: tensor for name, tensor in migrated(heads, shapes).items()}
    return grown


def completed(table: Table) -> Table:
    """Earlier tables do not say who is seen from behind, nor which of a model's garments is on sale."""
    if "kinds" in table:
        return {"on_sale": torch.full_like(table["kinds"], int(ANY))} | table
    return {"away": torch.full_like(table["seated"], poses.UNKNOWN)} | table


def migrated_set(folder: Path) -> dict[str, list[Table]]:
    """Of version 1. Each label becomes the set of finer ones. DINOv2's earlier layers read as zero."""
    return {"close": [_table(folder / name) for name in PEOPLE], "garment": [_table(folder / GARMENTS)]}


def _table(path: Path) -> Table:
    old, rng = tables.read(path), np.random.default_rng(0)
    rows = [{name: column[n] for name, column in old.items()} for n in range(tables.length(old))]
    table = tables.stacked([dict((_garment if "mask" in old else _person)(row, rng)) for row in rows])
    features = F.pad(old["features"], (0, len(EARLIER) * WIDTH))
    return completed(table | {"features": features, "cls_token": old["summary"]})


def _person(row: Table, rng: np.random.Generator) -> Row:
    sets = [one_of(*FINE_LABELS[label]) for label in Label]
    skin = _looked_up(row["skin"], sets[Label.SKIN :])
    targets = _looked_up(row["labels"], [*sets[: Label.SKIN], poses.SKIN]) & (skin | ~poses.SKIN)
    joints = torch.full((len(Joint), 3), poses.UNKNOWN)
    if row["joints"][:, 2].any():
        joints[: Joint.LEFT_KNEE] = row["joints"]
    return {"pixels": row["pixels"], "joints": joints, "seated": torch.zeros(()), **sampled(targets, rng)}


def _garment(row: Table, rng: np.random.Generator) -> Row:
    kinds = [*(one_of(*group) for group in KINDS.values()), one_of(Kind.OTHER)]
    targets = _looked_up(row["mask"], [garment_labels.BACKDROP, garment_labels.CLOTH])
    pixels = resize(row["pixels"].numpy(), GARMENT_PIXELS)
    return {"pixels": pixels, "kinds": np.array(kinds[row["kind"]]), **sampled(targets, rng)}


def _looked_up(labels: Tensor, sets: list[np.int16]) -> Array:
    return np.array(sets + [ANY] * (256 - len(sets)))[labels.numpy()]
