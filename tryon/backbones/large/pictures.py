"""Pictures into a VAE, and its output as a frame that covers the photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tryon.compute.layers import signed
from tryon.errors import TryOnError
from tryon.imaging import Array, Box, Size, size_of
from tryon.instruction import ON_THE_HEAD
from tryon.request import Frame, Request


def encoded_picture(vae: Any, pixels: Array) -> Tensor:
    """(1, C, H/8, W/8), unscaled. It is the posterior's mode, so that it does not depend on the seed."""
    picture = signed(torch.from_numpy(pixels)[None].to(vae.device)).contiguous()
    return vae.encode(picture.to(vae.dtype)).latent_dist.mode().float()


@dataclass(frozen=True)
class Redrawing:
    """What a frame needs of its request."""

    size: Size = (0, 0)  # of the photo
    on_head: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, outfit: Sequence[Request]) -> "Redrawing":
        on_head = any(request.category in ON_THE_HEAD for request in outfit)
        return cls(size_of(outfit[0].person.pixels), on_head)

    def frame(self, vae: Any, unscaled: Tensor) -> Frame:
        picture = vae.decode(unscaled.to(vae.dtype)).sample[0].float()
        if not picture.isfinite().all():
            raise TryOnError("The VAE's numbers overflowed: load the model in bfloat16 or float32.")
        pixels = (127.5 * (picture + 1)).round().clamp(0, 255).byte().permute(1, 2, 0).contiguous()
        return Frame(pixels.cpu().numpy(), Box(0, 0, *self.size), True, self.notes, self.on_head)
