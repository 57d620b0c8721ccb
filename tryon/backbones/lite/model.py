"""The built-in model as a `Backbone`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite import CARD, layout
from tryon.backbones.lite.cloth import continued_cloth
from tryon.backbones.lite.drape import Garment, drape_in
from tryon.backbones.lite.fitting import on_scene
from tryon.backbones.lite.inputs import cutout_inputs, drape_inputs, person_inputs
from tryon.backbones.lite.layering import layered
from tryon.backbones.lite.layout import COLUMNS, ROWS, Dressing
from tryon.backbones.lite.limits import accepted
from tryon.backbones.lite.network import ADAPTED, SHIFT, Conditions, DressingNetwork
from tryon.backbones.lite.painter import Painter
from tryon.backbones.lite.painting import paint
from tryon.backbones.lite.prompts import flow_instructions, is_open, notes_on
from tryon.backbones.lite.render import render
from tryon.backbones.lite.sketch import sketch
from tryon.backbones.lite.text import TextEncoder
from tryon.backbones.lite.true_maps import map_of_photo
from tryon.backbones.lite.wearer import Wearer
from tryon.backbones.lora import attach, read_adapter
from tryon.compute.devices import precision
from tryon.compute.layers import remap, scaled
from tryon.imaging import Array, mix, pixel_centres, resize, together
from tryon.instruction import build_instruction, seen_as
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint
from tryon.oano import closed_form_start
from tryon.perception import Cutout, Perception, Subject
from tryon.perception.framing import torso_length
from tryon.perception.heads import Label
from tryon.request import Frame, Request
from tryon.sampler import schedule

WEIGHTS = checkpoints.SHIPPED / "lite.safetensors"
PREVIEW_WIDTH = 160
KEPT = [Label.HAIR, Label.FACE, Label.HAND, Label.ACCESSORY]  # in front of a preview's cloth
FOLLOWED = 0.04  # the least share of the garment that a prompt covers or uncovers
NO_LENGTH = "These weights are of version 1, which draws every garment at one length."


@dataclass(frozen=True)
class Materials:
    """What a garment's map is drawn with. The texture is worked out when first needed, so a preview comes sooner."""

    wearer: Wearer
    subject: Subject
    cutout: Cutout
    garment: Garment
    inputs: dict[str, Tensor]
    texture: Callable[[], Array]


@dataclass(frozen=True)
class Encoded:
    """The latents have a map for each garment, from the innermost."""

    conditions: Conditions
    materials: Sequence[Materials] = ()  # training draws nothing
    notes: tuple[str, ...] = ()


