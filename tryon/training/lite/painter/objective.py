"""Training the painter: restore a real photo from its garment and what the old clothes would have left of it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.backbones.lite.guides import BONES, COARSE, Layer
from tryon.backbones.lite.painter import Painter, Painting, lit
from tryon.compute.layers import scaled, warp
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.imaging import Array
from tryon.io.sheets import contact_sheet
from tryon.perception.heads import FineLabel, Joint
from tryon.training.lite.painter.critic import Critic, Features
from tryon.training.lite.painter.examples import UNKNOWN, example_of, varied
from tryon.training.loop import Objective

REVIEWED = 96
SHARPNESS = 2.5  # on the logits, for an edge like that of a result
DOUBT = 0.02  # added to a probability, so that a wrong label costs only so much
WEIGHTS = (0.5, 1.5, 0.6, 0.4)  # of each Layer's colour
RIMS = (2, 1, 1, 2)  # the pixels of each Layer, at its edge, that may hold another's colour
JUDGED = (0.5, 2, 1.2, 0.3)  # how much each Layer counts with the critic
ADVERSARIAL = 1.0  # the size of the critic's gradient on the picture, in that of the features'


class PainterObjective(Objective):
    name = "painter"
    model: nn.ModuleDict
    momentum = 0.6  # with more, the painter and its critic chase each other in circles

    def __init__(self, scenes: list[Table], painter: Painter) -> None:
        super().__init__()
        self.model, self.features = nn.ModuleDict({"painter": painter, "critic": Critic()}), Features()
        self.scenes = tables.unstacked(scenes)
        held = np.array([scene["held_out"] for scene in self.scenes])
        limbs = np.array([_bareness(scene["labels"], scene["joints"]) for scene in self.scenes])
        self.odds, self.held_odds = ((0.04 + limbs.clip(max=0.15)) * (side + 1e-9) for side in (~held, held))

    def batch(self, size: int) -> Table:
        return self._drawn(size, self.odds, np.random.default_rng(int(torch.randint(2**31, ()))))

    def forward(self, batch: Table) -> dict[str, Tensor]:
        painter: Any = self.model["painter"]
        critic: Any = self.model["critic"]
        painting, real = painter(batch["fine"], batch["coarse"]), batch["pixels"].permute(0, 3, 1, 2).float()
        made, losses = restored(painting, batch, real)
        real_features, made_features = self.features(real), self.features(made)
        gaps = [F.l1_loss(a, b).float() for a, b in zip(made_features[1:], real_features[1:], strict=True)]
        bones = batch["coarse"][..., -BONES - 1 : -1].permute(0, 3, 1, 2)
        attention = _of_layers(JUDGED, batch["layers"])
        fooled, judged = critic.losses(real_features, made_features, bones, attention)
        losses |= balanced(made, features=(2.5 * torch.stack(gaps).sum(), 1), adversarial=(fooled, ADVERSARIAL))
        return losses | {"critic": 0.1 * judged} | _fitting_losses(painter.fit(batch["guides"]), batch)

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        """Rows: the known pixels with the garment's outline, the painted picture, and the real one."""
        painter = model["painter"]
        batch = self._drawn(REVIEWED, self.held_odds, np.random.default_rng(0))
        batch = {name: column.to(next(painter.parameters()).device) for name, column in batch.items()}
        real = batch["pixels"].permute(0, 3, 1, 2).float()
        made, scores = restored(painter(batch["fine"], batch["coarse"]), batch, real)
        flow = painter.fit(batch["guides"])
        scores |= _fitting_losses(flow, batch) | {
            f"{k} unfitted": v for k, v in _fitting_losses(0 * flow, batch).items()
        }
        given = 127.5 * (batch["fine"][..., :3] + 1) + 60 * (batch["fine"][..., -1:] > 0)
        rows = [list(x[::8].clamp(0, 255).cpu().numpy()) for x in (given, made.permute(0, 2, 3, 1), batch["pixels"])]
        return contact_sheet(rows), {name: float(score) for name, score in scores.items()}

    def export(self, model: Any, path: Path) -> None:
        model["painter"].save(path)

    def migrated(self, state: Table) -> Table:
        """A run whose critic read only the ResNet's features goes on with a new one, and new optimisers."""
        if "model.critic.stem.weight" in state:
            return state
        critic = self.model["critic"].state_dict()
        new = {f"{copy}.critic.{name}": x for copy in ("model", "average.module") for name, x in critic.items()}
        return {name: x for name, x in state.items() if not name.startswith("optimiser")} | new

    def _drawn(self, size: int, odds: np.ndarray, rng: np.random.Generator) -> Table:
        def example(scene: dict[str, Array]) -> dict[str, Array | Tensor]:
            shown = np.s_[: scene["size"][1], : scene["size"][0]]
            return {**example_of(*varied(scene["pixels"][shown], scene["labels"][shown], scene["joints"], rng), rng)}

        return tables.stacked([example(self.scenes[n]) for n in rng.choice(len(odds), size, p=odds / odds.sum())])


