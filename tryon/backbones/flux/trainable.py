"""FLUX, as training sees it."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn

from tryon.backbones.card import Options
from tryon.backbones.flux.adapter import RANK, new_adapter
from tryon.backbones.flux.files import Files
from tryon.backbones.flux.loading import read_parts, unmerged
from tryon.backbones.flux.model import Encoded, Flux
from tryon.backbones.large.pictures import Redrawing
from tryon.backbones.large.trainable import TrainableLarge
from tryon.backbones.trainable import Table, instructions_in, lora_weights
from tryon.compute.devices import fastest_dtype
from tryon.imaging import Array
from tryon.perception import Perception
from tryon.request import Request


class TrainableFlux(TrainableLarge):
    backbone: Flux

    def case(self, request: Request, encoded: Encoded, real: Array) -> Table:
        return {"photos": encoded.latents.half(), "target": self.backbone.latents_of(encoded, real).half()}

    def encoded(self, batch: Table) -> Encoded:
        (instruction,), guidance = instructions_in(batch), self.backbone.card.guidance
        assert guidance
        return self.backbone.conditioned(batch["photos"].float(), instruction, guidance, Redrawing())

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
