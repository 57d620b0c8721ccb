"""Training the IDT LoRA on a frozen backbone, with the flow's form of the paper's diffusion loss."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from tryon.backbones.trainable import Trainable
from tryon.datasets.tables import Table
from tryon.io import checkpoints
from tryon.training.cases import BatchSource
from tryon.training.loop import Objective
from tryon.training.review import review

LEVELS = 50  # of noise, spaced as the backbone's sampler spaces them


class IDTObjective(Objective):
    name = "idt"
    model: nn.ParameterList

    def __init__(self, trainable: Trainable, source: BatchSource) -> None:
        super().__init__()
        self.trainable, self.source = trainable, source
        weights = trainable.lora()
        self.keys, self.model = list(weights), nn.ParameterList(weights.values())

    def batch(self, size: int) -> Table:
        batch = self.source.draw(size)
        return batch | {"noise": torch.randn(batch["target"].shape), "level": torch.randint(LEVELS, (size,))}

    def forward(self, batch: Table) -> dict[str, Tensor]:
        backbone, encoded = self.trainable.backbone, self.trainable.encoded(batch)
        target, noise = (batch[name][: backbone.noise_shape(encoded)[0]] for name in ("target", "noise"))
        sigma = backbone.start(encoded, noise, LEVELS, None)[1].to(noise.device)[batch["level"]]
        amount = sigma.view(-1, 1, 1, 1)
        noisy = target.lerp(noise, amount)
        return self.trainable.errors(noisy - amount * backbone.velocity(encoded, noisy, sigma), target, amount)

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        self._swap(model)
        try:
            return review(self.trainable, self.source, {"6-step": lambda noise, _: noise})
        finally:
            self._swap(model)

    def export(self, model: Any, path: Path) -> None:
        tensors = dict(zip(self.keys, model, strict=True))
        backbone = self.trainable.backbone.card.name
        checkpoints.save(path, "adapter", tensors, backbone=backbone, **self.trainable.adapter_settings)

    def _swap(self, other: nn.ParameterList) -> None:
        for mine, theirs in zip(self.model, other, strict=True):
            mine.data, theirs.data = theirs.data, mine.data