def balanced(picture: Tensor, **losses: tuple[Tensor, float]) -> Table:
    """Each (loss, size) keeps its value, but its gradient on the `picture` is that many times the first one's.

    A critic's gradient swings by orders of magnitude as it learns, so no fixed weight suits a whole run.
    """
    gradients = [torch.autograd.grad(loss, picture, retain_graph=True)[0] for loss, _ in losses.values()]
    unit, zero = gradients[0].norm(), picture - picture.detach()
    return {
        name: loss.detach() + (zero * gradient).sum() * size * unit / gradient.norm().clamp(min=1e-12)
        for (name, (loss, size)), gradient in zip(losses.items(), gradients, strict=True)
    }


def _of_layers(values: tuple[float, ...], layers: Tensor) -> Tensor:
    """(B, 1, H, W): each pixel's Layer's value, and 0 where it has none."""
    return torch.stack([value * (layers == layer) for layer, value in zip(Layer, values, strict=True)]).sum(0)[:, None]


def _bareness(labels: Array, joints: Array) -> float:
    """Photos with bare arms are drawn more often, and those with bare legs or a bare midriff more still."""
    cells, ribs = labels[::COARSE, ::COARSE], int(joints[[Joint.NECK, Joint.PELVIS], 1].mean().clip(0)) // COARSE
    arms, legs, midriff = cells == FineLabel.ARM, cells == FineLabel.LEG, cells[ribs:] == FineLabel.TORSO
    return float(arms.sum() + 2 * legs.sum() + 16 * midriff.sum()) / cells.size


def restored(painting: Painting, batch: Table, real: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The painted picture, and the losses that need no judge.

    A layer's colour learns only where the photo surely shows that layer, and goes on evenly past there. Else it
    would hedge against a misplaced outline, with a halo. Colours are compared over coarse cells, since a loss on
    each pixel would reward a blur. Prints and fine texture are not the painter's to draw, and are the real ones.
    """
    layers, is_plain = batch["layers"][:, None].long(), batch["is_plain"].view(-1, 1, 1, 1)
    known, shown = layers != UNKNOWN, (SHARPNESS * painting.logits).softmax(1)
    painted = *painting.colours.unbind(1), lit(batch["colour"].view(-1, 3, 1, 1), painting.light)
    made, error, shading = torch.zeros_like(real), real.new_zeros(()), real.new_zeros(())
    for layer, colours in zip(Layer, painted, strict=True):
        here, rim = layers == layer, RIMS[layer]
        sure = here & (F.max_pool2d((known & ~here).float(), 2 * rim + 1, 1, rim) == 0)
        taught = is_plain | (layer != Layer.CLOTH)
        around, support = _local_mean(real, sure, 3)
        within = F.avg_pool2d((colours - real) * (sure & taught), COARSE)
        beyond = F.avg_pool2d((colours - around) * (known & ~sure & taught & (support > 0.05)), 2)
        error = error + WEIGHTS[layer] * within.abs().mean() + 0.5 * beyond.abs().mean()
        if layer in (Layer.SKIN, Layer.CLOTH):
            shading = shading + _unevenness(colours - real, sure & taught)
        drawn = colours if layer == Layer.SKIN else colours + real - _local_mean(real, sure, 1)[0]
        drawn = torch.where(sure & taught, drawn, colours.detach())
        made = made + shown[:, layer, None] * torch.where(here & ~taught, real, drawn)
    probs = painting.logits.softmax(1).gather(1, layers * known)
    nll = -((probs + DOUBT).log() - np.log1p(DOUBT)) * known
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
