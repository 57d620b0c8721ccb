"""FLUX as a `Backbone`. Person and garment are both denoised, and the person is the result."""

import math
from dataclasses import dataclass

import torch
from diffusers import AutoencoderKL, FlowMatchEulerDiscreteScheduler
from diffusers.pipelines.flux.pipeline_flux_fill import calculate_shift
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.flux import CARD
from tryon.backbones.flux.canvas import canvas_size, garment_canvas, person_canvas
from tryon.backbones.flux.streams import Shared, Streams
from tryon.backbones.flux.text import Text, TextEncoder
from tryon.compute.layers import signed
from tryon.errors import TryOnError
from tryon.imaging import Array, Box, Size, size_of
from tryon.oano import DRAFT_SIGMA, closed_form_start
from tryon.request import Frame, Person, Request
from tryon.sampler import schedule


@dataclass(frozen=True)
class Encoded:
    latents: Tensor  # (2, 16, H/8, W/8): the person's and the garment's canvas
    text: Text
    guidance: float
    photo_size: Size
    garment: Shared | None = None  # what the garment stream gave, if it is held clean and so has run already


class Flux:
    card = CARD
    placement = "wholly on its device"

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

    def encode(self, request: Request) -> Encoded:
        assert request.guidance is not None
        size, person = size_of(request.person.pixels), request.person.state(self._person_latent)
        latents = torch.cat([person, self._latent(garment_canvas(request.garment, canvas_size(size)))])
        return self.conditioned(latents, request.instruction, request.guidance, size)

    def conditioned(self, latents: Tensor, instruction: str, guidance: float, photo_size: Size) -> Encoded:
        text = self.text(instruction)
        garment = self.streams.clean_garment(latents[1], text, guidance) if self.clean_garment else None
        return Encoded(latents, text, guidance, photo_size, garment)

    def latent_of(self, picture: Array, photo_size: Size) -> Tensor:
        """A picture of the person, on the canvas of a photo of that size."""
        return self._latent(person_canvas(picture, canvas_size(photo_size)))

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
        if draft is None:
            return noise, schedule(steps, shift)
        drafted, others = self.latent_of(draft, encoded.photo_size), encoded.latents[1 : len(noise)]
        return closed_form_start(noise, drafted, others), schedule(steps, shift, DRAFT_SIGMA)

    def velocity(self, encoded: Encoded, latents: Tensor, sigma: Tensor) -> Tensor:
        return self.streams(latents, encoded.latents, encoded.text, sigma, encoded.guidance, encoded.garment)

    def decode(self, encoded: Encoded, latents: Tensor) -> Frame:
        unscaled = latents[:1] / self.vae.config.scaling_factor + self.vae.config.shift_factor
        picture = self.vae.decode(unscaled.to(self.vae.dtype)).sample[0].float()
        if not picture.isfinite().all():
            raise TryOnError("The VAE's numbers overflowed: load the model in bfloat16 or float32.")
        pixels = (127.5 * (picture + 1)).round().clamp(0, 255).byte().permute(1, 2, 0).contiguous()
        return Frame(pixels.cpu().numpy(), Box(0, 0, *encoded.photo_size), redrawn=True)

    preview = decode

    def _person_latent(self, person: Person) -> Tensor:
        return self.latent_of(person.pixels, size_of(person.pixels))

    def _latent(self, pixels: Array) -> Tensor:
        """The posterior's mode, so that it does not depend on the seed."""
        picture = signed(torch.from_numpy(pixels)[None].to(self.vae.device)).contiguous()
        latent = self.vae.encode(picture.to(self.vae.dtype)).latent_dist.mode().float()
        return (latent - self.vae.config.shift_factor) * self.vae.config.scaling_factor
