"""The built-in model, as training sees it."""

from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn

from tryon.backbones.lite import Encoded, Lite
from tryon.backbones.lite.adapter import read_adapter
from tryon.backbones.lite.inputs import garment_inputs, person_inputs
from tryon.backbones.lite.sketch import sketch
from tryon.compute.devices import precision
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.imaging import Array
from tryon.instruction import CATEGORIES, build_instruction
from tryon.pipeline import Prepared, TryOn
from tryon.training.lite.photo_maps import map_of_photo
from tryon.training.lite.scoring import map_losses
from tryon.training.trainees import lora_weights

# The attention and MLP branches: of the IDT block, and of each of the transformer's.
ADAPTED = r"idt\.(qkv|mlp\.0|project)|.*blocks\.\d+\.(attn\.(to_[qkv]|to_out\.0|add_[kv]_proj)|ff\..*(proj|2)|proj_.*)"


class LiteTrainee:
    pass_size = 16

    def __init__(self, model: TryOn, rank: int = 16, adapter: Path | None = None) -> None:
        """`lora` goes on from the `adapter`, or else starts one of that `rank`."""
        assert isinstance(model.backbone, Lite)
        self.model, self.lite, self.rank, self.adapter = model, model.backbone, rank, adapter
        self.tasks = self.lite.text([build_instruction(category) for category in CATEGORIES])

    def case(self, prepared: Prepared, real: Array) -> Table:
        materials, category = prepared.encoded.materials, prepared.request.category
        garment = garment_inputs(materials.cutout, self.model.perception.encoder)
        target = map_of_photo(real, materials.subject, garment, category, self.model.perception)
        row = person_inputs(materials.subject) | garment | {"category": torch.tensor(CATEGORIES.index(category))}
        return {name: value[None] for name, value in (row | {"target": target}).items()}

    def encoded(self, batch: Table) -> Encoded:
        with precision(self.lite.device, self.lite.dtype):
            return Encoded(self.lite.network.encode(tables.take(self.tasks, batch["category"]) | batch))

    def errors(self, clean: Tensor, target: Tensor, sigma: Tensor | None = None) -> dict[str, Tensor]:
        return map_losses(clean, target)

    def pictures(self, batch: Table, encoded: Encoded, latents: Tensor) -> list[Array]:
        return list(sketch(latents, batch["garment_pixels"]).clamp(0, 255).cpu().numpy())

    def recompute_blocks(self) -> None:
        self.lite.network.transformer.enable_gradient_checkpointing()

    def lora(self) -> dict[str, nn.Parameter]:
        start = read_adapter(self.adapter, self.lite.weights) if self.adapter else {}
        rank = min(next(iter(start.values())).shape) if start else self.rank
        inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=ADAPTED), self.lite.network)
        weights = lora_weights(self.lite.network)
        for name, value in start.items():
            weights[name].data.copy_(value)
        return weights

    @property
    def adapter_settings(self) -> dict[str, Any]:
        return {"weights": self.lite.weights}
