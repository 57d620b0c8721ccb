"""Training sets: named tensors with one row for each picture, cached on disk."""

import logging
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.io import checkpoints
from tryon.io.fingerprints import of_files
from tryon.io.photos import files_under
from tryon.io.storage import check_own, delete
from tryon.perception import Perception

KIND = "training set"
READ = ("viton-hd/train", "viton-hd/keypoints.json", "street", "people", "home-garments")  # within the folder of photos
Origin = dict[str, str]
Table = dict[str, Tensor]
Row = Mapping[str, Array | Tensor]
Rows = Callable[[], Iterable[Row]]

log = logging.getLogger(__name__)


def origin(name: str, photos: Path, perception: Perception) -> Origin:
    """What the set of this `name` is made from: the photos that training reads, and the heads that label them."""
    files = [path for part in READ for path in (photos / part, *files_under(photos / part)) if path.is_file()]
    if not files:
        raise TryOnError(f"{photos} has no photos: it needs the layout that docs/training.md shows.")
    return {"set": name, "photos": of_files(photos, files), "perception": perception.weights}


def discard_stale(paths: list[Path], made_from: Origin) -> None:
    """Of a set's tables, those made from anything else go, all at once, since each refers to the others' rows."""
    check_own(paths, lambda path: checkpoints.kind_of(path) == KIND, f"data {made_from['set']}")
    stale = [path for path in paths if path.exists() and not _is_from(path, made_from)]
    if stale:
        log.warning("Making %d tables again: they do not record these photos and perception heads.", len(stale))
    delete(stale)


def cached(path: Path, rows: Rows, made_from: Origin, needed: bool = True) -> Table:
    """The table at `path`, made from `rows` first if it is not there yet. One that is not `needed` may be empty."""
    if not path.exists():
        made = [dict(row) for row in tqdm(rows(), path.stem, unit=" rows")]
        if not made and not needed:
            return {}
        if not made:
            raise TryOnError(f"No usable photo was found for the {path.stem} table.")
        checkpoints.save(path, KIND, stacked(made), **made_from)
    return read(path)


def build_set(name: str, folder: Path, makers: Mapping[str, Rows], photos: Path, perception: Perception) -> None:
    """Write each of a set's tables that `folder` lacks, or has from other photos or heads. Any may be empty."""
    made_from, paths = origin(name, photos, perception), _paths(folder, makers)
    discard_stale(paths, made_from)
    for path, rows in zip(paths, makers.values(), strict=True):
        cached(path, rows, made_from, needed=False)


def read_set(name: str, folder: Path, names: Iterable[str]) -> list[Table]:
    if not (found := [read(path) for path in _paths(folder, names) if path.exists()]):
        raise TryOnError(f"{folder} is not a set from `tryon data {name}`.")
    return found


def read(path: Path) -> Table:
    return checkpoints.load(path, KIND)[0]


def stacked(rows: list[dict[str, Array | Tensor]]) -> Table:
    """Empties the rows as it goes, since a table may take gigabytes."""
    return {name: torch.stack([_tensor(row.pop(name)) for row in rows]) for name in list(rows[0])}


def unstacked(parts: list[Table]) -> list[dict[str, Array]]:
    """The rows of all `parts`, which share their memory."""
    return [{name: column[n].numpy() for name, column in part.items()} for part in parts for n in range(length(part))]


def take(table: Table, rows: Tensor) -> Table:
    return {name: column[rows] for name, column in table.items()}


def joined(parts: list[Table], names: Iterable[str] = ()) -> Table:
    """The rows of all `parts` that are not empty; only the `names` columns, if any are given."""
    return {name: torch.cat([part[name] for part in parts if part]) for name in names or parts[0]}


def length(table: Table) -> int:
    return len(next(iter(table.values())))


def draw(table: Table, count: int) -> Table:
    return take(table, torch.randint(length(table), (count,)))


def _paths(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / f"{name}.safetensors" for name in names]


def _is_from(path: Path, made_from: Origin) -> bool:
    return checkpoints.kind_of(path) == KIND and checkpoints.settings_of(path) == made_from


def _tensor(value: Array | Tensor) -> Tensor:
    return value.cpu() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
