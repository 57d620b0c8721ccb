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
from tryon.backbones.lite.cloth import continued_cloth
from tryon.backbones.lite.drape import Garment
from tryon.backbones.lite.fitting import on_scene
from tryon.backbones.lite.inputs import cutout_inputs, drape_inputs, person_inputs
from tryon.backbones.lite.layout import Dressing
from tryon.backbones.lite.limits import accepted
from tryon.backbones.lite.network import SHIFT, Conditions, DressingNetwork
from tryon.backbones.lite.painter import Painter
from tryon.backbones.lite.painting import paint
from tryon.backbones.lite.render import KEPT, render
from tryon.backbones.lite.scene import Scene, prepare_scene, shows_more
from tryon.backbones.lite.sketch import sketch
from tryon.backbones.lite.text import TextEncoder
from tryon.backbones.lite.undressing import Undressing, undress
from tryon.compute.devices import precision
from tryon.compute.layers import scaled
from tryon.imaging import Array, mix, resize, together
from tryon.instruction import build_instruction
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.oano import DRAFT_SIGMA, closed_form_start
from tryon.perception import Cutout, Perception, Subject
from tryon.perception.framing import torso_length
from tryon.perception.heads import Label
from tryon.request import Frame, Person, Request
from tryon.sampler import schedule

WEIGHTS = checkpoints.SHIPPED / "lite.safetensors"
PREVIEW_WIDTH = 160
HIPS = 1.4  # along the trunk: a top that ends above this lies within the close look
FOLLOWED = 0.04  # the least share of the garment that a prompt covers or uncovers


class Wearer:
    """What is kept of a person for their other garments. Each part is worked out when it is first needed."""

    def __init__(self, person: Person) -> None:
        assert person.subject
        self.photo, self.upper_body, self.perception = person.pixels, person.subject, person.perception
        self.scenes: dict[bool, Scene] = {}

    @cached_property
    def full_length(self) -> Subject:
        return self.perception.full_length(self.photo, self.upper_body)

    def subject(self, category: str) -> Subject:
        return self.upper_body if category == "upper" else self.full_length

    def undressed(self, garment: Garment) -> tuple[Scene, Undressing]:
        """The legs are looked at only if the new garment or the old one reaches them."""
        has_coat = (self.upper_body.probs[-8:, :, Label.UPPER] > 0.3).any()
        whole = shows_more(self.photo, self.upper_body) and bool(
            garment.category != "upper" or garment.hem > HIPS or has_coat
        )
        if whole not in self.scenes:
            self.scenes[whole] = prepare_scene(self.photo, [self.upper_body, *([self.full_length] if whole else [])])
        return self.scenes[whole], undress(self.scenes[whole], garment.category)


@dataclass(frozen=True)
class Materials:
    """What a map is drawn with. The texture is worked out when first needed, so that a preview comes sooner."""

    wearer: Wearer
    subject: Subject
    cutout: Cutout
    garment: Garment
    inputs: dict[str, Tensor]
    texture: Callable[[], Array]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Encoded:
    conditions: Conditions
    materials: Materials | None = None  # training draws nothing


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
        self.painter = Painter.load().to(self.device, self.dtype)
        self.placement = f"on the {'CPU' if self.device.type == 'cpu' else 'GPU'}"
        self.text = TextEncoder(self.device, self.dtype)

    def encode(self, request: Request) -> Encoded:
        cutout = accepted(request, list(self.card.categories))
        category, wearer = request.category, request.person.state(Wearer)
        subject, garment = wearer.subject(category), Garment.of(cutout, category)
        photos = person_inputs(subject) | cutout_inputs(cutout) | drape_inputs(subject, garment)
        inputs = {name: value[None].to(self.device) for name, value in photos.items()}
        conditions = self._conditions(inputs, request.instruction)
        texture = cache(partial(continued_cloth, request.garment, cutout, garment, torso_length(subject.joints)))
        notes = self._notes(request, inputs, conditions)
        return Encoded(conditions, Materials(wearer, subject, cutout, garment, inputs, texture, notes))

    def noise_shape(self, encoded: Encoded) -> tuple[int, ...]:
        return len(encoded.conditions.text), self.network.channels, layout.ROWS, layout.COLUMNS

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
        given = encoded.materials
        assert given
        garment, cutout = given.garment, given.cutout
        undressed, texture = together(partial(given.wearer.undressed, garment), given.texture)
        scene, undressing = undressed
        colour = np.median(cutout.pixels[cutout.alpha >= 0.5 * cutout.alpha.max()], 0)
        dressing = on_scene(latents.to("cpu", torch.float32), given.subject.box, scene, garment, self.network.draped)
        with precision(self.device, self.dtype):
            layers = paint(self.painter, scene, undressing, garment, dressing, colour)
        return replace(render(scene, undressing, layers, texture), notes=given.notes)

    def preview(self, encoded: Encoded, latents: Tensor) -> Frame:
        """The new cloth over the photo, with nothing taken off."""
        given = encoded.materials
        assert given
        subject, garment = given.subject, given.garment
        size = PREVIEW_WIDTH, round(PREVIEW_WIDTH * subject.box.height / subject.box.width)
        dressing = Dressing(
            *(scaled(x.cpu(), size[::-1]) for x in Dressing.of(latents.float(), encoded.conditions.drape))
        )
        photo = resize(subject.pixels, size)
        pictures = (torch.from_numpy(x)[None] for x in (given.cutout.pixels, 255 * garment.pieces.alphas, photo))
        front = resize(subject.probs[..., [*KEPT, *[Label.UPPER] * (garment.category == "lower")]].sum(-1), size)
        return Frame(
            mix(sketch(dressing, *pictures)[0].numpy(), photo, front).clip(0, 255).astype(np.uint8), subject.box
        )

    def _conditions(self, inputs: dict[str, Tensor], instruction: str) -> Conditions:
        with precision(self.device, self.dtype):
            return self.network.encode(inputs | self.text.remembered([instruction]))

    def _notes(self, request: Request, inputs: dict[str, Tensor], conditions: Conditions) -> tuple[str, ...]:
        """A prompt that was not learnt, or that does not apply, leaves the network's first guess as it is."""

        def outline(given: Conditions) -> Tensor:
            zeros = torch.zeros(self.noise_shape(Encoded(given)), device=self.device)
            guess = Dressing.of(-self.velocity(Encoded(given), zeros, zeros.new_ones(())), given.drape)
            return guess.alphas(inputs["garment_pieces"].permute(0, 3, 1, 2) / 255).amax(1)

        if request.instruction in ("", plain := build_instruction(request.category)):
            return ()
        unprompted = outline(self._conditions(inputs, plain))
        if (outline(conditions) - unprompted).abs().sum() > FOLLOWED * unprompted.sum():
            return ()
        known = ", ".join(f'"{prompt}"' for prompt in self.card.prompts[request.category])
        return (f"The prompt changed nothing for this garment. For its category, lite has learnt {known}.",)
