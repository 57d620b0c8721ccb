"""The paper's IDT block, in its notation."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.compute.layers import zeroed


class IDT(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU("tanh"))
        self.project = zeroed(nn.Linear(3 * width, width))

    def forward(self, z_i: Tensor, z_t: Tensor, words: Tensor) -> Tensor:
        """Image tokens (B, N, D) and text tokens (B, T, D), of which `words` (B, T) are not padding."""
        z_n = self.norm(torch.cat([z_i, z_t], 1))  # (B, N + T, D)
        q, k, v = self.qkv(z_n).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        keys = F.pad(words, (z_i.shape[1], 0), value=True)[:, None, None]
        z_attn = F.scaled_dot_product_attention(q, k, v, keys).transpose(1, 2).flatten(2)  # (B, N + T, D)
        z_mlp = self.mlp(z_n)  # (B, N + T, 2D)
        z_proj = self.project(torch.cat([z_attn, z_mlp], -1))  # (B, N + T, D)
        return z_proj * z_n + z_n
