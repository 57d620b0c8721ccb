"""Garment coordinates for a worn top or dress: where on the product photo each of its pixels comes from.

The torso and each sleeve get one B-spline over their body coordinates, so cloth may jump between them.
The splines are fitted to DINOv2 likeness, colour and outline, against a cost for bending and stretching.
"""

import numpy as np
import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite.layout import COLUMNS, GARMENT_SIDE, ROWS
from tryon.compute.layers import grid, remap, signed
from tryon.datasets.tables import Table
from tryon.imaging import signed_distance
from tryon.perception.encoder import loaded_features
from tryon.perception.framing import SEEN, SHOULDERS
from tryon.perception.heads import ARMS, Label
from tryon.training.lite.skeleton import BONE, body_coordinates, completed, is_full_length, on_body

KNOTS = 8
LOW = torch.tensor([[-0.8, -0.4], [-0.35, -0.3], [-0.35, -0.3]])  # each part's range of (across, along)
HIGH = torch.tensor([[0.8, 1.6], [0.35, 1.4], [0.35, 1.4]])
LONGEST = 3.0  # the torso's range of along, for a dress
SPREADS = (0.25, 0.6, 0.95, 1.35)  # the angles, from straight down, at which a sleeve may lie
STIFFNESS = torch.tensor([3.0, 1.0, 1.0])
INSIDE, OUTLINE = 400, 200  # points fitted for each pair
ITERATIONS = 80


def is_top(labels: Tensor) -> Tensor:
    return (labels == Label.UPPER) | (labels == Label.DRESS)


def garment_of(people: Table) -> Tensor:
    """The top; at full length, the dress."""
    return is_top(people["labels"]) | ((people["labels"] == Label.LOWER) & is_full_length(people["joints"]))


def hem_of(people: Table) -> Tensor:
    """(B,): how far along the torso the garment reaches."""
    hems = []
    for joints, worn in zip(people["joints"].split(64), garment_of(people).split(64), strict=True):
        across, along = on_body(joints)[0][:, 0].unbind(-1)
        hems.append(torch.where(worn & (across.abs() < 0.2), along, torch.nan).flatten(1).nanquantile(0.99, 1))
    return torch.cat(hems).nan_to_num(1.0).clamp(min=0.4)


def fit(pairs: Table, same_garment: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """Garment coordinates (B, 3, H, W, 2), the part at each pixel (B, H, W), and the misfit (B,)."""
    count = len(pairs["labels"])
    places = grid(ROWS, COLUMNS).flatten(0, 1)
    body, gaps = body_coordinates(completed(pairs["joints"]), places)
    parts, high = _parts(body, gaps, pairs), HIGH.clone()
    if is_full_length(pairs["joints"]):
        high[0, 1] = LONGEST
    misfit = Misfit(pairs, places, body, parts, high, same_garment)
    alpha = pairs["garment_pixels"][..., 3] > 127

    def best(starts: list[Tensor]) -> Tensor:
        return torch.stack(starts)[torch.stack([misfit(knots) for knots in starts]).argmin(0), torch.arange(count)]

    if same_garment:
        start = best([_hanging(alpha, torch.full((count,), scale), 1, high) for scale in np.geomspace(1.0, 2.6, 12)])
    else:  # hem goes to hem, and the width is free
        scale = 2 * alpha.any(2).float().mean(1) / (hem_of(pairs) + 0.13)
        start = best([_hanging(alpha, scale, wide, high) for wide in np.geomspace(0.7, 1.6, 7)])
        for part in (1, 2):
            start = best([start, *(_spread(start, part, scale, angle, high) for angle in SPREADS)])

    # Whole-part moves converge faster with parameters of their own.
    shift, slope, bend = (
        torch.zeros(count, 3, *shape, 2, requires_grad=True) for shape in ((1, 1), (2,), (KNOTS, KNOTS))
    )
    optimiser = torch.optim.Adam([{"params": [shift, slope]}, {"params": [bend]}], 0.012, betas=(0.8, 0.95))
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, ITERATIONS)
    for _ in range(ITERATIONS):
        move = shift + bend + torch.einsum("yxi,bpij->bpyxj", grid(KNOTS, KNOTS), slope)
        left = misfit(start + move)
        optimiser.zero_grad()
        (left + _strain(move) + _seam_gap(start + move, high)).sum().backward()
        optimiser.step()
        schedule.step()
    coordinates = _spline((start + move).detach(), body, high)
    return coordinates.view(count, 3, ROWS, COLUMNS, 2), parts.view(count, ROWS, COLUMNS), left.detach()


