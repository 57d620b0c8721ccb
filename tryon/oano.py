"""OANO, the paper's outfit-aware noise optimisation, in its notation."""

import logging
from pathlib import Path

import torch
from einops import rearrange
from torch import Tensor, nn

from tryon.compute.layers import Residual, scaled, zeroed
from tryon.errors import TryOnError
from tryon.io import checkpoints
from tryon.io.fingerprints import fingerprint, same_weights

NOISE_SHARE, DRAFT_RANK = 0.9, 8  # of the closed-form start

log = logging.getLogger(__name__)


class OANO(nn.Module):
    """x'_T = U Σ' Vᵀ + residual. Untrained, it returns the noise that it is given.

    The matrix that is decomposed has one row for each 2x2 patch of the noise, so any picture size fits.
    The residual is not in the paper: the singular vectors of random noise know nothing of the photos.
    """

    fingerprint: str | None = None  # of the file that it came from
    made_for = ""  # the weights of the backbone that it was trained on, if the file says

    def __init__(self, channels: int, outfit_width: int, width: int = 64, residual: bool = True) -> None:
        super().__init__()
        self.shape = {"channels": channels, "outfit_width": outfit_width, "width": width, "residual": residual}
        self.outfit = nn.Sequential(nn.Conv2d(outfit_width, width, 1), Residual(width))
        self.components = nn.Linear(4 * channels + 1, width)
        self.noise_attention, self.cross_attention, self.self_attention = (
            nn.MultiheadAttention(width, 2, batch_first=True) for _ in range(3)
        )
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.gain = zeroed(nn.Linear(width, 1))
        layers = Residual(width), zeroed(nn.Conv2d(width, 16 * channels, 1)), nn.PixelShuffle(4)
        self.residual = nn.Sequential(*layers) if residual else None

    def forward(self, x_t: Tensor, outfit: Tensor, residual: bool = True) -> Tensor:
        """Noise (B, C, H, W), and the backbone's features of person and garment (B, D, h, w)."""
        x = as_matrix(x_t)  # (B, N, K)
        with torch.autocast(x.device.type, enabled=False):
            power, v = torch.linalg.eigh((x.mT @ x / x.shape[1]).cpu())  # Σ² / N and V, without computing U
            power, v = power.to(x.device), v.to(x.device)
        i_f = self.outfit(outfit)  # (B, W, h, w)
        q_r = i_f.flatten(2).mT  # (B, hw, W)
        x_f = self.components(torch.cat([v.mT.abs(), power[..., None].abs().sqrt()], -1))  # (B, K, W)
        x_f = x_f + _attend(self.noise_attention, x_f, x_f)
        z_t = q_r + _attend(self.cross_attention, q_r, x_f)  # (B, hw, W)
        joined = torch.cat([x_f, z_t], 1)
        joined = joined + self.feed_forward(joined)
        x_f = joined[:, : x_f.shape[1]]
        change = self.gain(x_f + _attend(self.self_attention, x_f, joined)).float().tanh() / 2  # Σ' / Σ - 1, (B, K, 1)
        with torch.autocast(x.device.type, enabled=False):
            x = x + x @ (v @ (change * v.mT))  # U Σ' Vᵀ
        new = rearrange(x, "b (h w) (c y x) -> b c (h y) (w x)", h=x_t.shape[2] // 2, y=2, x=2)
        return new + scaled(self.residual(i_f).float(), x_t.shape[2:]) if self.residual and residual else new

    def check(self, backbone: str, weights: str) -> None:
        """Refuse other weights than it was trained for. One that was trained with no adapter serves with any."""
        own = weights if "+" in self.made_for else weights.partition("+")[0]
        if self.made_for and not same_weights(self.made_for, own):
            raise TryOnError(
                f"This OANO was trained for the {backbone} weights {self.made_for}, and these are {weights}: "
                "load the weights that it was trained for, or train another."
            )
        if self.fingerprint and self.made_for != own:
            log.warning(
                "This OANO's file does not say exactly which weights it was trained for, and on others it makes "
                "results worse. `tryon train oano --oano-weights FILE` fits it to these, and records them."
            )

    def save(self, path: Path, backbone: str, weights: str = "") -> None:
        checkpoints.save_weights(path, "oano", self, backbone=backbone, weights=weights, shape=self.shape)

    @classmethod
    def load(cls, path: str | Path, backbone: str) -> "OANO":
        tensors, settings = checkpoints.load(path, "oano", backbone)
        module = cls(**settings["shape"])
        module.load_state_dict(tensors)
        module.fingerprint, module.made_for = fingerprint(path), settings.get("weights", "")
        return module.eval().requires_grad_(False)


def as_matrix(noise: Tensor) -> Tensor:
    return rearrange(noise, "b c (h y) (w x) -> b (h w) (c y x)", y=2, x=2)


def closed_form_start(noise: Tensor, draft: Tensor, others: Tensor) -> Tensor:
    """Stands in for a trained OANO: the noise, moved a little towards a draft.

    Each channel of the `draft` (1, C, H, W) is cut to its leading singular components, which hold its layout and
    colours but not its faults of detail. The `others` are the remaining streams' own latents.
    """
    u, s, vh = torch.linalg.svd(draft.cpu(), full_matrices=False)  # small matrices are quicker there
    outline = u[..., :DRAFT_RANK] * s[..., None, :DRAFT_RANK] @ vh[..., :DRAFT_RANK, :]
    return torch.cat([outline.to(noise.device), others]).lerp(noise, NOISE_SHARE)


def _attend(attention: nn.MultiheadAttention, queries: Tensor, context: Tensor) -> Tensor:
    return attention(queries, context, context, need_weights=False)[0]
