"""Training the painter: restore a real photo from its garment and what the old clothes would have left of it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.backbones.lite.guides import COARSE, Layer
from tryon.backbones.lite.painter import Painter, Painting, lit
from tryon.backbones.lite.render import SHARPNESS
from tryon.compute.layers import scaled, warp
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.io.sheets import contact_sheet
from tryon.perception.heads import FineLabel
from tryon.training.lite.painter.critic import Critic, Features
from tryon.training.lite.painter.examples import UNKNOWN, examples, varied
from tryon.training.loop import Objective

CROPS = 2  # of each photo in a batch
REVIEWED = 96
DOUBT = 0.02  # added to a probability, so that a wrong label costs only so much
WEIGHTS = (0.5, 1.5, 0.6, 0.4)  # of each Layer's colour


class PainterObjective(Objective):
    name = "painter"
    model: nn.ModuleDict

    def __init__(self, scenes: list[Table], painter: Painter) -> None:
        super().__init__()
        self.model, self.features = nn.ModuleDict({"painter": painter, "critic": Critic()}), Features()
        self.scenes = [
            {name: x[n].numpy() for name, x in table.items()} for table in scenes for n in range(tables.length(table))
        ]
        held = np.array([scene["held_out"] for scene in self.scenes])
        limbs = np.array([_bareness(scene["labels"][::COARSE, ::COARSE]) for scene in self.scenes])
        self.odds, self.held_odds = ((0.03 + limbs.clip(max=0.1)) * (side + 1e-9) for side in (~held, held))

    def batch(self, size: int) -> Table:
        return self._drawn(size, self.odds, np.random.default_rng(int(torch.randint(2**31, ()))))

    def forward(self, batch: Table) -> dict[str, Tensor]:
        painter: Any = self.model["painter"]
        critic: Any = self.model["critic"]
        self.features.eval()
        painting, real = painter(batch["fine"], batch["coarse"]), batch["pixels"].permute(0, 3, 1, 2).float()
        made, losses = _restored(painting, batch, real)
        real_features, made_features = self.features(real), self.features(made)
        gaps = [F.l1_loss(a, b).float() for a, b in zip(made_features, real_features, strict=True)]
        layers = batch["layers"][:, None]
        fooled, judged = critic.losses(real_features, made_features, (layers == Layer.SKIN).float())
        losses |= {"features": 2.5 * torch.stack(gaps).sum(), "adversarial": 0.055 * fooled, "critic": 0.1 * judged}
        return losses | _fitting_losses(painter.fit(batch["guides"]), batch)

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        """Rows: the known pixels with the garment's outline, the painted picture, and the real one."""
        painter = model["painter"]
        batch = self._drawn(REVIEWED, self.held_odds, np.random.default_rng(0))
        batch = {name: column.to(next(painter.parameters()).device) for name, column in batch.items()}
        real = batch["pixels"].permute(0, 3, 1, 2).float()
        made, scores = _restored(painter(batch["fine"], batch["coarse"]), batch, real)
        flow = painter.fit(batch["guides"])
        scores |= _fitting_losses(flow, batch) | {
            f"{k} unfitted": v for k, v in _fitting_losses(0 * flow, batch).items()
        }
        given = 127.5 * (batch["fine"][..., :3] + 1) + 60 * (batch["fine"][..., -1:] > 0)
        rows = [list(x[::8].clamp(0, 255).cpu().numpy()) for x in (given, made.permute(0, 2, 3, 1), batch["pixels"])]
        return contact_sheet(rows), {name: float(score) for name, score in scores.items()}

    def export(self, model: Any, path: Path) -> None:
        model["painter"].save(path)

    def _drawn(self, size: int, odds: np.ndarray, rng: np.random.Generator) -> Table:
        fitting, painting = [], []
        for n in rng.choice(len(odds), -(-size // CROPS), p=odds / odds.sum()):
            scene = self.scenes[n]
            shown = np.s_[: scene["size"][1], : scene["size"][0]]
            whole, crops = examples(
                *varied(scene["pixels"][shown], scene["labels"][shown], scene["joints"], rng), CROPS, rng
            )
            fitting.append(whole)
            painting += crops
        return tables.stacked(fitting) | tables.stacked(painting[:size])  # type: ignore[arg-type]


def _bareness(labels: np.ndarray) -> float:
    """Photos with bare arms are drawn more often, and those with bare legs more still."""
    return float((labels == FineLabel.ARM).mean() + 2 * (labels == FineLabel.LEG).mean())


def _plain_cloth(batch: Table) -> Tensor:
    return (batch["layers"] == Layer.CLOTH)[:, None] & batch["is_plain"].view(-1, 1, 1, 1)


def _restored(painting: Painting, batch: Table, real: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The painted picture, and the losses that need no judge.

    A print is not the painter's to draw, nor the background's texture, so the picture takes the real ones.
    """
    layers = batch["layers"][:, None].long()
    known, plain = layers != UNKNOWN, _plain_cloth(batch)
    background, skin, other = painting.colours.unbind(1)
    cloth = lit(batch["colour"].view(-1, 3, 1, 1), painting.light)
    probs, made, error = painting.logits.softmax(1), torch.zeros_like(real), real.new_zeros(())
    shown = (SHARPNESS * painting.logits).softmax(1)
    for layer, colours in zip(Layer, (background, skin, other, cloth), strict=True):
        here = layers == layer
        error = error + WEIGHTS[layer] * ((colours - real).abs() * (plain if layer == Layer.CLOTH else here)).mean()
        if layer in (Layer.BACKGROUND, Layer.SKIN):  # an edge that is a little out must not show a halo
            around, support = _local_mean(real, here, 3)
            error = error + 0.5 * ((colours - around).abs() * (known & ~here & (support > 0.05))).mean()
        if layer in (Layer.BACKGROUND, Layer.CLOTH):
            colours = torch.where(here & ~plain, real, colours)
        made = made + shown[:, layer, None] * colours
    nll = -((probs.gather(1, layers * known) + DOUBT).log() - np.log1p(DOUBT)) * known
    shading = 4 * _unevenness(skin - real, layers == Layer.SKIN) + _unevenness(cloth - real, plain)
    return torch.where(known, made, real), {"colours": error / 12, "shading": shading / 12, "layers": 2.4 * nll.mean()}


def _unevenness(error: Tensor, mask: Tensor) -> Tensor:
    """The error less its local mean. How light a limb is overall can only be guessed, and would drown its modelling."""
    return ((error - _local_mean(error.detach(), mask, 9)[0]).abs() * mask).mean()


def _local_mean(x: Tensor, mask: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """Over the mask, in a window so many coarse `cells` wide; and the share of the window that this is."""
    sums = F.avg_pool2d(F.avg_pool2d(torch.cat([x * mask, mask.float()], 1), COARSE), cells, 1, cells // 2)
    sums = scaled(sums, x.shape[2:])
    return sums[:, :-1] / (sums[:, -1:] + 1e-4), sums[:, -1:]


def _fitting_losses(flow: Tensor, batch: Table) -> dict[str, Tensor]:
    outline = warp(batch["guides"][:, None, ..., 0], flow.permute(0, 2, 3, 1))[:, 0]
    weight = batch["weight"] / batch["weight"].mean().clamp(min=1e-3)
    error = F.smooth_l1_loss(flow, batch["flow"].permute(0, 3, 1, 2), reduction="none", beta=0.3).mean(1)
    return {
        "flow": 0.3 * (error * (weight + 0.05)).mean(),
        "outline": ((outline - batch["outline"]).abs() * weight).mean(),
    }
