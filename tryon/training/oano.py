"""Training OANO on a frozen backbone: on noise pairs with the paper's loss, or through the six sampling steps."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from tryon.backbones.trainable import Trainable
from tryon.datasets.tables import Table
from tryon.oano import OANO
from tryon.training.cases import BatchSource
from tryon.training.loop import Objective
from tryon.training.review import review, sampled

RESTRAINT = 0.1  # the cost of moving the noise, which keeps seeds apart


class OANOObjective(Objective):
    name = "oano"
    model: OANO

    def __init__(
        self, trainable: Trainable, source: BatchSource, on_pairs: bool, start: OANO | None, residual: bool
    ) -> None:
        super().__init__()
        self.trainable, self.source, self.on_pairs, self.backbone = trainable, source, on_pairs, trainable.backbone
        with torch.no_grad():
            encoded = trainable.encoded({name: x.to(trainable.perception.device) for name, x in source.draw(1).items()})
        widths = self.backbone.noise_shape(encoded)[1], self.backbone.outfit(encoded).shape[1]
        self.model = start.requires_grad_() if start else OANO(*widths, residual=residual)

    def batch(self, size: int) -> Table:
        batch = self.source.draw(size)
        return batch if self.on_pairs else batch | {"noise": torch.randn(batch["target"].shape)}

    def forward(self, batch: Table) -> dict[str, Tensor]:
        encoded = self.trainable.encoded(batch)
        target, noise = (batch[name][: self.backbone.noise_shape(encoded)[0]] for name in ("target", "noise"))
        new = self.model(noise, self.backbone.outfit(encoded))
        if self.on_pairs:
            return {"noise": (batch["better"] - new).square().mean()}
        move = RESTRAINT * (new - noise).square().mean()
        return self.trainable.errors(sampled(self.trainable, encoded, new), target) | {"move": move}

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        def on(noise: Tensor, encoded: Any) -> Tensor:
            return model(noise, self.backbone.outfit(encoded))

        return review(self.trainable, self.source, {"off": lambda noise, _: noise, "on": on})

    def export(self, model: Any, path: Path) -> None:
        model.save(path, self.backbone.card.name, self.backbone.weights)
