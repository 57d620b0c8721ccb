"""klein as a `Backbone`. Only the result is denoised: the person and the garments are clean reference pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from diffusers import AutoencoderKLFlux2, FlowMatchEulerDiscreteScheduler, Flux2Transformer2DModel
from diffusers.pipelines.flux2.pipeline_flux2_klein import compute_empirical_mu
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.klein import CARD
from tryon.backbones.large.canvas import MAX_AREA, canvas_size, person_canvas
from tryon.backbones.large.pictures import Redrawing, encoded_picture
from tryon.backbones.large.placement import RESIDENT
from tryon.compute.layers import scaled
from tryon.imaging import Array, size_of
from tryon.oano import closed_form_start
from tryon.perception.cutouts import Matte
from tryon.request import Frame, Person, Request, instruction_of
from tryon.settings import MAX_STEPS

GARMENT_AREA = MAX_AREA * 3 // 8  # every token of a reference is computed again at every step
UNDISTILLED = replace(CARD, guidance=4.0, steps=MAX_STEPS, step_seconds=2 * CARD.step_seconds)


@dataclass(frozen=True)
class Encoded:
    references: Sequence[Tensor]  # each (1, 32, H/8, W/8): the person's, and then each garment's
    text: Tensor  # (1, 512, 7680)
    unprompted: Tensor | None  # likewise, for classifier-free guidance
    guidance: float
    redrawing: Redrawing


class Klein:
    placement = RESIDENT

    def __init__(
        self,
        transformer: Flux2Transformer2DModel,
        vae: AutoencoderKLFlux2,
        text: Callable[[str], Tensor],
        scheduler: FlowMatchEulerDiscreteScheduler,
        weights: str = "",
        is_distilled: bool = True,
    ) -> None:
        """Only the `scheduler`'s sigmas are read: the steps are the sampler's."""
        self.transformer, self.vae, self.text, self.scheduler, self.weights = transformer, vae, text, scheduler, weights
        self.card = CARD if is_distilled else UNDISTILLED

    def encode(self, *outfit: Request) -> Encoded:
        garments = [self._latent(reference_of(request)) for request in outfit]
        references = [outfit[0].person.state(self._person_latent), *garments]
        return self.conditioned(references, instruction_of(outfit), outfit[0].guidance, Redrawing.of(outfit))

    def conditioned(
        self, references: Sequence[Tensor], instruction: str, guidance: float | None, redrawing: Redrawing
    ) -> Encoded:
        unprompted = self.text("") if guidance and guidance > 1 else None
        return Encoded(references, self.text(instruction), unprompted, guidance or 1, redrawing)

    def noise_shape(self, encoded: Encoded) -> tuple[int, ...]:
        return tuple(encoded.references[0].shape)

    def outfit(self, encoded: Encoded) -> Tensor:
        """(1, 64, H/32, W/32): the person, then the mean of the garments."""
        person, *garments = encoded.references
        garment = torch.stack([scaled(latent, person.shape[2:]) for latent in garments]).mean(0)
        return F.avg_pool2d(torch.cat([person, garment], 1), 4, ceil_mode=True)

    def latents_of(self, encoded: Encoded, photo: Array) -> Tensor:
        return self._latent(person_canvas(photo, canvas_size(encoded.redrawing.size)))

    def start(self, encoded: Encoded, noise: Tensor, steps: int, draft: Array | None) -> tuple[Tensor, Tensor]:
        scheduler = FlowMatchEulerDiscreteScheduler.from_config(self.scheduler.config)  # it keeps a state
        mu = compute_empirical_mu(noise[0, 0].numel() // 4, steps)
        scheduler.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps), mu=mu)
        if draft is not None:
            noise = closed_form_start(noise, self.latents_of(encoded, draft), noise[:0])
        return noise, scheduler.sigmas

    def velocity(self, encoded: Encoded, latents: Tensor, sigma: Tensor) -> Tensor:
        pictures, rows = [latents, *encoded.references], latents.shape[2] // 2
        tokens = torch.cat([rearrange(x, "1 c (h y) (w x) -> 1 (h w) (c y x)", y=2, x=2) for x in pictures], 1)
        ids = torch.cat([_ids(10 * n, x.shape[2] // 2, x.shape[3] // 2, 1) for n, x in enumerate(pictures)])

        def predicted(text: Tensor) -> Tensor:
            velocity = self.transformer(
                hidden_states=tokens.to(text.dtype),  # (1, N, 128)
                encoder_hidden_states=text,
                timestep=sigma.reshape(1),
                img_ids=ids.to(tokens.device),
                txt_ids=_ids(0, 1, 1, text.shape[1]).to(tokens.device),
            ).sample[:, : latents[0, 0].numel() // 4]
            return rearrange(velocity, "1 (h w) (c y x) -> 1 c (h y) (w x)", h=rows, y=2, x=2).float()

        if encoded.unprompted is None:
            return predicted(encoded.text)
        return predicted(encoded.unprompted).lerp(predicted(encoded.text), encoded.guidance)

    def decode(self, encoded: Encoded, latents: Tensor) -> Frame:
        mean, deviation = self._statistics()
        return encoded.redrawing.frame(self.vae, F.pixel_shuffle(F.pixel_unshuffle(latents, 2) * deviation + mean, 2))

    preview = decode

    def _person_latent(self, person: Person) -> Tensor:
        return self._latent(person_canvas(person.pixels, canvas_size(size_of(person.pixels))))

    def _latent(self, pixels: Array) -> Tensor:
        mean, deviation = self._statistics()
        return F.pixel_shuffle((F.pixel_unshuffle(encoded_picture(self.vae, pixels), 2) - mean) / deviation, 2)

    def _statistics(self) -> tuple[Tensor, Tensor]:
        """Of each channel of a 2x2 patch of latents."""
        mean, variance = (x.float().view(-1, 1, 1) for x in (self.vae.bn.running_mean, self.vae.bn.running_var))
        return mean, (variance + self.vae.config.batch_norm_eps).sqrt()


def reference_of(request: Request) -> Array:
    """A worn garment is cut out, since klein is reported to copy its wearer. On grey, a white one shows too."""
    if (cutout := request.cutout) and cutout.worn:
        return Matte(cutout.box, cutout.matte).on_grey(request.garment, canvas_size(cutout.box.size, GARMENT_AREA))
    return person_canvas(request.garment, canvas_size(size_of(request.garment), GARMENT_AREA))


def _ids(picture: int, rows: int, columns: int, words: int) -> Tensor:
    """(N, 4) positions: the picture, the row, the column and the word."""
    return torch.cartesian_prod(torch.tensor([picture]), *map(torch.arange, (rows, columns, words)))
