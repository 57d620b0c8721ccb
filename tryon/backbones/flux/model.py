"""FLUX as a `Backbone`. Person and garment are both denoised, and the person is the result."""

import math
from dataclasses import dataclass, replace

import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler
from diffusers.pipelines.flux.pipeline_flux_fill import calculate_shift
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.flux import CARD
from tryon.backbones.flux.streams import Shared, Streams
from tryon.backbones.flux.text import Text, TextEncoder
from tryon.backbones.large.canvas import canvas_size, garment_canvas, person_canvas
from tryon.backbones.large.pictures import Redrawing, encoded_picture
from tryon.backbones.large.placement import RESIDENT
from tryon.imaging import Array, size_of
from tryon.oano import closed_form_start
from tryon.request import Frame, Person, Request
from tryon.sampler import schedule

NO_LAYERS = "flux has not learnt outer layers, so this one may have replaced the top."


@dataclass(frozen=True)
class Encoded:
    latents: Tensor  # (2, 16, H/8, W/8): the person's and the garment's canvas
    text: Text
    guidance: float
    redrawing: Redrawing
    garment: Shared | None = None  # what the garment stream gave, if it is held clean and so has run already


class Flux:
    card = CARD
    placement = RESIDENT

    def __init__(
        self,
        streams: Streams,
        vae: AutoencoderKL,
        text: TextEncoder,
        scheduler: FlowMatchEulerDiscreteScheduler,
        weights: str = "",
        clean_garment: bool = False,
    ) -> None:
        """Only the `scheduler`'s configuration is read: the steps are the sampler's."""
        self.streams, self.vae, self.text, self.scheduler = streams, vae, text, scheduler
        self.weights, self.clean_garment = weights, clean_garment

    def encode(self, request: Request, *outer: Request) -> Encoded:
        assert request.guidance is not None and not outer
        size, person = size_of(request.person.pixels), request.person.state(self._person_latent)
        latents = torch.cat([person, self._latent(garment_canvas(request.garment, canvas_size(size)))])
        redrawing = replace(Redrawing.of([request]), notes=(NO_LAYERS,) * (request.category == "outer"))
        return self.conditioned(latents, request.instruction, request.guidance, redrawing)

    def conditioned(self, latents: Tensor, instruction: str, guidance: float, redrawing: Redrawing) -> Encoded:
        text = self.text(instruction)
        garment = self.streams.clean_garment(latents[1], text, guidance) if self.clean_garment else None
        return Encoded(latents, text, guidance, redrawing, garment)

    def latents_of(self, encoded: Encoded, photo: Array) -> Tensor:
        """The garment's stream stays its own canvas."""
        return torch.cat([self._latent(person_canvas(photo, canvas_size(encoded.redrawing.size))), encoded.latents[1:]])

    def noise_shape(self, encoded: Encoded) -> tuple[int, ...]:
        return 2 - self.clean_garment, *encoded.latents.shape[1:]

    def outfit(self, encoded: Encoded) -> Tensor:
        """(streams, 32, H/32, W/32): each stream's own picture, then the other's."""
        both = torch.cat([encoded.latents, encoded.latents.flip(0)], 1)
        return F.avg_pool2d(both[: 2 - self.clean_garment], 4, ceil_mode=True)

    def start(self, encoded: Encoded, noise: Tensor, steps: int, draft: Array | None) -> tuple[Tensor, Tensor]:
        tokens, config = noise[0, 0].numel() // 4, self.scheduler.config  # of one stream
        lengths = config.base_image_seq_len, config.max_image_seq_len
        shift = math.exp(calculate_shift(tokens, *lengths, config.base_shift, config.max_shift))
        if draft is not None:
            drafted = self.latents_of(encoded, draft)
            noise = closed_form_start(noise, drafted[:1], drafted[1 : len(noise)])
        return noise, schedule(steps, shift)

    def velocity(self, encoded: Encoded, latents: Tensor, sigma: Tensor) -> Tensor:
        return self.streams(latents, encoded.latents, encoded.text, sigma, encoded.guidance, encoded.garment)

    def decode(self, encoded: Encoded, latents: Tensor) -> Frame:
        unscaled = latents[:1] / self.vae.config.scaling_factor + self.vae.config.shift_factor
        return encoded.redrawing.frame(self.vae, unscaled)

    preview = decode

    def _person_latent(self, person: Person) -> Tensor:
        return self._latent(person_canvas(person.pixels, canvas_size(size_of(person.pixels))))

    def _latent(self, pixels: Array) -> Tensor:
        return (encoded_picture(self.vae, pixels) - self.vae.config.shift_factor) * self.vae.config.scaling_factor
