"""klein, as training sees it."""

from math import inf
from pathlib import Path
from typing import Any

from torch import nn

from tryon.backbones.card import Options
from tryon.backbones.klein import CARD, loading
from tryon.backbones.klein.model import Encoded, Klein
from tryon.backbones.large.machine import dtype_of
from tryon.backbones.large.pictures import Redrawing
from tryon.backbones.large.placement import MemoryPlan
from tryon.backbones.large.trainable import TrainableLarge
from tryon.backbones.lora import attach, read_adapter
from tryon.backbones.trainable import Table, instructions_in, lora_weights
from tryon.imaging import Array
from tryon.perception import Perception
from tryon.request import Request

REFERENCES = ("person", "garment")


class TrainableKlein(TrainableLarge):
    backbone: Klein

    def case(self, request: Request, encoded: Encoded, real: Array) -> Table:
        latents = dict(zip(REFERENCES, encoded.references, strict=True))
        return {name: x.half() for name, x in (latents | {"target": self.backbone.latents_of(encoded, real)}).items()}

    def encoded(self, batch: Table) -> Encoded:
        (instruction,), references = instructions_in(batch), [batch[name].float() for name in REFERENCES]
        return self.backbone.conditioned(references, instruction, None, Redrawing())

    def recompute_blocks(self) -> None:
        self.backbone.transformer.enable_gradient_checkpointing()

    def lora(self) -> dict[str, nn.Parameter]:
        return lora_weights(self.backbone.transformer)

    @property
    def adapter_settings(self) -> dict[str, Any]:
        return {"weights": self.backbone.weights}


def load(options: Options, perception: Perception) -> TrainableKlein:
    """An adapter that is to be trained further is not merged."""
    if options.rank is None:
        return TrainableKlein(loading.load(options, perception), perception)
    parts = loading.read_parts(loading.base_of(options), dtype_of(options))
    start = read_adapter(Path(options.adapter), CARD.name, parts.weights) if options.adapter else {}
    attach(parts.transformer, loading.ADAPTED, start, options.rank)
    whole = MemoryPlan(working=-inf)  # a block that only visits the GPU cannot learn
    return TrainableKlein(loading.assemble(parts, perception.device, whole), perception)
