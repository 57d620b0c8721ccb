"""Six-step samples of held-out cases, as a contact sheet and as errors."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from tryon.backbones.trainable import Trainable
from tryon.imaging import Array
from tryon.io.sheets import contact_sheet
from tryon.sampler import sample
from tryon.settings import MIN_STEPS
from tryon.training.cases import BatchSource

SHOWN = 16
Start = Callable[[Tensor, Any], Tensor]  # the seed's noise and the encoded cases give the noise to start from


def sampled(trainable: Trainable, encoded: Any, noise: Tensor) -> Tensor:
    backbone = trainable.backbone
    return sample(partial(backbone.velocity, encoded), *backbone.start(encoded, noise, MIN_STEPS, None))


def review(trainable: Trainable, source: BatchSource, starts: dict[str, Start]) -> tuple[Image.Image, dict[str, float]]:
    """Rows: the target, then each of `starts`."""
    rows: dict[str, list[Array]] = defaultdict(list)
    scores = defaultdict(list)
    for batch in source.held_out(trainable.perception.device):
        encoded = trainable.encoded(batch)
        streams = trainable.backbone.noise_shape(encoded)[0]
        target, noise = batch["target"][:streams], batch["noise"][:streams]
        rows["target"] += trainable.pictures(batch, encoded, target)
        for name, start in starts.items():
            latents = sampled(trainable, encoded, start(noise, encoded))
            rows[name] += trainable.pictures(batch, encoded, latents)
            for part, error in trainable.errors(latents, target).items():
                scores[f"{name} {part}"].append(float(error))
    sheet = contact_sheet([row[:SHOWN] for row in rows.values()])
    return sheet, {name: float(np.mean(errors)) for name, errors in scores.items()}
