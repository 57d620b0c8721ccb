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
Rows = Callable[[], Iterable[Row]]


def cached(path: Path, rows: Rows, needed: bool = True) -> Table:
    """The table at `path`, made from `rows` first if it is not there yet. One that is not `needed` may be empty."""
    if not path.exists():
        made = [dict(row) for row in tqdm(rows(), path.stem, unit=" rows")]
        if not made and not needed:
            return {}
        if not made:
            raise TryOnError(f"No usable photo was found for the {path.stem} table.")
        checkpoints.save(path, "training set", stacked(made))
    return read(path)


def read(path: Path) -> Table:
    return checkpoints.load(path, "training set")[0]


def stacked(rows: list[dict[str, Array | Tensor]]) -> Table:
    """Empties the rows as it goes, since a table may take gigabytes."""
    return {name: torch.stack([_tensor(row.pop(name)) for row in rows]) for name in list(rows[0])}


def take(table: Table, rows: Tensor) -> Table:
    return {name: column[rows] for name, column in table.items()}


def joined(parts: list[Table], names: Iterable[str] = ()) -> Table:
    """The rows of all `parts` that are not empty; only the `names` columns, if any are given."""
    return {name: torch.cat([part[name] for part in parts if part]) for name in names or parts[0]}


def length(table: Table) -> int:
    return len(next(iter(table.values())))


def draw(table: Table, count: int) -> Table:
    return take(table, torch.randint(length(table), (count,)))


def _tensor(value: Array | Tensor) -> Tensor:
    return value.cpu() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
