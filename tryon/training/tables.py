"""Training sets: named tensors with one row for each picture, cached on disk."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from tryon import checkpoints
from tryon.errors import TryOnError
from tryon.imaging import Array

Table = dict[str, Tensor]
Row = Mapping[str, Array | Tensor]


def cached(path: Path, rows: Callable[[], Iterable[Row]]) -> Table:
    """The table at `path`, made from `rows` first if it is not there yet."""
    if not path.exists():
        made = [{name: _tensor(value) for name, value in row.items()} for row in tqdm(rows(), path.stem, unit=" rows")]
        if not made:
            raise TryOnError(f"No usable photo was found for the {path.stem} table.")
        table = {name: torch.stack([row.pop(name) for row in made]) for name in list(made[0])}
        checkpoints.save(path, "training set", table)
    return read(path)


def read(path: Path) -> Table:
    return checkpoints.load(path, "training set")[0]


def take(table: Table, rows: Tensor) -> Table:
    return {name: column[rows] for name, column in table.items()}


def length(table: Table) -> int:
    return len(next(iter(table.values())))


def draw(table: Table, count: int) -> Table:
    return take(table, torch.randint(length(table), (count,)))


def _tensor(value: Array | Tensor) -> Tensor:
    return value.cpu() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
