"""The network that both heads are: a decoder from DINOv2's patch features to a label for each pixel."""

from typing import TypedDict

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.compute.layers import Residual, scaled, zeroed
from tryon.perception.encoder import WIDTH

FAINT = 0.016  # two levels, in pixels that run from -1 to 1


class Shape(TypedDict):
    layers: int  # of DINOv2 that are read, the last first
    width: int
    blocks: int  # of attention
    middle: int  # the width at twice the patches' resolution
    cells: int  # across a patch at the finest stage; the logits have twice as many


class Attention(nn.TransformerEncoderLayer):
    """Lets every patch see the whole figure: only that tells a skirt from a dress. It starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width // 64, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True)
        zeroed(self.self_attn.out_proj)
        zeroed(self.linear2)


class Segmenter(nn.Module):
    """Patch features say what is there, and the picture's pixels say where it ends."""

    def __init__(self, classes: int, shape: Shape) -> None:
        super().__init__()
        self.channels, self.cells, width, middle = (
            shape["layers"] * WIDTH,
            shape["cells"],
            shape["width"],
            shape["middle"],
        )
        self.coarse = nn.Sequential(
            nn.Dropout2d(0.2), nn.Conv2d(self.channels, width, 1), Residual(width), Residual(width)
        )
        self.attention = nn.Sequential(*(Attention(width) for _ in range(shape["blocks"])))
        self.up = nn.Sequential(nn.Conv2d(width, 4 * middle, 1), nn.PixelShuffle(2), Residual(middle))
        self.narrow = nn.Conv2d(middle, 32, 1)
        self.edges = nn.Sequential(nn.Conv2d(3, 32, 6, stride=4, padding=1), nn.SiLU(), nn.Conv2d(32, 32, 1))
        self.faint = zeroed(nn.Conv2d(2, 32, 6, stride=4, padding=1, bias=False))
        self.fine = nn.Sequential(Residual(32), Residual(32), nn.Conv2d(32, 4 * classes, 1), nn.PixelShuffle(2))
        self.guess = nn.Conv2d(middle, classes, 1)

    def forward(self, features: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(B, D, h, w) and (B, 3, H, W) give logits (B, classes, H', W'), and features at (h, w) and (2h, 2w)."""
        h, w = features.shape[-2:]
        rows, columns = self.cells * h, self.cells * w
        coarse = self.coarse[:-1](features[:, : self.channels] / 2)
        coarse = self.coarse[-1](self.attention(coarse.flatten(2).mT).mT.unflatten(2, (h, w)))
        middle = self.up(coarse)
        pixels = scaled(pixels, (4 * rows, 4 * columns))
        edges = self.edges[1:](self.edges[0](3 * pixels) + self.faint(faint_contrasts(pixels)))
        detail = self.fine(scaled(self.narrow(middle), (rows, columns)) + edges)
        return (scaled(self.guess(middle), (2 * rows, 2 * columns)) + detail).float(), coarse, middle


def faint_contrasts(pixels: Tensor) -> Tensor:
    """(B, 2, H, W): the lightness less its local mean, and less the backdrop's.

    They are on a log scale, so that white on off-white and a black seam show as clearly as any other edge.
    """
    lightness = pixels.float().mean(1, keepdim=True)
    local = scaled(F.avg_pool2d(lightness, 8), lightness.shape[2:])
    backdrop = lightness[..., [0, -1]].flatten(1).median(1).values.view(-1, 1, 1, 1)
    contrasts = torch.cat([lightness - local, lightness - backdrop], 1)
    return (contrasts.abs() / FAINT).log1p().copysign(contrasts) / 2
