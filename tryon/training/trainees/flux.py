"""FLUX, as training sees it."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from tryon.backbones.flux import Encoded, Flux
from tryon.backbones.flux.adapter import new_adapter
from tryon.backbones.flux.files import Files
from tryon.backbones.flux.loading import read_parts, unmerged
from tryon.compute.devices import fastest_dtype
from tryon.datasets.tables import Table
from tryon.imaging import Array
from tryon.instruction import CATEGORIES, build_instruction
from tryon.perception import Perception
from tryon.perception.encoder import Encoder
from tryon.pipeline import Prepared, TryOn
from tryon.training.trainees import lora_weights


class FluxTrainee:
    pass_size = 1  # cases differ in size

    def __init__(self, files: Files, device: torch.device, rank: int, clean_garment: bool | None = None) -> None:
        """With no adapter in `files`, a new one of that `rank`. `clean_garment` defaults to what the adapter says."""
        parts = read_parts(files, fastest_dtype(device) if device.type == "cuda" else torch.float32)
        clean_garment = parts.clean_garment if clean_garment is None else clean_garment
        parts = replace(
            parts, adapter=parts.adapter or new_adapter(parts.transformer, rank), clean_garment=clean_garment
        )
        self.flux: Flux = unmerged(parts, device)
        self.model = TryOn(self.flux, Perception(Encoder.load(device, fastest_dtype(device))))

    def case(self, prepared: Prepared, real: Array) -> Table:
        encoded = prepared.encoded
        target = torch.cat([self.flux.latent_of(real, encoded.photo_size), encoded.latents[1:]])
        category = torch.tensor([CATEGORIES.index(prepared.request.category)])
        return {"photos": encoded.latents.half(), "target": target.half(), "category": category}

    def encoded(self, batch: Table) -> Encoded:
        assert Flux.default_guidance
        instruction = build_instruction(CATEGORIES[batch["category"][0]])
        return self.flux.conditioned(batch["photos"].float(), instruction, Flux.default_guidance, (0, 0))

    def errors(self, clean: Tensor, target: Tensor, sigma: Tensor | None = None) -> dict[str, Tensor]:
        """At a sigma, this is the squared error of the velocity."""
        return {"error": ((clean - target) / (1 if sigma is None else sigma)).square().mean()}

    def pictures(self, batch: Table, encoded: Encoded, latents: Tensor) -> list[Array]:
        return [self.flux.decode(encoded, latents).pixels]

    def recompute_blocks(self) -> None:
        self.flux.streams.recompute_blocks()

    def lora(self) -> dict[str, nn.Parameter]:
        return lora_weights(self.flux.streams.transformer)

    @property
    def adapter_settings(self) -> dict[str, Any]:
        return {"clean_garment": self.flux.clean_garment}
