"""Training the built-in model: predict the clean map from a noisy one."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from tryon.backbones.lite.layout import COORDINATES
from tryon.backbones.lite.network import SHIFT, DressingNetwork
from tryon.datasets.tables import Table
from tryon.sampler import sample, schedule, shifted
from tryon.training.lite.examples import Examples
from tryon.training.lite.scoring import map_losses, near_pieces, review_maps
from tryon.training.loop import Objective

PURE_NOISE = 0.3  # the share of examples at sigma 1, where the map must come from the photos alone
MISJUDGED = 0.35  # the most by which an earlier step is taken to have overshot or fallen short


class LiteObjective(Objective):
    name = "lite"
    model: DressingNetwork

    def __init__(self, examples: Examples, network: DressingNetwork) -> None:
        super().__init__()
        self.examples, self.model = examples, network

    def batch(self, size: int) -> Table:
        batch = self.examples.draw(size)
        time = ((torch.arange(size) + torch.rand(size)) / size / (1 - PURE_NOISE)).clamp(max=1)
        sigma = shifted(0.05 + 0.95 * time.sqrt(), SHIFT).clamp(max=1)
        seen = misjudged(batch["target"], batch["told"]) if self.model.draped else batch["target"]
        noisy = seen.lerp(torch.randn(seen.shape), sigma.view(-1, 1, 1, 1))
        return batch | {"sigma": sigma, "noisy": noisy, "hint": torch.rand(size)}

    def forward(self, batch: Table) -> dict[str, Tensor]:
        clean = self.model(self.model.encode(batch), batch["noisy"], batch["sigma"], (batch["target"], batch["hint"]))
        return map_losses(clean, batch["target"], near_pieces(batch))

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        (batch,) = self.examples.held_out(model.places.device)
        velocity = partial(model.velocity, model.encode(batch))
        return review_maps(batch, {f"{n}-step": sample(velocity, batch["noise"], schedule(n, SHIFT)) for n in (1, 6)})

    def export(self, model: Any, path: Path) -> None:
        model.save(path, self.examples.categories)


def misjudged(maps: Tensor, told: Tensor) -> Tensor:
    """As earlier steps may have left them. Where a prompt `told` the length, the network then corrects its latents.

    Trained on true maps alone it copies them, a little too large, and a hem sinks further with each step.
    """
    maps = maps.clone()
    maps[:, COORDINATES] *= (1 + MISJUDGED * (2 * torch.rand(len(maps)) - 1) * told).view(-1, 1, 1, 1)
    return maps
