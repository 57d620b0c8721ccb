"""Training OANO through the frozen built-in model's six sampling steps."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from tryon.backbones.lite import Lite, layout
from tryon.backbones.lite.network import SHIFT, Conditions, DressingNetwork
from tryon.oano import OANO
from tryon.sampler import sample, schedule
from tryon.training.lite.examples import Examples
from tryon.training.lite.scoring import map_losses, review_maps
from tryon.training.loop import Objective
from tryon.training.tables import Table

RESTRAINT = 0.3  # the cost of moving the noise, which keeps seeds apart


class OANOObjective(Objective):
    name = "oano"
    model: OANO

    def __init__(self, examples: Examples, network: DressingNetwork) -> None:
        super().__init__()
        self.examples, self.network = examples, network
        self.model = OANO(layout.CHANNELS, network.width)

    def batch(self, size: int) -> Table:
        batch = self.examples.draw(size)
        return batch | {"noise": torch.randn(batch["map"].shape)}

    def forward(self, batch: Table) -> dict[str, Tensor]:
        given = self.network.encode(batch)
        noise = self.model(batch["noise"], given.outfit)
        move = RESTRAINT * (noise - batch["noise"]).square().mean()
        return map_losses(self._sampled(given, noise), batch["map"]) | {"move": move}

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        batch = self.examples.held_out(self.network.places.device)
        given = self.network.encode(batch)
        starts = {"off": batch["noise"], "on": model(batch["noise"], given.outfit)}
        return review_maps(batch, {name: self._sampled(given, noise) for name, noise in starts.items()})

    def export(self, model: Any, path: Path) -> None:
        model.save(path, Lite.name)

    def _sampled(self, given: Conditions, noise: Tensor) -> Tensor:
        return sample(partial(self.network.velocity, given), noise, schedule(Lite.default_steps, SHIFT))
