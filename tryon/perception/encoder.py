"""DINOv2-small. The heads and the built-in model read it through a LoRA, and the measures read it as it is."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import Dinov2Model

from tryon.imaging import Array
from tryon.io.hub import model_folder

NAME = "facebook/dinov2-small"
PATCH = 14
WIDTH = 384
EARLIER = (8, 4)
MEAN, DEVIATION = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)
# The shapes of its linear layers, in order: query, key, value and output, then the MLP's two.
LINEARS = 12 * [*4 * [(WIDTH, WIDTH)], (4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH)]
RANK, SCALE = 16, 0.25  # of the LoRA; at this scale the heads' learning rate suits it


class LoRA(nn.Module):
    """A low-rank change to each linear layer of DINOv2. It starts as none."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ParameterList(torch.randn(RANK, inputs) / inputs**0.5 for _, inputs in LINEARS)
        self.up = nn.ParameterList(torch.zeros(outputs, RANK) for outputs, _ in LINEARS)

    def merged(self, model: nn.Module) -> dict[str, Tensor]:
        """The changed weights, by their names in the `model`."""
        linears = [(name, layer.weight) for name, layer in model.named_modules() if isinstance(layer, nn.Linear)]
        return {
            f"{name}.weight": torch.addmm(weight.float(), up, down, alpha=SCALE).to(weight.dtype)
            for (name, weight), down, up in zip(linears, self.down, self.up, strict=True)
        }


class Encoder:
    def __init__(self, model: Dinov2Model, device: torch.device) -> None:
        self.model, self.device, self.dtype = model.to(device).requires_grad_(False), device, model.dtype

    @classmethod
    def load(cls, device: torch.device, dtype: torch.dtype) -> "Encoder":
        plain_is_faster = device.type == "cpu" and dtype == torch.bfloat16
        attention = "eager" if plain_is_faster else "sdpa"
        options = {"dtype": dtype, "attn_implementation": attention}
        return cls(Dinov2Model.from_pretrained(model_folder(NAME), **options), device)

    def adapted(self, lora: LoRA) -> "Encoder":
        """Another encoder, which runs as fast."""
        merged = lora.merged(self.model)
        copies = {id(self.model.get_parameter(name)): nn.Parameter(weight) for name, weight in merged.items()}
        return Encoder(deepcopy(self.model, copies), self.device)

    def __call__(self, picture: Array) -> tuple[Tensor, Tensor]:
        """As `features_of`, for one (H, W, 3) byte picture."""
        features, cls_token = features_of(self.model, normalised(picture).to(self.device, self.dtype))
        return features[0], cls_token[0]


def features_of(model: Callable[..., Any], pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Normalised (B, 3, H, W) pixels give patch features (B, 3 * 384, H/14, W/14) and class tokens (B, 384).

    The first 384 channels are the last layer's. The others are those of EARLIER layers, which know edges better.
    """
    output = model(pixels, output_hidden_states=True)
    earlier = [F.layer_norm(output.hidden_states[layer], (WIDTH,)) for layer in EARLIER]
    tokens = torch.cat([output.last_hidden_state, *earlier], -1).float()
    return rearrange(tokens[:, 1:], "b (h w) c -> b c h w", h=pixels.shape[2] // PATCH), tokens[:, 0, :WIDTH]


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
