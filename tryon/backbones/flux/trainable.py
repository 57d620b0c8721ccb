"""FLUX, as training sees it."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from tryon.backbones.card import Options
from tryon.backbones.flux.adapter import RANK, new_adapter
from tryon.backbones.flux.files import Files
from tryon.backbones.flux.loading import read_parts, unmerged
from tryon.backbones.flux.model import Encoded, Flux
from tryon.backbones.trainable import Recipe, Table, instructions_in, lora_weights
from tryon.compute.devices import fastest_dtype
from tryon.imaging import Array
from tryon.perception import Perception
from tryon.request import Request


class TrainableFlux:
    lora_recipe = Recipe(15_000, 16, 1e-4, whole_batch=True)  # the paper's, which gives no learning rate
    checkpointing = True
    pass_size = 1  # cases differ in size

    def __init__(self, backbone: Flux, perception: Perception) -> None:
        self.backbone, self.perception = backbone, perception

    def case(self, request: Request, encoded: Encoded, real: Array) -> Table:
        target = torch.cat([self.backbone.latent_of(real, encoded.photo_size), encoded.latents[1:]])
        return {"photos": encoded.latents.half(), "target": target.half()}

    def encoded(self, batch: Table) -> Encoded:
        (instruction,), guidance = instructions_in(batch), self.backbone.card.guidance
        assert guidance
        return self.backbone.conditioned(batch["photos"].float(), instruction, guidance, (0, 0))

    def errors(self, clean: Tensor, target: Tensor, sigma: Tensor | None = None) -> dict[str, Tensor]:
        """At a sigma, this is the squared error of the velocity."""
        return {"error": ((clean - target) / (1 if sigma is None else sigma)).square().mean()}

    def pictures(self, batch: Table, encoded: Encoded, latents: Tensor) -> list[Array]:
        return [self.backbone.decode(encoded, latents).pixels]

    def recompute_blocks(self) -> None:
        self.backbone.streams.recompute_blocks()

    def lora(self) -> dict[str, nn.Parameter]:
        return lora_weights(self.backbone.streams.transformer)

    @property
    def adapter_settings(self) -> dict[str, Any]:
        return {"clean_garment": self.backbone.clean_garment}


def load(options: Options, perception: Perception) -> TrainableFlux:
    """`clean_garment` defaults to what the adapter says."""
    device = perception.device
    parts = read_parts(Files.of(options), fastest_dtype(device) if device.type == "cuda" else torch.float32)
    adapter = parts.adapter or new_adapter(parts.transformer, options.rank or RANK)
    clean_garment = parts.clean_garment if options.clean_garment is None else options.clean_garment
    return TrainableFlux(unmerged(replace(parts, adapter=adapter, clean_garment=clean_garment), device), perception)
