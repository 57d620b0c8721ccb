"""The built-in model as a `Backbone`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite import CARD, layout
from tryon.backbones.lite.adapter import attach, read_adapter
from tryon.backbones.lite.cloth import Fabric, prepare_fabric
from tryon.backbones.lite.inputs import cutout_inputs, person_inputs
from tryon.backbones.lite.limits import accepted
from tryon.backbones.lite.network import SHIFT, Conditions, DressingNetwork
from tryon.backbones.lite.render import render
from tryon.backbones.lite.scene import IN_FRONT, Scene, prepare_scene
from tryon.backbones.lite.sketch import sketch
from tryon.backbones.lite.text import TextEncoder
from tryon.compute.devices import precision
from tryon.compute.layers import scaled
from tryon.imaging import Array, mix, resize, together
from tryon.instruction import build_instruction
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.oano import DRAFT_SIGMA, closed_form_start
from tryon.perception import Cutout, Perception, Subject
from tryon.perception.heads import Label
from tryon.request import Frame, Person, Request
from tryon.sampler import schedule

WEIGHTS = checkpoints.SHIPPED / "lite.safetensors"
EMPHASIS = 2.0  # of a top's prompt, which training seldom needs and so follows only faintly
PREVIEW_WIDTH = 160


@dataclass(frozen=True)
class Materials:
    """What a map is drawn with. The last two are worked out when first needed, so that a preview comes sooner."""

    subject: Subject
    cutout: Cutout
    category: str
    scene: Callable[[], Scene]
    fabric: Callable[[], Fabric]


@dataclass(frozen=True)
class Encoded:
    conditions: Conditions
    materials: Materials | None = None  # training draws nothing


class Wearer:
    """What is kept of a person for their other garments. Each part is worked out when it is first needed."""

    def __init__(self, person: Person) -> None:
        assert person.subject
        self.photo, self.upper_body, self.perception = person.pixels, person.subject, person.perception
        self.scenes: dict[str, Scene] = {}

    @cached_property
    def full_length(self) -> Subject:
        return self.perception.full_length(self.photo, self.upper_body)

    def subject(self, category: str) -> Subject:
        return self.upper_body if category == "upper" else self.full_length

    def scene(self, category: str) -> Scene:
        if category not in self.scenes:
            self.scenes[category] = prepare_scene(self.photo, self.subject(category), category)
        return self.scenes[category]


class Lite:
    def __init__(self, perception: Perception, weights: Path | None = None, adapter: Path | None = None) -> None:
        self.perception, self.device, self.dtype = perception, perception.device, perception.dtype
        self.network, categories = DressingNetwork.load(weights or WEIGHTS)
        self.card = replace(CARD, categories=tuple(categories))
        self.weights = fingerprint(weights or WEIGHTS)
        if adapter:
            attach(self.network, read_adapter(adapter, self.weights)).merge_and_unload()
            self.weights += f"+{fingerprint(adapter)}"
        self.network.to(self.device, self.dtype)
        self.placement = f"on the {'CPU' if self.device.type == 'cpu' else 'GPU'}"
        self.text = TextEncoder(self.device, self.dtype)

    def encode(self, request: Request) -> Encoded:
        cutout = accepted(request, list(self.card.categories))
        category, wearer = request.category, request.person.state(Wearer)
        subject, scene = wearer.subject(category), partial(wearer.scene, category)
        fabric = cache(lambda: prepare_fabric(request.garment, cutout, category, subject.box.height))
        photos = person_inputs(subject) | cutout_inputs(cutout)
        inputs = {name: value[None].to(self.device) for name, value in photos.items()}
        with precision(self.device, self.dtype):
            conditions = self.network.encode(inputs | self.text.remembered([request.instruction]))
            if category == "upper" and request.instruction not in ("", plain := build_instruction(category)):
                conditions = conditions.beyond(self.network.encode(inputs | self.text.remembered([plain])), EMPHASIS)
        return Encoded(conditions, Materials(subject, cutout, category, scene, fabric))

    def noise_shape(self, encoded: Encoded) -> tuple[int, ...]:
        return len(encoded.conditions.text), layout.CHANNELS, layout.ROWS, layout.COLUMNS

    def outfit(self, encoded: Encoded) -> Tensor:
        return encoded.conditions.outfit.float()

    def start(self, encoded: Encoded, noise: Tensor, steps: int, draft: Array | None) -> tuple[Tensor, Tensor]:
        """A picture cannot be turned into a map, so the closed-form start takes the network's first guess instead."""
        if draft is None:
            return noise, schedule(steps, SHIFT)
        guess = noise - self.velocity(encoded, noise, noise.new_ones(()))
        return closed_form_start(noise, guess, noise[1:]), schedule(steps, SHIFT, DRAFT_SIGMA)

    def velocity(self, encoded: Encoded, latents: Tensor, sigma: Tensor) -> Tensor:
        with precision(self.device, self.dtype):
            return self.network.velocity(encoded.conditions, latents, sigma)

    def decode(self, encoded: Encoded, latents: Tensor) -> Frame:
        assert encoded.materials
        dressing = latents[0].to("cpu", torch.float32).numpy()
        return render(*together(encoded.materials.scene, encoded.materials.fabric), dressing)

    def preview(self, encoded: Encoded, latents: Tensor) -> Frame:
        """The new cloth over the photo, with nothing taken off."""
        assert encoded.materials
        subject, cutout = encoded.materials.subject, encoded.materials.cutout
        size = PREVIEW_WIDTH, round(PREVIEW_WIDTH * subject.box.height / subject.box.width)
        photo, garment = resize(subject.pixels, size), np.dstack([cutout.pixels, 255 * cutout.alpha])
        dressing = scaled(latents.float().cpu(), size[::-1])
        drawn = sketch(dressing, torch.from_numpy(garment)[None], torch.from_numpy(photo)[None])[0].numpy()
        kept = [*IN_FRONT, *[Label.UPPER] * (encoded.materials.category == "lower")]
        front = resize(subject.probs[..., kept].sum(-1), size)
        return Frame(mix(drawn, photo, front).clip(0, 255).astype(np.uint8), subject.box)
