"""The painter: it fits the warped garment to the person, and paints what the old clothes hid."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.backbones.lite.guides import COARSE_GUIDES, FILLS, FINE_GUIDES, FITTING_GUIDES, LABELS, Layer
from tryon.compute.layers import Residual, UNet, scaled, zeroed
from tryon.imaging import Array
from tryon.io import checkpoints

WEIGHTS = checkpoints.SHIPPED / "painter.safetensors"
MULTIPLE = 32  # of the sides of what it paints, in working pixels
FLARE = 20.0  # levels added before a gain applies, so that black shows light too


class Painting(NamedTuple):
    logits: Tensor  # (B, len(Layer), H, W)
    colours: Tensor  # (B, 3, 3, H, W): RGB levels of each layer but the cloth
    light: Tensor  # (B, 1, H, W): a log gain on the cloth


class Painter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fitter = nn.Sequential(
            nn.Conv2d(FITTING_GUIDES + 4, 32, 4, 2, 1),
            UNet((32, 48, 64, 96), (1, 1, 1, 1)),
            zeroed(nn.Conv2d(32, 2, 1)),
        )
        self.stem = nn.Sequential(nn.Conv2d(FINE_GUIDES, 32, 4, 2, 1), Residual(32))
        self.down, self.guides = nn.Conv2d(32, 64, 2, 2), nn.Conv2d(COARSE_GUIDES, 64, 3, padding=1)
        self.unet = UNet((64, 112, 160, 160), (2, 2, 1, 1))
        self.up, self.half_size = nn.Conv2d(64, 32, 1), nn.Sequential(Residual(32), nn.Conv2d(32, 16, 1))
        self.detail = nn.Conv2d(FINE_GUIDES, 16, 1)
        self.head = nn.Sequential(
            nn.SiLU(), nn.Conv2d(16, 16, 3, padding=1), nn.SiLU(), zeroed(nn.Conv2d(16, len(Layer) + FILLS + 1, 1))
        )
        self.shortcut = zeroed(nn.Conv2d(16, len(Layer) + FILLS + 1, 1))

    @classmethod
    def load(cls, path: Path = WEIGHTS) -> "Painter":
        painter = cls()
        painter.load_state_dict(checkpoints.load(path, "painter")[0])
        return painter.eval().requires_grad_(False)

    def save(self, path: Path) -> None:
        checkpoints.save_weights(path, "painter", self)

    def batch_of(self, guides: Array) -> Tensor:
        return torch.from_numpy(guides).float()[None].to(self.detail.weight.device)

    def fit(self, guides: Tensor) -> Tensor:
        """(B, h, w, FITTING_GUIDES) give (B, 2, h, w): the step, in cells, to where each cell's cloth lies now."""
        x = guides.permute(0, 3, 1, 2)
        flow = self.fitter(torch.cat([x, _pulls(x[:, :1], x[:, 1:2])], 1)).float()
        return scaled(F.avg_pool2d(flow, 3, 1, 1, count_include_pad=False), guides.shape[1:3])

    def forward(self, fine: Tensor, coarse: Tensor) -> Painting:
        """From (B, H, W, FINE_GUIDES) and (B, H/4, W/4, COARSE_GUIDES)."""
        fine, coarse = fine.permute(0, 3, 1, 2), coarse.permute(0, 3, 1, 2)
        half = self.stem(fine)
        quarter = self.unet(self.down(half) + self.guides(coarse))
        full = scaled(self.half_size(half + scaled(self.up(quarter), half.shape[2:])), fine.shape[2:])
        full = full + self.detail(fine)
        logits, gains, light = (self.head(full) + self.shortcut(full)).float().split([len(Layer), FILLS, 1], 1)
        logits = 2 * logits + F.pad(8 * fine[:, -1:], (0, 0, 0, 0, Layer.CLOTH, 0))  # it starts from the own outline
        colours = lit(127.5 * (scaled(coarse[:, :FILLS], fine.shape[2:]) + 1), gains / 4)
        return Painting(logits, colours.unflatten(1, (len(LABELS), 3)), light / 4)


def _pulls(cloth: Tensor, figure: Tensor) -> Tensor:
    """(B, 4, h, w): the steps that would lay one outline on the other, at each cell and round it (optical flow)."""

    def around(x: Tensor) -> Tensor:
        return F.avg_pool2d(F.avg_pool2d(x, 5, 1, 2), 5, 1, 2)

    slope = 3 * torch.cat(torch.gradient(cloth, dim=(3, 2)), 1) * (figure < 0.9)
    pull = 3 * (figure - cloth) * slope
    return torch.cat([pull, around(pull) / (around(slope.square()) + 0.03)], 1)


def lit(pixels: Tensor, gain: Tensor) -> Tensor:
    return (pixels + FLARE) * gain.clamp(max=2.5).exp() - FLARE
