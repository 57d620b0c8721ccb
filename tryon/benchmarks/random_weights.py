"""Random weights at full size, so that timing a large model needs no download."""

import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from transformers import Dinov2Config, Dinov2Model, ViTConfig, ViTForImageClassification, ViTImageProcessorPil

from tryon.imaging import Array, Box, size_of
from tryon.perception import PERSON_SIZE, Perception, Subject
from tryon.perception.encoder import PATCH, WIDTH, Encoder
from tryon.perception.heads import FineLabel
from tryon.safety import LABEL, SafetyFilter


def fill_at_random(models: list[nn.Module], dtype: torch.dtype) -> None:
    """Weightless models get views of one pool, so they take little host memory."""
    largest = max(weight.numel() for model in models for weight in model.parameters())
    pool = (0.02 * torch.randn(2**24)).to(dtype).repeat(largest // 2**24 + 2)
    for model in models:
        weights = {}
        for name, weight in model.state_dict().items():
            start = 64 * int(torch.randint((len(pool) - weight.numel()) // 64, ()))
            values = pool[start : start + weight.numel()].view(weight.shape)
            weights[name] = values + 1 if weight.ndim == 1 and name.endswith("weight") else values
        model.load_state_dict(weights, assign=True)
        model.eval().requires_grad_(False)


def random_filter(device: torch.device) -> SafetyFilter:
    model = ViTForImageClassification(ViTConfig(id2label={0: "normal", 1: LABEL}))
    return SafetyFilter(model, ViTImageProcessorPil(), device)


class RandomPerception(Perception):
    """Does the real one's work, then reports a figure in the middle, so that the paste back runs too."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        config = Dinov2Config(hidden_size=WIDTH, num_attention_heads=6, patch_size=PATCH, image_size=518)
        super().__init__(Encoder(Dinov2Model(config).to(dtype).eval(), device))

    def subject(self, photo: Array) -> Subject:
        self.overview(photo)
        return self.look(photo, Box(0, 0, *size_of(photo)))

    def look(self, photo: Array, box: Box, size: tuple[int, int] = PERSON_SIZE) -> Subject:
        seen = super().look(photo, box, size)
        rows, columns = seen.probs.shape[:2]
        labels = np.full((rows, columns), FineLabel.BACKGROUND)
        labels[rows // 5 :, columns // 4 : -columns // 4] = FineLabel.TOP
        labels[rows // 20 : rows // 5, 2 * columns // 5 : -2 * columns // 5] = FineLabel.FACE
        return replace(seen, fine_probs=np.eye(len(FineLabel), dtype=np.float32)[labels])


def random_ids(length: int) -> Callable[[str], Tensor]:
    return lambda text: torch.randint(
        32000, (1, length), generator=torch.Generator().manual_seed(zlib.crc32(text.encode()))
    )
