"""The built-in model: it generates a dressing map, and a fixed renderer applies that to the photo."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from tryon import checkpoints
from tryon.backbones import Frame, Request
from tryon.backbones.lite import layout
from tryon.backbones.lite.inputs import garment_inputs, person_inputs
from tryon.backbones.lite.limits import accepted
from tryon.backbones.lite.network import SHIFT, Conditions, DressingNetwork
from tryon.backbones.lite.render import render
from tryon.backbones.lite.scene import Scene, prepare_scene
from tryon.backbones.lite.text import TextEncoder
from tryon.devices import precision
from tryon.imaging import Array
from tryon.perception import Perception
from tryon.sampler import schedule


@dataclass(frozen=True)
class Encoded:
    conditions: Conditions
    scene: Scene


class Lite:
    name = "lite"
    default_steps = 6
    default_guidance: float | None = None

    def __init__(self, perception: Perception, weights: Path | None = None) -> None:
        self.perception, self.device, self.dtype = perception, perception.device, perception.dtype
        self.network, self.categories = DressingNetwork.load(weights or checkpoints.SHIPPED / "lite.safetensors")
        self.network.to(self.device, self.dtype)
        self.text = TextEncoder(self.device)

    def encode(self, request: Request) -> Encoded:
        subject, cutout = accepted(request, self.categories)
        if request.category != "upper":
            subject = self.perception.full_length(request.person, subject)
        photos = person_inputs(subject) | garment_inputs(cutout, self.perception.encoder)
        inputs = {name: value[None].to(self.device) for name, value in photos.items()} | self.text(
            [request.instruction]
        )
        with precision(self.device, self.dtype):
            conditions = self.network.encode(inputs)
        scene = prepare_scene(request.person, subject, request.garment, cutout, request.category)
        return Encoded(conditions, scene)

    def noise_shape(self, encoded: Encoded) -> tuple[int, ...]:
        return 1, layout.CHANNELS, layout.ROWS, layout.COLUMNS

    def outfit(self, encoded: Encoded) -> Tensor:
        return encoded.conditions.outfit.float()

    def start(self, encoded: Encoded, noise: Tensor, steps: int, draft: Array | None) -> tuple[Tensor, Tensor]:
        return noise, schedule(steps, SHIFT)

    def velocity(self, encoded: Encoded, latents: Tensor, sigma: Tensor) -> Tensor:
        with precision(self.device, self.dtype):
            return self.network.velocity(encoded.conditions, latents, sigma)

    def decode(self, encoded: Encoded, latents: Tensor) -> Frame:
        return render(encoded.scene, latents[0].to("cpu", torch.float32).numpy())
