"""The scale of a top or a dress in its photo. No width tells it: a garment may lie flat or be filled, and be loose."""

from functools import cache

import numpy as np
import torch
from einops import reduce
from torch import Tensor

from tryon.backbones.lite.pieces import Pieces
from tryon.io import checkpoints
from tryon.perception import Cutout

WEIGHTS = checkpoints.SHIPPED / "scale.safetensors"
BANDS = 4  # of the cut-out's window, from top to bottom


def probe_inputs(cutout: Cutout, category: str) -> Tensor:
    """DINOv2's mean features in each band; then whether it is a dress, and 1, too large for a ridge to shrink."""
    bands = reduce(cutout.features.float().cpu(), "c (band h) w -> (band c)", "mean", band=BANDS)
    return torch.cat([bands, 100 * torch.tensor([float(category == "dress"), 1])])


def extent_of(pieces: Pieces) -> float:
    """The root of its body's area, in the pieces' pixels."""
    return float(np.sqrt(pieces.trunk.sum()))


def torso_in(pieces: Pieces, cutout: Cutout, category: str) -> float:
    """The torso length of someone whom it fits, in the pieces' pixels. The probe gives its log ratio to the extent."""
    return extent_of(pieces) * float((probe_inputs(cutout, category) * _probe()).sum().exp())


@cache
def _probe() -> Tensor:
    return checkpoints.load(WEIGHTS, "scale")[0]["weight"]
