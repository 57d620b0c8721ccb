"""The true coordinates of a worn garment: its drape, moved smoothly until its pieces lie where the photo shows them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite.layout import ALONG, COLUMNS, COORDINATES, GARMENT_SIDE, ROWS, warped_pieces
from tryon.compute.layers import grid, remap, scaled, signed
from tryon.imaging import signed_distance
from tryon.instruction import CATEGORIES
from tryon.perception.heads import WORN, Label

Table = dict[str, Tensor]  # a row for each photo

SIZE = (ROWS // 2, COLUMNS // 2)  # at which the fit is made
KNOTS = (8, 6)
ITERATIONS = 50
LOWEST_WAISTBAND, HIDDEN = 1.0, 0.15  # a top that ends above the first, and is longer by the second, is tucked in


def fit(pairs: Table) -> Table:
    """The `coordinates` (B, 6, H, W), the `misfit` that is left, the `hem` as worn, and whether that is `tucked`."""
    drape, labels = pairs["drape"].float(), pairs["labels"][:, None, ::2, ::2]
    small = drape[..., ::2, ::2]
    worn = torch.stack(
        [
            torch.isin(x, torch.tensor([Label.DRESS, *WORN[CATEGORIES[c]]]))
            for x, c in zip(labels, pairs["category"], strict=True)
        ]
    )
    other = (labels >= Label.UPPER) & (labels <= Label.DRESS) & ~worn
    alphas = (pairs["garment_pieces"] > 127).permute(0, 3, 1, 2)
    depths = (
        torch.from_numpy(np.array([[signed_distance(x) for x in pieces] for pieces in alphas.numpy()]))
        * 2
        / GARMENT_SIDE
    )

    along, middle = small[:, ALONG.start, None], small[:, :1].abs() < 0.2
    hem, own_hem = (_lowest(along, x & middle) for x in (worn, warped_pieces(depths, small)[:, :1] > 0))
    tucked = (pairs["category"] == 0) & (hem < LOWEST_WAISTBAND) & (own_hem > hem + HIDDEN) & other.any((1, 2, 3))
    # What lies in front of a piece says nothing of it: hair, hands and bags, and for the body an arm or a waistband.
    bare, background = labels == Label.SKIN, labels == Label.BACKGROUND
    under = other * (pairs["category"] == 0).view(-1, 1, 1, 1)
    off_body = background + bare * ((along < 0.3) | middle) + 0.5 * under * ~tucked.view(-1, 1, 1, 1)
    off = torch.cat([off_body, *[background + bare + 0.5 * other] * 2], 1)
    seen, product = (
        _soft(signed(pairs["person_pixels"]), 3)[..., ::2, ::2],
        _soft(signed(pairs["garment_pixels"])[:, :3], 5),
    )
    free = (small[:, ALONG][:, 1:] / 0.3).clamp(0, 1)

    def misfit(at: Tensor) -> Tensor:
        depth = warped_pieces(depths, at)
        outline = worn * _robust(0.01 - depth.amax(1, keepdim=True)) + (off * _robust(depth + 0.01)).sum(
            1, keepdim=True
        )
        printed = worn & (depth[:, :1] > 0.03) & (depth[:, 1:].amax(1, keepdim=True) < 0)
        gap = remap(product, at[:, :2].permute(0, 2, 3, 1)) - seen
        gap = gap - (gap * printed).sum((2, 3), keepdim=True) / printed.sum((2, 3), keepdim=True).clamp(min=1)
        colour = printed * (gap.square().sum(1, keepdim=True) / 0.1).log1p()
        return (outline + 0.15 * colour).sum((1, 2, 3)) / worn.sum((1, 2, 3)).clamp(min=50)

    # Whole moves converge faster with parameters of their own.
    affine, bend = (
        torch.zeros(len(drape), 6, 3, requires_grad=True),
        torch.zeros(len(drape), 6, *KNOTS, requires_grad=True),
    )
    optimiser = torch.optim.Adam([affine, bend], 0.012, betas=(0.8, 0.95))
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, ITERATIONS)
    for _ in range(ITERATIONS):
        knots = bend + torch.einsum("yxi,bci->bcyx", F.pad(grid(*KNOTS), (0, 1), value=1), affine)
        left = misfit(small[:, COORDINATES] + _offsets(knots, free))
        optimiser.zero_grad()
        (left + _strain(knots)).sum().backward()
        optimiser.step()
        schedule.step()
    offsets = scaled(_offsets(knots.detach(), free), (ROWS, COLUMNS))
    return {"coordinates": drape[:, COORDINATES] + offsets, "misfit": left.detach(), "hem": hem, "tucked": tucked}


def _offsets(knots: Tensor, free: Tensor) -> Tensor:
    """A limb moves with the body where it is sewn on, and by itself as far as it is `free`."""
    field = F.interpolate(knots, SIZE, mode="bicubic", align_corners=True)
    body, free = field[:, :2], free.repeat_interleave(2, 1)
    return torch.cat([body, body.repeat(1, 2, 1, 1) * (1 - free) + field[:, 2:] * free], 1)


def _strain(knots: Tensor) -> Tensor:
    down, across = knots.diff(dim=2), knots.diff(dim=3)
    stretch = sum(d.square().mean((2, 3)) for d in (down, across))
    bending = sum(d.square().mean((2, 3)) for d in (down.diff(dim=2), across.diff(dim=3), down.diff(dim=3)))
    return ((0.1 * knots.square().mean((2, 3)) + stretch + 14 * bending) * knots.new_tensor([1.5] * 2 + [0.6] * 4)).sum(
        1
    )


def _lowest(along: Tensor, mask: Tensor) -> Tensor:
    return torch.where(mask, along, torch.nan).flatten(1).nanquantile(0.97, 1).nan_to_num(1.0)


def _robust(depth: Tensor) -> Tensor:
    return (depth.relu() / 0.03).square().log1p()


def _soft(pixels: Tensor, size: int) -> Tensor:
    return F.avg_pool2d(pixels, size, 1, size // 2, count_include_pad=False)
