"""The matting network: from the person head's coarse labels to the share of each pixel that each thing covers."""

from enum import IntEnum
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.compute.layers import UNet, scaled, signed, zeroed
from tryon.imaging import Array, Box, pixel_centres, read_at, resize, size_of
from tryon.io import checkpoints
from tryon.perception.heads import Label

WEIGHTS = checkpoints.SHIPPED / "matting.safetensors"
RIDGE = 1e-3  # a variance of colours, in -1..1, that is too small to go by
MULTIPLE = 16  # of the sides of what it reads, in pixels


class Region(IntEnum):
    """Groups of labels, between which a photo shows an edge."""

    BACKGROUND = 0
    UPPER = 1
    LOWER = 2
    ACCESSORY = 3
    SKIN = 4
    HAIR = 5


LABELS = {
    Region.BACKGROUND: [Label.BACKGROUND],
    Region.UPPER: [Label.UPPER, Label.DRESS],
    Region.LOWER: [Label.LOWER],
    Region.ACCESSORY: [Label.ACCESSORY],
    Region.SKIN: [Label.SKIN, Label.FACE, Label.HAND],
    Region.HAIR: [Label.HAIR],
}
REGIONS = np.array([[label in LABELS[region] for region in Region] for label in Label], np.float32)


class Matting(nn.Module):
    """At a quarter of the size, a U-Net corrects the logits, and says how they change with a pixel's own colour."""

    def __init__(self) -> None:
        super().__init__()
        count = len(Region)
        self.colours = nn.Sequential(nn.Conv2d(3, 12, 4, 2, 1), nn.SiLU(), nn.Conv2d(12, 32, 2, 2))
        self.labels, self.guides = nn.Conv2d(count, 32, 2, 2), nn.Conv2d(3 * count, 32, 1)
        self.unet = UNet((32, 48, 64), (1, 1, 2))
        self.head = nn.Conv2d(32, 1 + 6 * count, 1)
        zeroed(self.head)

    @classmethod
    def load(cls, path: Path = WEIGHTS) -> "Matting":
        matting = cls()
        matting.load_state_dict(checkpoints.load(path, "matting")[0])
        return matting.eval().requires_grad_(False)

    def save(self, path: Path) -> None:
        checkpoints.save_weights(path, "matting", self)

    def coverage(self, pixels: Array, probs: Array) -> Array:
        """(len(Region), H, W) shares of a picture's pixels, from (h, w, len(Label)) probabilities over it."""
        size, regions = size_of(pixels), probs @ REGIONS
        coverage = np.zeros((len(Region), *size[::-1]), np.float32)
        coverage[Region.BACKGROUND] = 1
        figure = Box.of(regions[..., Region.BACKGROUND] < 0.9).outside(Box(0, 0, *size), size_of(probs))
        middle = figure.left + figure.width / 2, figure.top + figure.height / 2
        box = Box.around(*middle, *(MULTIPLE * (side // MULTIPLE + 2) for side in figure.size))
        at = (pixel_centres((box.width // 2, box.height // 2), 2) + (box.left, box.top)) / size * size_of(probs) - 0.5
        given = box.cut(pixels, box.size), read_at(regions, at.astype(np.float32))
        picture, coarse = (torch.from_numpy(x)[None].to(self.head.weight.device) for x in given)
        found = self(signed(picture), coarse.permute(0, 3, 1, 2))[0].softmax(0).cpu().numpy()
        in_picture, in_box = box.overlap(size)
        coverage[:, *in_picture] = found[:, *in_box]
        return coverage

    def forward(self, pixels: Tensor, probs: Tensor) -> Tensor:
        """(B, 3, H, W) in -1..1 and (B, len(Region), H/2, W/2) give logits (B, len(Region), H, W)."""
        count, prior = len(Region), (probs + 2e-3).log()
        small, coarse = F.avg_pool2d(pixels, 4), F.avg_pool2d(probs, 2)
        fitted, _ = guided_filter(small, coarse)
        guides = torch.cat([2 * coarse, 4 * (fitted - coarse), _unlikeness(small, coarse)], 1)
        features = self.unet(self.colours(2 * pixels) + self.labels(prior / 3 + 1) + self.guides(guides))
        keep, shift, trust, gain, slopes = self.head(features).float().split([1, count, count, count, 3 * count], 1)

        logits = (1 + scaled(keep, prior.shape[2:])) * prior + scaled(2 * shift, prior.shape[2:])
        coarse = F.avg_pool2d(logits.detach(), 2).softmax(1)
        fitted, gradients = guided_filter(small, coarse)
        logits = logits + scaled((2 + 4 * trust) * (fitted - coarse), prior.shape[2:])
        slopes = (4 + 4 * gain).repeat(1, 3, 1, 1) * gradients + 2 * slopes
        size = pixels.shape[2:]
        logits, detail = scaled(logits.contiguous(), size), pixels.contiguous() - scaled(small.contiguous(), size)
        for slope, channel in zip(slopes.chunk(3, 1), detail.chunk(3, 1), strict=True):
            logits = logits.addcmul(scaled(slope.contiguous(), size), channel)
        return logits


def regions_of(labels: list[Label]) -> list[Region]:
    return [region for region, group in LABELS.items() if set(group) & set(labels)]


def labels_of(regions: Array, probs: Array) -> Array:
    """(H, W) values of Region as the likeliest Label within each, by (h, w, len(Label)) probabilities."""
    labels = np.array([group[0] for group in LABELS.values()], np.uint8)[regions]
    for region, group in LABELS.items():
        if len(group) > 1:
            shares = resize(np.ascontiguousarray(probs[..., group]), size_of(regions))[regions == region]
            labels[regions == region] = np.take(group, shares.argmax(-1))
    return labels


def guided_filter(colours: Tensor, probs: Tensor) -> tuple[Tensor, Tensor]:
    """(B, R, h, w) as locally linear in the colours (He and others, 2010), and the (B, 3 * R, h, w) slopes."""
    inputs = F.pad(colours, (0, 0, 0, 0, 0, 1), value=1.0)
    products = (inputs[:, :, None] * torch.cat([inputs, probs], 1)[:, None]).flatten(1, 2)
    moments = _around(_around(F.avg_pool2d(products, 2))).permute(0, 2, 3, 1).unflatten(3, (4, -1))
    ridge = torch.diag(moments.new_tensor([RIDGE] * 3 + [0]))
    terms = torch.linalg.solve(moments[..., :4] + ridge, moments[..., 4:]).flatten(3).permute(0, 3, 1, 2)
    terms = scaled(terms, probs.shape[2:]).unflatten(1, (4, -1))
    return (terms * inputs[:, :, None]).sum(1), terms[:, :3].flatten(1, 2)


def _unlikeness(colours: Tensor, probs: Tensor) -> Tensor:
    """(B, R, h, w): the log distance to each region's mean colour, where it is sure nearby or else further off."""
    inputs = F.pad(colours, (0, 0, 0, 0, 0, 1), value=1.0)
    sums = F.avg_pool2d((probs[:, :, None] ** 4 * inputs[:, None]).flatten(1, 2), 2)
    sums = _around(sums) + 0.1 * scaled(_around(F.avg_pool2d(sums, 2)), sums.shape[2:])
    sums = scaled(sums, probs.shape[2:]).unflatten(1, (-1, 4))
    gaps = sums[:, :, :3] / (sums[:, :, 3:] + 1e-5) - colours[:, None]
    return (gaps.square().sum(2) + 0.003).log() / 2 + 1


def _around(x: Tensor) -> Tensor:
    return F.avg_pool2d(x, 3, 1, 1, count_include_pad=False)