class Misfit:
    """How badly splines explain the worn top, on a fixed sample of its pixels."""

    def __init__(
        self, pairs: Table, places: Tensor, body: Tensor, parts: Tensor, high: Tensor, same_garment: bool
    ) -> None:
        labels, top, self.same_garment = pairs["labels"], garment_of(pairs), same_garment
        edge = top * (
            _beside(labels == Label.BACKGROUND)
            + 0.5 * _beside(labels >= Label.SKIN)
            + 0.4 * _beside((labels == Label.LOWER) & ~top)
        )
        # A product photo shows the inside of the back above the neckline, so that edge is not on its outline.
        across, along = body[:, 0].view(*top.shape, 2).unbind(-1)
        edge = edge * ((across.abs() > 0.17) | (along > 0.6))
        inner = top * ~_beside(~top) * (1 + 2 * _beside(labels == Label.SKIN, 4))
        chosen = torch.cat(
            [torch.multinomial(w.flatten(1) + 1e-6, n, True) for w, n in ((inner, INSIDE), (edge, OUTLINE))], 1
        )
        part = F.one_hot(parts.gather(1, chosen), 3).transpose(1, 2)
        basis = _basis(body.take_along_dim(chosen[:, None, :, None], 2), high) * part[..., None]
        self.basis = rearrange(basis, "b p n k -> b n (p k)")

        inside, alpha = places[chosen[:, :INSIDE]], pairs["garment_pixels"][..., 3] > 127
        worn = _read(loaded_features(pairs["person_features"]), inside)
        product = loaded_features(pairs["garment_features"])
        weight = F.adaptive_avg_pool2d(alpha[:, None].float(), (product.shape[2], product.shape[3]))
        product = product - (product * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True)
        likeness = F.normalize(worn - worn.mean(1, keepdim=True), dim=-1) @ F.normalize(product, dim=1).flatten(2)
        self.likeness = likeness.view(-1, 1, *product.shape[-2:])
        self.worn_colour = _read(_soft(signed(pairs["person_pixels"]), 3), inside)
        self.colour = _soft(signed(pairs["garment_pixels"][..., :3]), 5)
        depth = np.stack([signed_distance(mask) for mask in alpha.numpy()])
        self.depth = torch.from_numpy(depth)[:, None] * 2 / GARMENT_SIDE

    def __call__(self, knots: Tensor) -> Tensor:
        at = self.basis @ knots.flatten(1, 3)
        inside = at[:, :INSIDE]
        likeness = remap(self.likeness, inside.reshape(-1, 1, 1, 2)).view(len(at), -1)
        gap = _read(self.colour, inside) - self.worn_colour
        gap = (gap - gap.median(1, keepdim=True).values).square().sum(-1)
        depth = _read(self.depth, at)[..., 0]
        return (
            2 * (1 - likeness.mean(1))
            + 0.25 * self.same_garment * (gap / 0.1).log1p().mean(1)
            + 0.5 * ((0.02 - depth[:, :INSIDE]).relu() / 0.05).square().log1p().mean(1)
            + 0.2 * ((depth[:, INSIDE:] - 0.015) / 0.04).square().log1p().mean(1)
        )


def _parts(body: Tensor, gaps: Tensor, pairs: Table) -> Tensor:
    """(B, N): 0 on the torso, 1 and 2 on the arms. An arm hides the torso only as far as it wears a sleeve."""
    across, along = body[:, 0].unbind(-1)
    half_width = 0.24 + 0.05 * (along - 0.5).abs()
    past_torso = (across.abs() - half_width)[:, None]
    on_arm = body[:, 1:, :, 1]
    seen = (pairs["joints"][:, [arm[2] for arm in ARMS], 2] > SEEN)[..., None]
    forearm = (gaps < 0.05) & (on_arm > 1.1 * BONE) & (on_arm < 1.8 * BONE)
    bare = (forearm & (pairs["labels"].flatten(1)[:, None] >= Label.SKIN)).sum(-1, keepdim=True) > 0.25 * forearm.sum(
        -1, keepdim=True
    )
    in_front = (on_arm < 2.05 * BONE) & (seen & ~bare | (on_arm < 0.5 * BONE))
    radius = 0.055 + 0.045 * (on_arm / 0.3).clamp(0, 1)
    outside = (gaps - 0.09 < past_torso) & (past_torso > 0)
    if is_full_length(pairs["joints"]):  # a skirt stands out from the torso too
        outside &= in_front & (gaps < 0.16)
    arm = (in_front & (gaps < radius)) | outside
    return torch.where(arm.any(1), 1 + (gaps + ~arm).argmin(1), 0)


