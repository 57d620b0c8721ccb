"""How far a predicted map is from the true one, as losses and as pictures."""

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite import layout
from tryon.backbones.lite.layout import COORDINATES, GAIN, LIMBS, SHOWN, Dressing
from tryon.backbones.lite.sketch import sketch
from tryon.datasets.tables import Table
from tryon.io.sheets import contact_sheet

REVIEWED = 16


def map_losses(predicted: Tensor, true: Tensor, near: Tensor | None = None) -> dict[str, Tensor]:
    """Each piece counts most `near` itself (B, 3, H, W). Elsewhere it counts a little, since the next step reads it."""

    def error(a: Tensor, b: Tensor, weight: Tensor | float, knee: float) -> Tensor:
        return ((((a - b).square() + knee**2).sqrt() - knee) * weight).mean()

    shown, gain, everywhere = SHOWN, 1.0, 0.1
    if true.shape[1] == layout.UNDRAPED:
        limbs, shown, gain, everywhere = (true[:, LIMBS] + 1) / 2, slice(SHOWN.start, SHOWN.start + 1), GAIN, 0.02
        near = torch.cat([(1 - limbs.sum(1, keepdim=True)).clamp(min=0), limbs], 1) * (true[:, shown] + 1) / 2
    weight = (torch.full_like(true[:, :3], 0.2) if near is None else near) * true.new_tensor([1, 2, 2]).view(3, 1, 1)
    at, true_at, on_piece = (
        gain * predicted[:, COORDINATES],
        gain * true[:, COORDINATES],
        weight.repeat_interleave(2, 1),
    )
    ours, theirs = at[:, :2, ::4, ::4], true_at[:, :2, ::4, ::4]
    stretch = sum(error(ours.diff(dim=d), theirs.diff(dim=d), 0.3, 0.05) for d in (2, 3))
    return {
        "coordinates": 5 * error(at, true_at, on_piece + everywhere, 0.15) + 10 * stretch,
        "limbs": error(predicted[:, LIMBS], true[:, LIMBS], weight[:, 1:] + everywhere, 0.3),
        "shown": 12 * error(predicted[:, shown], true[:, shown], weight if shown == SHOWN else 1, 0.3)
        + everywhere * error(predicted[:, shown], true[:, shown], 8, 0.3),
    }


def near_pieces(batch: Table) -> Tensor | None:
    """Round each piece of the true map, whether it is shown or not."""
    if "drape" not in batch:
        return None
    coordinates = Dressing.of(batch["target"], batch["drape"]).coordinates[..., ::4, ::4]
    alphas = layout.warped_pieces(batch["garment_pieces"].permute(0, 3, 1, 2) / 255, coordinates)
    return F.interpolate(F.max_pool2d(alphas, 3, 1, 1), scale_factor=4)


def sketches(batch: Table, latents: Tensor) -> Tensor:
    pieces = batch.get("garment_pieces", batch["garment_pixels"][..., 3:].expand(-1, -1, -1, 3))
    drape = batch["drape"].float() if latents.shape[1] == layout.CHANNELS else None
    return sketch(Dressing.of(latents, drape), batch["garment_pixels"], pieces, batch["person_pixels"] / 2).clamp(
        0, 255
    )


def review_maps(batch: Table, maps: dict[str, Tensor]) -> tuple[Image.Image, dict[str, float]]:
    """Rows: the person, the garment, the true map, then each of `maps`."""
    rows = [batch["person_pixels"], batch["garment_pixels"][..., :3]]
    rows += [sketches(batch, latents) for latents in (batch["target"], *maps.values())]
    scores = {
        f"{name} {part}": float(loss)
        for name, m in maps.items()
        for part, loss in map_losses(m, batch["target"], near_pieces(batch)).items()
    }
    return contact_sheet([list(row[:REVIEWED].clamp(0, 255).cpu().numpy()) for row in rows]), scores
