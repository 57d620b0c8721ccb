"""Triplets as a backbone's tensors, one file each, and batches drawn from them."""

from pathlib import Path
from typing import Any, Protocol

import torch

from tryon.backbones.trainable import Trainable, instruction_column
from tryon.compute import processes
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.datasets.triplets import Triplet, opened
from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.instruction import CATEGORIES, build_instruction
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint, of_values
from tryon.pipeline import Prepared, TryOn
from tryon.sampler import seeded_noise

REVIEWED = 12


class BatchSource(Protocol):
    """Batches hold a backbone's cases, each with its `target`."""

    def draw(self, size: int) -> Table: ...

    def held_out(self, device: torch.device) -> list[Table]:
        """The same batches every time, each with its starting `noise`."""


class Cases:
    """A tenth of the `files`, or REVIEWED of them, is held out. A tiny set reviews a case that it trains on."""

    def __init__(self, files: list[Path], kind: str, backbone: str) -> None:
        count = min(REVIEWED, len(files) // 10)
        self.held, self.training, self.kind, self.backbone = files[: max(1, count)], files[count:], kind, backbone

    def draw(self, size: int) -> Table:
        return tables.joined([self._read(self.training[n]) for n in torch.randint(len(self.training), (size,))])

    def held_out(self, device: torch.device) -> list[Table]:
        cases = [self._read(path) for path in self.held]
        cases = [{"noise": seeded_noise(case["target"].shape, n)} | case for n, case in enumerate(cases)]
        return [{name: value.to(device) for name, value in case.items()} for case in cases]

    def _read(self, path: Path) -> Table:
        case = checkpoints.load(path, self.kind, self.backbone)[0]
        if "category" in case:  # an earlier version's, which has no prompt
            case |= instruction_column(build_instruction(CATEGORIES[case.pop("category")]))
        return case | {"target": case["target"].float()}


def case_of(trainable: Trainable, prepared: Prepared[Any], real: Array) -> Table:
    request = prepared.request
    return trainable.case(request, prepared.encoded, real) | instruction_column(request.instruction)


def file_name(triplet: Triplet) -> str:
    """Named by content, so that a changed triplet is not taken for one that was done."""
    photos = triplet.person, triplet.garment, triplet.target
    if missing := [photo.name for photo in photos if not photo.is_file()]:
        raise TryOnError(f"{missing[0]} does not exist.")
    prompt = [of_values(triplet.prompt)] if triplet.prompt else []
    return "-".join([*map(fingerprint, photos), triplet.category, *prompt])


def names_of(triplets: list[Triplet]) -> list[str]:
    """The file names of those whose photos are all there."""
    return [file_name(t) for t in triplets if all(photo.is_file() for photo in (t.person, t.garment, t.target))]


def encode(trainable: Trainable, triplets: list[Triplet], folder: Path) -> Cases:
    """Cases that `folder` has already are kept, if the same base and perception heads made them."""
    model, backbone = TryOn(trainable.backbone, trainable.perception), trainable.backbone.card.name
    makers = of_values([trainable.backbone.weights.partition("+")[0], trainable.perception.weights])

    def cached(triplet: Triplet) -> Path:
        path = folder / f"{backbone}-{makers}-{file_name(triplet)}.safetensors"
        if not path.exists():
            with torch.no_grad():
                checkpoints.save(path, "case", case_of(trainable, *opened(model, triplet)), backbone=backbone)
        return path

    if not (files := processes.each(triplets, cached, "cases", lambda triplet: triplet.name)):
        raise TryOnError("The set has no triplet that this model can train on.")
    return Cases(sorted(files), "case", backbone)
