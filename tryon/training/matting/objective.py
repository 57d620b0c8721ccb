"""Training the matting network."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from tryon.compute.layers import scaled, signed, warp
from tryon.datasets import tables
from tryon.datasets.tables import Table
from tryon.imaging import Array, Box, resize
from tryon.io.sheets import contact_sheet
from tryon.perception.matting import Matting, Region
from tryon.training.loop import Objective
from tryon.training.matting.data import TILE, Keyed, replaced
from tryon.training.matting.hands import with_hand
from tryon.training.perception.scenery import photographed

CROP = 128
REVIEWED = 256
COSTS = (1, 1.4, 1.4, 1.2, 1, 1)  # of missing each Region: cloth that is missed stays in a try-on as a scrap
PALETTE = np.array([(255, 255, 255), (255, 0, 0), (0, 60, 255), (0, 220, 220), (0, 200, 0), (0, 0, 0)], np.float32)
Tile = dict[str, Array]


class MattingObjective(Objective):
    name = "matting"
    model: Matting

    def __init__(self, sets: list[Table], matting: Matting) -> None:
        super().__init__()
        self.model = matting
        tiles = tables.unstacked(sets)
        self.held = [tile for tile in tiles if tile["held_out"]] or tiles
        self.tiles = [tile for tile in tiles if not tile["held_out"]] or tiles

    def batch(self, size: int) -> Table:
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        pairs = rng.integers(len(self.tiles), size=(size, 2))
        batch = tables.stacked([_example(self.tiles[n], self.tiles[other]["ground"], rng) for n, other in pairs])
        return batch | {"probs": _spoilt(batch["probs"].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)}

    def forward(self, batch: Table) -> dict[str, Tensor]:
        return _losses(_logits(self.model, batch), batch)

    def review(self, model: Any) -> tuple[Image.Image, dict[str, float]]:
        """Rows: the picture, the head's labels, the network's, and the keyed ones."""
        tiles = self.held[:: -(-len(self.held) // REVIEWED)]
        batch = tables.stacked([{**vars(_picture(tile)), "probs": tile["probs"].astype(np.float32)} for tile in tiles])
        batch = {name: column.to(next(model.parameters()).device) for name, column in batch.items()}
        logits, coarse = _logits(model, batch), scaled(batch["probs"].permute(0, 3, 1, 2) + 2e-3, (TILE, TILE)).log()
        scores = _losses(logits, batch) | {f"head's {name}": x for name, x in _losses(coarse, batch).items()}
        shown = slice(None, None, max(1, len(tiles) // 10))
        shares = [x[shown].softmax(1).permute(0, 2, 3, 1) for x in (coarse, logits)] + [batch["coverage"][shown]]
        rows = [list(batch["pixels"][shown].cpu().numpy()), *(list(x.cpu().numpy() @ PALETTE) for x in shares)]
        return contact_sheet(rows), {name: float(score) for name, score in scores.items()}

    def export(self, model: Any, path: Path) -> None:
        model.save(path)


def _logits(matting: Matting, batch: Table) -> Tensor:
    return matting(signed(batch["pixels"]), batch["probs"].permute(0, 3, 1, 2))


def _losses(logits: Tensor, batch: Table) -> Table:
    """A divergence on the shares, and their distance, which does not reward a haze where the answer is in doubt."""
    log_probs, coverage = logits.log_softmax(1), batch["coverage"].permute(0, 3, 1, 2).contiguous()
    weight = batch["weight"][:, None] * logits.new_tensor(COSTS).view(-1, 1, 1)
    probs, wanted = log_probs.exp(), weight * coverage
    divergence = (wanted * ((coverage + 1e-4).log() - log_probs)).sum(1).mean()
    return {"labels": 3 * divergence, "alpha": 6 * (weight * F.relu(coverage - probs)).sum(1).mean()}


def _picture(tile: Tile) -> Keyed:
    return Keyed(tile["pixels"], tile["coverage"] / np.float32(255), tile["weight"] / np.float32(255))


def _example(tile: Tile, ground: Array, rng: Generator) -> dict[str, Array | Tensor]:
    """A crop. Hair and fingers are keyed best against a backdrop, so that may stand in for a top."""
    side = 2 * int(rng.integers(CROP // 2 - 4, TILE // 2 + 1))
    left, top = rng.integers((TILE - side) // 2 + 1, size=2).tolist()
    box, flip, size = Box(2 * left, 2 * top, side, side), np.s_[:, :: rng.choice([-1, 1])], (CROP, CROP)
    names = "pixels", "coverage", "weight"
    picture = _picture({name: np.ascontiguousarray(box.cut(tile[name], size)[flip]) for name in names})
    probs = tile["probs"][top : top + side // 2, left : left + side // 2].astype(np.float32)
    probs, order = resize(probs, (CROP // 2, CROP // 2))[flip], np.arange(len(Region))
    if rng.random() < 0.35:
        region = Region.BACKGROUND if rng.random() < 0.6 else Region.UPPER
        picture = replaced(picture, region, resize(ground, size), rng.uniform(0.2, 0.9))
        if region == Region.BACKGROUND and rng.random() < 0.7:
            order[[Region.BACKGROUND, Region.UPPER]] = Region.UPPER, Region.BACKGROUND
    picture, probs = replace(picture, coverage=picture.coverage[..., order]), probs[..., order]
    if rng.random() < 0.15:
        picture, probs = with_hand(picture, probs, rng)
    return {**vars(picture), "pixels": photographed(picture.pixels, rng), "probs": probs}


def _spoilt(probs: Tensor) -> Tensor:
    """Some are moved, blurred and blotched, since the head errs less on its training photos than on others."""
    count, size = len(probs), probs.shape[2:]
    strength = (2 * torch.rand(3, count, 1, 1, 1) - 1).clamp(min=0)
    flow, blotches = (scaled(torch.randn(count, channels, 7, 7), size) for channels in (2, len(Region)))
    probs = warp(probs, (1.5 * strength[0] * flow).permute(0, 2, 3, 1))
    probs = probs.lerp(F.avg_pool2d(probs, 5, 1, 2, count_include_pad=False), strength[1])
    return ((probs + 1e-6).log() + 2.5 * strength[2] * blotches).softmax(1)
