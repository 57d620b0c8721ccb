"""Batches for the built-in model and its OANO: triplets with instructions, varied at random."""

from pathlib import Path

import torch

from tryon.errors import TryOnError
from tryon.training.lite import data
from tryon.training.lite.prompts import Prompts
from tryon.training.lite.triplets import Triplets
from tryon.training.tables import Table

WORST_FITS = 0.06  # the share of pairs left out, because their labels or coordinates are likely wrong
REVIEWED = 64


class Examples:
    def __init__(self, folder: Path) -> None:
        pairs, street = data.read(folder)
        sound = pairs["misfit"] <= pairs["misfit"].quantile(1 - WORST_FITS, interpolation="higher")
        self.training, held = ((sound & side).nonzero()[:, 0] for side in (~pairs["held_out"], pairs["held_out"]))
        if len(self.training) < 2:
            raise TryOnError(f"The training set in {folder} needs at least two usable pairs.")
        self.held = (held if len(held) else self.training)[:REVIEWED]
        self.triplets = Triplets(pairs, street)
        self.prompts = Prompts()

    def draw(self, size: int) -> Table:
        batch = self.triplets.make(self.training[torch.randint(len(self.training), (size,))])
        for name in ("person_pixels", "garment_pixels"):
            gain = 0.6 + 0.4 * torch.rand(size, 1, 1, 1) + 0.03 * torch.randn(size, 1, 1, 3)
            batch[name][..., :3] = batch[name][..., :3] * gain + 255 * (1 - gain) * torch.rand(size, 1, 1, 1) ** 2
        # With so few garments, their features would otherwise name the answer.
        for name, rate in (("person_features", 0.1), ("garment_features", 0.35)):
            batch[name] = batch[name] * (torch.rand(size, 1, 1, batch[name].shape[-1]) > rate) / (1 - rate)
        return batch | self.prompts.describe(batch["category"], batch["tucked"])

    def held_out(self, device: torch.device) -> Table:
        """The same batch every time, with its starting `noise`. A tiny set gives training pairs instead."""
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            batch = self.triplets.make(self.held, vary=False)
            batch |= self.prompts.describe(batch["category"], batch["tucked"]) | {
                "noise": torch.randn(batch["map"].shape)
            }
        return {name: column.to(device) for name, column in batch.items()}
