"""Frozen DINOv2-small, which every head and the built-in model read."""

import numpy as np
import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F
from transformers import Dinov2Model

from tryon.imaging import Array
from tryon.io.hub import model_folder

NAME = "facebook/dinov2-small"
PATCH = 14
WIDTH = 384
EARLIER = (8, 4)
MEAN, DEVIATION = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


class Encoder:
    def __init__(self, model: Dinov2Model, device: torch.device) -> None:
        self.model, self.device, self.dtype = model.to(device).requires_grad_(False), device, model.dtype

    @classmethod
    def load(cls, device: torch.device, dtype: torch.dtype) -> "Encoder":
        plain_is_faster = device.type == "cpu" and dtype == torch.bfloat16
        attention = "eager" if plain_is_faster else "sdpa"
        options = {"dtype": dtype, "attn_implementation": attention}
        return cls(Dinov2Model.from_pretrained(model_folder(NAME), **options), device)

    def __call__(self, picture: Array) -> tuple[Tensor, Tensor]:
        """An (H, W, 3) byte picture gives patch features (3 * 384, H/14, W/14) and the class token (384,).

        The first 384 channels are the last layer's. The others are those of EARLIER layers, which know edges better.
        """
        output = self.model(normalised(picture).to(self.device, self.dtype), output_hidden_states=True)
        earlier = [F.layer_norm(output.hidden_states[layer], (WIDTH,)) for layer in EARLIER]
        tokens = torch.cat([output.last_hidden_state, *earlier], -1)[0].float()
        return rearrange(tokens[1:], "(h w) c -> c h w", h=len(picture) // PATCH), tokens[0, :WIDTH]


def stored_features(features: Tensor) -> Tensor:
    """(C, h, w) features as stored: (h, w, C) in float16."""
    return features.permute(1, 2, 0).half()


def loaded_features(features: Tensor) -> Tensor:
    return features.permute(0, 3, 1, 2).float()


def normalised(pictures: Array | Tensor) -> Tensor:
    """(H, W, 3) or (B, H, W, 3) levels as (B, 3, H, W), by ImageNet's mean and deviation."""
    levels = pictures if isinstance(pictures, Tensor) else torch.from_numpy(pictures.astype(np.float32))
    mean, deviation = torch.tensor([MEAN, DEVIATION]).to(levels.device, non_blocking=True)
    return ((levels - mean) / deviation).view(-1, *levels.shape[-3:]).permute(0, 3, 1, 2)
