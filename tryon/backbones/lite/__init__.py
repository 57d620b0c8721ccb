"""The built-in model: it generates a dressing map, and a fixed renderer applies that to the photo."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from tryon import checkpoints
from tryon.backbones import Frame, Request
from tryon.backbones.lite import layout
from tryon.backbones.lite.inputs import garment_inputs, person_inputs
from tryon.backbones.lite.network import SHIFT, Conditions, DressingNetwork
from tryon.backbones.lite.render import render
from tryon.backbones.lite.scene import Scene, prepare_scene
from tryon.backbones.lite.text import TextEncoder
from tryon.devices import precision
from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.perception.encoder import Encoder
from tryon.sampler import schedule

PLURALS = {"upper": "tops", "lower": "trousers and skirts", "dress": "dresses"}


@dataclass(frozen=True)
class Encoded:
    conditions: Conditions
    scene: Scene


class Lite:
    name = "lite"
    default_steps = 6
    default_guidance: float | None = None

    def __init__(self, encoder: Encoder, weights: Path | None = None) -> None:
        self.encoder, self.device, self.dtype = encoder, encoder.device, encoder.dtype
        self.network, self.categories = DressingNetwork.load(weights or checkpoints.SHIPPED / "lite.safetensors")
        self.network.to(self.device, self.dtype)
        self.text = TextEncoder(self.device)

    def encode(self, request: Request) -> Encoded:
        if request.guessed:
            raise TryOnError(
                "The garment photo does not seem to show a top, a bottom or a dress: if it does, set the category."
            )
        if request.subject is None:
            raise TryOnError("No person was found in the person photo: use one that shows the head and upper body.")
        if not request.subject.is_upright:
            raise TryOnError("The person in the person photo is not upright: turn the photo, or use a standing one.")
        if request.cutout is None:
            raise TryOnError("No garment was found in the garment photo: use one that shows the whole garment.")
        if request.category not in self.categories:
            raise TryOnError(
                f"The built-in model dresses only {' and '.join(PLURALS[name] for name in self.categories)}, "
                f"not {PLURALS[request.category]}: if this is a top, set the category to upper."
            )
        photos = person_inputs(request.subject) | garment_inputs(request.cutout, self.encoder)
        inputs = {name: value[None].to(self.device) for name, value in photos.items()} | self.text(
            [request.instruction]
        )
        with precision(self.device, self.dtype):
            conditions = self.network.encode(inputs)
        scene = prepare_scene(request.person, request.subject, request.garment, request.cutout, request.category)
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
