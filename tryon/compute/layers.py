"""Small building blocks that the perception heads and the built-in model share."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Residual(nn.Module):
    """Two 3x3 convolutions, the second starting at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(width, width, 3, padding=1), zeroed(nn.Conv2d(width, width, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.silu(self.first(F.silu(x))))


class UNet(nn.Module):
    """Each level is half as large as the one before, and has `blocks` residual blocks on the way down and up."""

    def __init__(self, widths: tuple[int, ...], blocks: tuple[int, ...]) -> None:
        super().__init__()

        def stacks(count: int) -> nn.ModuleList:
            levels = zip(widths[:count], blocks, strict=False)
            return nn.ModuleList(nn.Sequential(*(Residual(width) for _ in range(n))) for width, n in levels)

        self.encoder, self.decoder = stacks(len(widths)), stacks(len(widths) - 1)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))

    def forward(self, x: Tensor, level: int = 0) -> Tensor:
        x = self.encoder[level](x)
        if level == len(self.down):
            return x
        return self.decoder[level](x + scaled(self.up[level](self(self.down[level](x), level + 1)), x.shape[2:]))


def zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def scaled(x: Tensor, size: tuple[int, ...]) -> Tensor:
    """(B, C, h, w) at `size` = (rows, columns)."""
    return F.interpolate(x, size, mode="bilinear")


def signed(pixels: Tensor) -> Tensor:
    """(B, H, W, C) bytes as (B, C, H, W) in -1..1."""
    return pixels.permute(0, 3, 1, 2) / 127.5 - 1


def grid(rows: int, columns: int, device: torch.device | None = None) -> Tensor:
    """(rows, columns, 2): the x and y of each pixel's centre, in -1..1."""
    x, y = ((torch.arange(n, device=device) + 0.5) / n * 2 - 1 for n in (columns, rows))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


def remap(x: Tensor, where: Tensor) -> Tensor:
    """(B, C, h, w) read at (B, H, W, 2) coordinates in -1..1."""
    return F.grid_sample(x.float(), where.float(), padding_mode="border", align_corners=False)


def warp(x: Tensor, flow: Tensor) -> Tensor:
    """(B, C, h, w), with each cell read a step of (B, h, w, 2) cells away."""
    rows, columns = flow.shape[1:3]
    return remap(x, grid(rows, columns, flow.device) + flow * flow.new_tensor([2 / columns, 2 / rows]))
