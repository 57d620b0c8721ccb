"""How well close-ups of results can be told from those of real photos."""

import numpy as np
import torch
from torch import Tensor

from tryon.evaluation.measures import Seen
from tryon.imaging import Array, Box, resize, shrink
from tryon.perception import Perception

SIZE, CROP, CROPS, FOLDS = (768, 1024), (224, 224), 2, 5


def cls_tokens(photo: Array, seen: Seen, perception: Perception, seed: int) -> Tensor:
    """(CROPS, D), of crops on the top's outline."""
    places = np.argwhere(seen.top & ~shrink(seen.top, 1) if seen.top.any() else seen.figure | True)
    picture, chosen = resize(photo, SIZE), np.random.default_rng(seed).choice(places, CROPS)[:, ::-1]
    middles = (chosen * SIZE[1] / len(seen.top)).clip(CROP[0] / 2, np.subtract(SIZE, CROP[0] / 2))
    return torch.stack([perception.encoder(Box.around(x, y, *CROP).cut(picture, CROP))[1].cpu() for x, y in middles])


def told_apart(real: Tensor, made: Tensor) -> float:
    """The accuracy of a ridge classifier on (photos, CROPS, D) tokens, cross-validated by photo. Chance is 0.5."""
    x = torch.stack([real, made], 1).double()
    x = (x - x.mean((0, 1, 2))) / x.std((0, 1, 2))
    y = x.new_tensor([-1, 1]).view(1, 2, 1).expand(x.shape[:3])
    right = []
    for fold in range(FOLDS):
        held = torch.arange(len(x)) % FOLDS == fold
        known = x[~held].flatten(0, 2)
        weights = torch.linalg.solve(
            known.T @ known + len(known) * torch.eye(x.shape[-1]), known.T @ y[~held].flatten()
        )
        right.append((x[held] @ weights * y[held] > 0).flatten())
    return float(torch.cat(right).float().mean())
