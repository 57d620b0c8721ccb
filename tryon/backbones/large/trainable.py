"""The part of a `Trainable` that the large backbones share."""

from typing import Any

from torch import Tensor

from tryon.backbones.protocol import Backbone
from tryon.backbones.trainable import Recipe, Table
from tryon.imaging import Array
from tryon.perception import Perception


class TrainableLarge:
    lora_recipe = Recipe(15_000, 16, 1e-4, whole_batch=True)  # the paper's, which gives no learning rate
    checkpointing = True
    pass_size = 1  # cases differ in size

    def __init__(self, backbone: Backbone[Any], perception: Perception) -> None:
        self.backbone, self.perception = backbone, perception

    def errors(self, clean: Tensor, target: Tensor, sigma: Tensor | None = None) -> dict[str, Tensor]:
        """At a sigma, this is the squared error of the velocity."""
        return {"error": ((clean - target) / (1 if sigma is None else sigma)).square().mean()}

    def pictures(self, batch: Table, encoded: Any, latents: Tensor) -> list[Array]:
        return [self.backbone.decode(encoded, latents).pixels]
