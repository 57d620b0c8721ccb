"""How far a predicted map is from the true one, as losses and as pictures."""

import torch
from PIL import Image
from torch import Tensor

from tryon.backbones.lite import layout
from tryon.backbones.lite.sketch import layer_weights, sketch
from tryon.datasets.tables import Table
from tryon.io.sheets import contact_sheet

SHOWN = 16


def map_losses(predicted: Tensor, true: Tensor) -> dict[str, Tensor]:
    """Each channel counts where it shows. Elsewhere it counts a little, since the next step reads it too."""

    def error(a: Tensor, b: Tensor, weight: Tensor | float, knee: float) -> Tensor:
        return ((((a - b).square() + knee**2).sqrt() - knee) * weight).mean()

    cloth, skin = ((true[:, channel, None] + 1) / 2 for channel in (layout.CLOTH, layout.SKIN))
    on_layer = (layer_weights(true) * cloth * true.new_tensor([1, 2, 2]).view(3, 1, 1)).repeat_interleave(2, 1)
    at, true_at = predicted[:, layout.COORDINATES], true[:, layout.COORDINATES]
    stretch = sum(
        error(
            at[:, :2, ::4, ::4].diff(dim=d),
            true_at[:, :2, ::4, ::4].diff(dim=d),
            on_layer[:, :2, ::4, ::4].narrow(d, 1, at.shape[d] // 4 - 1),
            0.01,
        )
        for d in (2, 3)
    )
    masks, light = layout.REGIONS, slice(layout.SHADING, layout.TONE + 1)
    return {
        "coordinates": 40 * error(at, true_at, on_layer + 0.02, 0.02) + 100 * stretch,
        "limbs": 3 * error(predicted[:, layout.LIMBS], true[:, layout.LIMBS], cloth + 0.05, 0.3),
        "masks": 8 * error(predicted[:, masks], true[:, masks], true.new_tensor([1.5, 1, 0.3]).view(3, 1, 1), 0.3),
        "light": 12 * error(predicted[:, light], true[:, light], torch.cat([cloth, 1.5 * skin], 1) + 0.03, 0.2),
    }


def review_maps(batch: Table, maps: dict[str, Tensor]) -> tuple[Image.Image, dict[str, float]]:
    """Rows: the stand-in, the garment, the true map, then each of `maps`."""
    rows = [batch["person_pixels"], batch["garment_pixels"][..., :3]]
    rows += [sketch(dressing, batch["garment_pixels"]) for dressing in (batch["target"], *maps.values())]
    scores = {
        f"{name} {part}": float(loss)
        for name, m in maps.items()
        for part, loss in map_losses(m, batch["target"]).items()
    }
    return contact_sheet([list(row[:SHOWN].clamp(0, 255).cpu().numpy()) for row in rows]), scores