class Lite:
    def __init__(self, perception: Perception, weights: Path | None = None, adapter: Path | None = None) -> None:
        self.perception, self.device, self.dtype = perception, perception.device, perception.dtype
        self.network, categories = DressingNetwork.load(weights or WEIGHTS)
        self.card = replace(CARD, categories=tuple(name for name in CARD.categories if seen_as(name) in categories))
        self.trained_on = categories
        self.weights = fingerprint(weights or WEIGHTS)
        if adapter:
            attach(self.network, ADAPTED, read_adapter(adapter, CARD.name, self.weights)).merge_and_unload()
            self.weights += f"+{fingerprint(adapter)}"
        self.network.to(self.device, self.dtype)
        self.painter = Painter.load().to(self.device, self.dtype)
        self.placement = f"on the {'CPU' if self.device.type == 'cpu' else 'GPU'}"
        self.text = TextEncoder(self.device, self.dtype)

    def encode(self, *outfit: Request) -> Encoded:
        materials = [self._materials(request) for request in outfit]
        inputs = {name: torch.cat([given.inputs[name] for given in materials]) for name in materials[0].inputs}
        conditions = self._conditions(inputs, flow_instructions(outfit, [given.garment for given in materials]))
        notes = notes_on(outfit, self._followed(outfit, inputs, conditions))
        is_stuck = not self.network.draped and any(request.length != 1 for request in outfit)
        return Encoded(conditions, materials, notes + (NO_LENGTH,) * is_stuck)

    def noise_shape(self, encoded: Encoded) -> tuple[int, ...]:
        return len(encoded.conditions.text), self.network.channels, layout.ROWS, layout.COLUMNS

    def outfit(self, encoded: Encoded) -> Tensor:
        return encoded.conditions.outfit.float()

    def latents_of(self, encoded: Encoded, photo: Array) -> Tensor:
        cases = [(given.subject, given.inputs, given.garment.category) for given in encoded.materials]
        return torch.cat([map_of_photo(photo, *case, self.perception, self.network.draped) for case in cases])

    def start(self, encoded: Encoded, noise: Tensor, steps: int, draft: Array | None) -> tuple[Tensor, Tensor]:
        """The closed-form start takes the network's first guess as its draft."""
        if draft is not None:
            noise = closed_form_start(noise, noise - self.velocity(encoded, noise, noise.new_ones(())), noise[:0])
        return noise, schedule(steps, SHIFT)

    def velocity(self, encoded: Encoded, latents: Tensor, sigma: Tensor) -> Tensor:
        with precision(self.device, self.dtype):
            return self.network.velocity(encoded.conditions, latents, sigma)

    def decode(self, encoded: Encoded, latents: Tensor) -> Frame:
        outfit, maps = encoded.materials, latents.to("cpu", torch.float32).split(1)
        garments = [given.garment for given in outfit]
        undressed, textures = together(
            partial(outfit[0].wearer.undressed, garments), lambda: [given.texture() for given in outfit]
        )
        scene, undressing = undressed
        dressings = [
            on_scene(latent, given.subject.box, scene, given.garment, self.network.draped)
            for latent, given in zip(maps, outfit, strict=True)
        ]
        with precision(self.device, self.dtype):
            cloths = layered(self.painter, scene, undressing, garments, dressings)
            layers = paint(self.painter, scene, undressing, cloths, [_colour(given.cutout) for given in outfit])
        return replace(render(scene, undressing, layers, textures), notes=encoded.notes)

    def preview(self, encoded: Encoded, latents: Tensor) -> Frame:
        """The new cloth over the photo, with nothing taken off."""
        outfit = encoded.materials
        subject = max((given.subject for given in outfit), key=lambda subject: subject.box.height)
        box, size = subject.box, (PREVIEW_WIDTH, round(PREVIEW_WIDTH * subject.box.height / subject.box.width))
        cells = pixel_centres((COLUMNS, ROWS)) * np.divide(box.size, (COLUMNS, ROWS)) + (box.left, box.top)
        picture = torch.from_numpy(photo := resize(subject.pixels, size))[None]
        for latent, given in zip(latents.float().cpu().split(1), outfit, strict=True):
            hung = torch.from_numpy(drape_in(box, given.garment, given.subject.joints))[None]
            latent = remap(latent, torch.from_numpy(given.subject.box.locate(cells))[None])
            dressing = Dressing(
                *(scaled(x, size[::-1]) for x in Dressing.of(latent, hung if self.network.draped else None))
            )
            cloth, pieces = (torch.from_numpy(x)[None] for x in (given.cutout.pixels, given.garment.pieces.alphas))
            picture = sketch(dressing, cloth, 255 * pieces, picture)
        keeps_top = all(given.garment.category == "lower" for given in outfit)
        front = resize(subject.probs[..., [*KEPT, *[Label.UPPER] * keeps_top]].sum(-1), size)
        return Frame(mix(picture[0].numpy(), photo, front).clip(0, 255).astype(np.uint8), box)

    def _materials(self, request: Request) -> Materials:
        """The flow sees the garment at its own length, and its steps from the drape serve any other."""
        cutout, category = accepted(request, self.trained_on), seen_as(request.category)
        wearer = request.person.state(Wearer)
        subject, garment = wearer.subject(category), Garment.of(cutout, category)
        photos = person_inputs(subject) | cutout_inputs(cutout) | drape_inputs(subject, garment)
        inputs = {name: value[None].to(self.device) for name, value in photos.items()}
        texture = cache(partial(continued_cloth, request.garment, cutout, garment, torso_length(subject.joints)))
        worn = replace(garment, length=request.length, is_outer=request.category == "outer", is_open=is_open(request))
        return Materials(wearer, subject, cutout, worn, inputs, texture)

    def _conditions(self, inputs: dict[str, Tensor], instructions: list[str]) -> Conditions:
        with precision(self.device, self.dtype):
            return self.network.encode(inputs | self.text.remembered(instructions))

    def _followed(self, outfit: Sequence[Request], inputs: dict[str, Tensor], conditions: Conditions) -> list[bool]:
        """A prompt that was not learnt, or that does not apply, leaves the network's first guess as it is."""

        def outlines(given: Conditions) -> Tensor:
            zeros = torch.zeros(self.noise_shape(Encoded(given)), device=self.device)
            guess = Dressing.of(-self.velocity(Encoded(given), zeros, zeros.new_ones(())), given.drape)
            return guess.alphas(inputs["garment_pieces"].permute(0, 3, 1, 2) / 255).amax(1)

        if not any(request.prompt.strip() for request in outfit):
            return [False] * len(outfit)
        unprompted = outlines(self._conditions(inputs, [build_instruction(request.category) for request in outfit]))
        return ((outlines(conditions) - unprompted).abs().sum((1, 2)) > FOLLOWED * unprompted.sum((1, 2))).tolist()


def _colour(cutout: Cutout) -> Array:
    return np.median(cutout.pixels[cutout.alpha >= 0.5 * cutout.alpha.max()], 0)
