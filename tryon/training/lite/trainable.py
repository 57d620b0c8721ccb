"""The built-in model, as training sees it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from tryon.backbones.card import Options
from tryon.backbones.lite import loading
from tryon.backbones.lite.model import Encoded, Lite
from tryon.backbones.lite.network import ADAPTED
from tryon.backbones.lora import attach, read_adapter
from tryon.backbones.trainable import Recipe, instructions_in, lora_weights
from tryon.compute.devices import precision
from tryon.datasets.tables import Table
from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.perception import Perception
from tryon.request import Request
from tryon.training.lite.migration import OTHER_VERSION
from tryon.training.lite.scoring import map_losses, sketches


class TrainableLite:
    lora_recipe = Recipe(200, 8, 1e-3)
    checkpointing = False
    pass_size = 16

    def __init__(self, backbone: Lite, rank: int = 16, adapter: Path | None = None) -> None:
        """`lora` goes on from the `adapter`, or else starts one of that `rank`."""
        self.backbone, self.perception, self.rank, self.adapter = backbone, backbone.perception, rank, adapter

    def case(self, request: Request, encoded: Encoded, real: Array) -> Table:
        (given,), draped = encoded.materials, self.backbone.network.draped
        inputs, target = given.inputs, self.backbone.latents_of(encoded, real)
        kept = [name for name in inputs if draped or name not in ("drape", "garment_pieces")]
        return {name: inputs[name].cpu() for name in kept} | {"target": target}

    def encoded(self, batch: Table) -> Encoded:
        """A batch from `tryon data lite` has its text encoded already."""
        if batch["target"].shape[1] != self.backbone.network.channels:
            raise TryOnError(OTHER_VERSION)
        text = {} if "text" in batch else self.backbone.text.remembered(instructions_in(batch))
        with precision(self.backbone.device, self.backbone.dtype):
            return Encoded(self.backbone.network.encode(batch | text))

    def errors(self, clean: Tensor, target: Tensor, sigma: Tensor | None = None) -> dict[str, Tensor]:
        return map_losses(clean, target)

    def pictures(self, batch: Table, encoded: Encoded, latents: Tensor) -> list[Array]:
        return list(sketches(batch, latents).cpu().numpy())

    def recompute_blocks(self) -> None:
        self.backbone.network.transformer.enable_gradient_checkpointing()

    def lora(self) -> dict[str, nn.Parameter]:
        start = read_adapter(self.adapter, self.backbone.card.name, self.backbone.weights) if self.adapter else {}
        attach(self.backbone.network, ADAPTED, start, self.rank)
        return lora_weights(self.backbone.network)

    @property
    def adapter_settings(self) -> dict[str, Any]:
        return {"weights": self.backbone.weights}


def load(options: Options, perception: Perception) -> TrainableLite:
    """An adapter that is to be trained further is not merged."""
    if options.rank is None:
        return TrainableLite(loading.load(options, perception))
    unadapted = loading.load(replace(options, adapter=None), perception)
    return TrainableLite(unadapted, options.rank, Path(options.adapter) if options.adapter else None)