def _hanging(alpha: Tensor, scale: Tensor, wide: float, high: Tensor) -> Tensor:
    """(B, 3, K, K, 2) knots for a garment whose sleeves hang along its outline; `scale` is its torso length."""
    x, y = grid(*alpha.shape[1:]).unbind(-1)
    top = torch.where(alpha, y, 1).amin((1, 2))
    knots = _knot_places(high) * scale.view(-1, 1, 1, 1, 1)
    knots[:, 0, ..., 0] *= wide
    knots[..., 1] += (top + 0.13 * scale).view(-1, 1, 1, 1)
    for part, side in ((1, -1), (2, 1)):
        widest = torch.where(alpha, side * x, 0).amax(2).cummax(1).values
        rows = ((knots[:, part, :, 0, 1] + 1) / 2 * alpha.shape[1]).long().clamp(0, alpha.shape[1] - 1)
        middle = (widest.gather(1, rows) - 0.08 * scale[:, None]).maximum(0.45 * wide * SHOULDERS * scale[:, None])
        knots[:, part, ..., 0] = 0.8 * knots[:, part, ..., 0] + side * middle[..., None]
    return knots


def _spread(knots: Tensor, part: int, scale: Tensor, angle: float, high: Tensor) -> Tensor:
    """The same knots, with one sleeve straight out from its shoulder."""
    side = 2 * part - 3
    shoulder = _spline(knots, torch.tensor([side * SHOULDERS / 2, 0]).expand(1, 3, 1, 2), high)[:, 0, None]
    cos, sin = float(np.cos(angle)), side * float(np.sin(angle))
    sleeve = _knot_places(high)[part] @ torch.tensor([[cos, -sin], [sin, cos]]) * scale.view(-1, 1, 1, 1)
    return knots.select_scatter(shoulder + sleeve, 1, part)


def _knot_places(high: Tensor) -> Tensor:
    """(3, K, K, 2) body coordinates."""
    return LOW[:, None, None] + (high - LOW)[:, None, None] * (grid(KNOTS, KNOTS) * KNOTS / (KNOTS - 3) + 1) / 2


def _basis(body: Tensor, high: Tensor) -> Tensor:
    """(B, 3, N, 2) body coordinates give (B, 3, N, K * K) cubic B-spline weights."""
    position = ((body - LOW[:, None]) / (high - LOW)[:, None]).clamp(0, 1) * (KNOTS - 3) + 1
    gap = (position[..., None] - torch.arange(KNOTS)).abs()
    weights = ((2 - gap).relu() ** 3 - 4 * (1 - gap).relu() ** 3) / 6
    return (weights[..., 1, :, None] * weights[..., 0, None, :]).flatten(-2)


def _spline(knots: Tensor, body: Tensor, high: Tensor) -> Tensor:
    return _basis(body, high) @ knots.flatten(2, 3)


def _strain(move: Tensor) -> Tensor:
    down, across = move.diff(dim=2), move.diff(dim=3)
    stretch = sum(d.square().mean((2, 3, 4)) for d in (down, across))
    bending = sum(d.square().mean((2, 3, 4)) for d in (down.diff(dim=2), across.diff(dim=3), down.diff(dim=3)))
    return ((3 * stretch + 25 * bending) * STIFFNESS).sum(1)


def _seam_gap(knots: Tensor, high: Tensor) -> Tensor:
    """A sleeve meets the torso at the shoulder."""
    body = torch.zeros(1, 3, 2, 2)
    body[0, 0, :, 0] = torch.tensor([-SHOULDERS / 2, SHOULDERS / 2])
    at = _spline(knots, body, high)
    return 3 * ((at[:, 0, 0] - at[:, 1, 0]).square() + (at[:, 0, 1] - at[:, 2, 1]).square()).sum(-1)


def _beside(mask: Tensor, reach: int = 1) -> Tensor:
    return F.max_pool2d(mask.float(), 2 * reach + 1, 1, reach) > 0


def _soft(pixels: Tensor, size: int) -> Tensor:
    return F.avg_pool2d(pixels, size, 1, size // 2, count_include_pad=False)


def _read(x: Tensor, points: Tensor) -> Tensor:
    return remap(x, points[:, None])[:, :, 0].transpose(1, 2)
