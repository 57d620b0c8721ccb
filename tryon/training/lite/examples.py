"""Batches for the built-in model and its OANO: triplets with instructions, varied at random."""

from pathlib import Path

import torch

from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.errors import TryOnError
from tryon.instruction import CATEGORIES
from tryon.training.lite import data
from tryon.training.lite.prompts import Prompts
from tryon.training.lite.stand_ins import StandIns

# Shares of a batch.
MIXTURE = {"pairs": 0.28, "altered": 0.12, "tops": 0.05, "drawn-tops": 0.1, "bottoms": 0.15, "dresses": 0.35}
REVIEWED = 24  # of each part


class Examples:
    def __init__(self, folder: Path) -> None:
        parts, garments = data.read(folder)
        if (parts[0].examples["sound"] & ~garments["held_out"][parts[0].examples["garment"]]).sum() < 2:
            raise TryOnError(f"The training set in {folder} needs at least two usable pairs.")
        self.parts = {part.name: StandIns(part, garments) for part in parts}
        self.parts = {name: part for name, part in self.parts.items() if len(part.training)}
        self.categories = [c for c in CATEGORIES if any(part.category == c for part in self.parts.values())]
        self.prompts, self.draped = Prompts(), "drape" in parts[0].examples

    def draw(self, size: int) -> Table:
        chosen = torch.multinomial(torch.tensor([MIXTURE[name] for name in self.parts]), size, replacement=True)
        counts = zip(self.parts.values(), chosen.bincount(minlength=len(self.parts)).tolist(), strict=True)
        batch = tables.joined(
            [part.make(part.training[torch.randint(len(part.training), (n,))]) for part, n in counts if n]
        )
        for name in ("person_pixels", "garment_pixels"):
            gain = 0.6 + 0.4 * torch.rand(size, 1, 1, 1) + 0.03 * torch.randn(size, 1, 1, 3)
            batch[name][..., :3] = batch[name][..., :3] * gain + 255 * (1 - gain) * torch.rand(size, 1, 1, 1) ** 2
        # With so few garments, their features would otherwise name the answer.
        for name, rate in (("person_features", 0.1), ("garment_features", 0.35)):
            batch[name] = batch[name] * (torch.rand(size, 1, 1, batch[name].shape[-1]) > rate) / (1 - rate)
        batch["target"] = batch.pop("map")
        return batch | self.prompts.describe(batch["category"], batch["style"], batch["told"])

    def held_out(self, device: torch.device) -> list[Table]:
        """The same mixed batch every time, with its starting `noise`. A tiny set gives training examples."""
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            held = [(part, part.held if len(part.held) else part.training) for part in self.parts.values()]
            batch = tables.joined(
                [part.make(rows[torch.randperm(len(rows))[:REVIEWED]], vary=False) for part, rows in held]
            )
            batch = tables.take(batch, torch.randperm(tables.length(batch)))
            batch |= self.prompts.describe(batch["category"], batch["style"], batch["told"])
            batch["noise"], batch["target"] = torch.randn(batch["map"].shape), batch.pop("map")
        return [{name: column.to(device) for name, column in batch.items()}]
