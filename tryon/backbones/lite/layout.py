"""The dressing map: the built-in model's latent, which says how a garment is worn.

It holds no colour and no outline, so the same layout serves tops, coats, bottoms and dresses. The garment has three
pieces: its body, and a left and a right limb (sleeves, or trouser legs). Masks are signed distances clipped to -1..1.
"""

from typing import NamedTuple

from einops import rearrange
from torch import Tensor

from tryon.compute.layers import remap

ROWS, COLUMNS = 128, 96
GARMENT_SIDE = 128

COORDINATES = slice(0, 6)  # for each piece, GAIN times the step from the drape's x and y in the garment's window
LIMBS = slice(6, 8)  # masks: where the left and the right limb lie in front of the body
SHOWN = slice(8, 11)  # masks: where each piece is neither tucked in, rolled up nor cut off
CHANNELS = 11
GAIN = 8.0  # for a spread like the masks'

DRAPE = 9  # a drape's channels: each piece's x and y in -1..1, and then how far along its part of the body a cell is
ALONG = slice(6, 9)

# A map of version 1 has the coordinates themselves, LIMBS, one mask for all pieces, and 4 unread channels.
UNDRAPED = 13


class Dressing(NamedTuple):
    coordinates: Tensor  # (B, 6, H, W), in -1..1 over the garment's window
    limbs: Tensor  # (B, 2, H, W)
    shown: Tensor  # (B, 3, H, W)

    @classmethod
    def of(cls, latents: Tensor, drape: Tensor | None) -> "Dressing":
        if drape is None:
            return cls(latents[:, COORDINATES], latents[:, LIMBS], latents[:, [SHOWN.start] * 3] + 0.5)
        return cls(drape[:, COORDINATES] + latents[:, COORDINATES] / GAIN, latents[:, LIMBS], latents[:, SHOWN])

    @property
    def showing(self) -> Tensor:
        """`shown`, in 0..1."""
        return (4 * self.shown + 0.5).clamp(0, 1)

    def alphas(self, pieces: Tensor) -> Tensor:
        """(B, 3, H, W): where each of the pieces' alphas (B, 3, h, w) comes to lie."""
        return warped_pieces(pieces, self.coordinates) * self.showing

    def shares(self, alphas: Tensor) -> Tensor:
        """(B, 3, H, W), which sum to 1: how much of the cloth that shows is each piece's."""
        depths = 1 + (2 * self.limbs).clamp(-1, 1) * self.limbs.new_tensor([0.7, 0.4]).view(2, 1, 1)
        logits = 12 * alphas.clamp(max=0.6) / 0.6
        logits[:, 1:] *= depths.clamp(min=0.7)
        logits[:, 0] += 3
        return logits.softmax(1)


def warped_pieces(pieces: Tensor, coordinates: Tensor) -> Tensor:
    """Each of three channels (B, 3, h, w), read at its own piece's coordinates."""
    at = rearrange(coordinates[:, COORDINATES], "b (piece xy) h w -> (b piece) h w xy", xy=2)
    return rearrange(remap(pieces.flatten(0, 1)[:, None], at), "(b piece) 1 h w -> b piece h w", piece=3)
