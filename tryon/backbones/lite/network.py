"""The built-in model's network: a FLUX transformer between a convolutional stem and head. It predicts the clean map."""

from pathlib import Path
from typing import NamedTuple

import torch
from diffusers import FluxTransformer2DModel
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from tryon.backbones.lite import text
from tryon.backbones.lite.idt import IDT
from tryon.backbones.lite.layout import CHANNELS, COLUMNS, COORDINATES, DRAPE, GAIN, ROWS, UNDRAPED, warped_pieces
from tryon.compute.layers import Residual, grid, remap, scaled, signed, zeroed
from tryon.io import checkpoints
from tryon.perception import encoder

SHIFT = 3.0  # of the sigma schedule
HEAD_WIDTH = 64
FINE, MIDDLE, TOKENS = ((ROWS // n, COLUMNS // n) for n in (2, 4, 8))
GARMENT_TOKENS = (8, 8)
# What a LoRA adapts: the attention and MLP branches of the IDT block, and of each of the transformer's.
ADAPTED = r"idt\.(qkv|mlp\.0|project)|.*blocks\.\d+\.(attn\.(to_[qkv]|to_out\.0|add_[kv]_proj)|ff\..*(proj|2)|proj_.*)"


class Conditions(NamedTuple):
    """What is computed once for a request."""

    person: Tensor  # (B, 192, D) tokens
    garment: Tensor  # (B, 64, D) tokens
    text: Tensor  # (B, D)
    middle: Tensor  # (B, 96, 32, 24) features of the person
    fine: Tensor  # (B, 48, 64, 48) features of the person
    swatch: Tensor  # (B, 8, 64, 64): the garment's RGBA and four learnt channels
    drape: Tensor | None  # (B, DRAPE, 128, 96)

    @property
    def outfit(self) -> Tensor:
        """(B, D, 16, 12): the person's tokens, which have attended to the garment and the text."""
        return self.person.transpose(1, 2).unflatten(2, TOKENS)


class DressingNetwork(nn.Module):
    def __init__(self, width: int = 192, depth: int = 3, draped: bool = True) -> None:
        """One that is not `draped` is of version 1: it is given no drape, and its map has UNDRAPED channels."""
        super().__init__()
        self.width, self.depth, self.draped, self.channels = width, depth, draped, CHANNELS if draped else UNDRAPED
        masks = self.channels - COORDINATES.stop
        if draped:
            self.drape_fine = zeroed(nn.Conv2d(DRAPE + 3, 48, 3, padding=1))
            self.drape_middle = zeroed(nn.Conv2d(64, 96, 1))
        self.person_features = nn.Conv2d(encoder.WIDTH, 96, 1)
        self.person_pixels = nn.Sequential(nn.Conv2d(3, 48, 4, 2, 1), nn.SiLU())
        self.person_down = nn.Conv2d(48, 96, 2, 2)
        self.person_middle = Residual(96)
        self.person_fine = nn.Sequential(nn.Conv2d(96, 4 * 48, 1), nn.PixelShuffle(2))
        self.person_tokens = nn.Conv2d(96 + 2, width, 2, 2)
        self.garment_features = nn.Conv2d(encoder.WIDTH, 64, 1)
        self.garment_pixels = nn.Conv2d(4, 64, 4, 4)
        self.garment_middle = Residual(64)
        self.garment_swatch = nn.Sequential(nn.Conv2d(64, 16, 1), nn.PixelShuffle(2))
        self.garment_tokens = nn.Conv2d(64 + 2, width, 2, 2)
        self.text_tokens = nn.Linear(text.WIDTH, width)
        self.places = nn.Parameter(
            0.2 * torch.randn(TOKENS[0] * TOKENS[1] + GARMENT_TOKENS[0] * GARMENT_TOKENS[1], width)
        )
        self.idt = IDT(width, width // HEAD_WIDTH)

        self.noisy_fine = nn.Conv2d(masks, 48, 2, 2)
        self.noisy_middle = nn.Conv2d(self.channels, 96, 3, padding=1)
        self.noisy_tokens = nn.Conv2d(96, width, 2, 2)
        self.transformer = FluxTransformer2DModel(
            in_channels=width,
            out_channels=4 * 96,
            num_layers=1,
            num_single_layers=depth,
            attention_head_dim=HEAD_WIDTH,
            num_attention_heads=width // HEAD_WIDTH,
            joint_attention_dim=width,
            pooled_projection_dim=width,
            axes_dims_rope=(8, 28, 28),
        )
        self.middle = nn.Sequential(Residual(96), Residual(96))
        self.coarse = zeroed(nn.Conv2d(96, self.channels, 1))
        self.up = nn.Sequential(nn.Conv2d(96, 4 * 48, 1), nn.PixelShuffle(2))
        self.warped = nn.Conv2d(3 * 8, 48, 1)
        self.fine = nn.Sequential(Residual(48), Residual(48), zeroed(nn.Conv2d(48, 4 * masks, 1)), nn.PixelShuffle(2))
        self.register_buffer("person_ids", _ids(0, *TOKENS), persistent=False)
        self.register_buffer("garment_ids", _ids(1, *GARMENT_TOKENS), persistent=False)

    @classmethod
    def load(cls, path: Path) -> tuple["DressingNetwork", list[str]]:
        """The network, and the categories on which it was trained."""
        tensors, settings = checkpoints.load(path, "lite")
        network = cls(settings["width"], settings["depth"], settings.get("draped", False))
        network.load_state_dict(tensors)
        return network.eval().requires_grad_(False), settings["categories"]

    def save(self, path: Path, categories: list[str]) -> None:
        shape = {"width": self.width, "depth": self.depth, "draped": self.draped}
        checkpoints.save_weights(path, "lite", self, **shape, categories=categories)

    def encode(self, inputs: dict[str, Tensor]) -> Conditions:
        """`inputs` is a batch of person_inputs, cutout_inputs, drape_inputs and the text encoder's output."""
        person, garment = (encoder.loaded_features(inputs[f"{name}_features"]) / 2 for name in ("person", "garment"))
        fine = self.person_pixels(2 * signed(inputs["person_pixels"]))
        rgba = F.avg_pool2d(signed(inputs["garment_pixels"]), 2)
        cloth = self.garment_middle(self.garment_features(garment) + self.garment_pixels(rgba))
        swatch = torch.cat([rgba, scaled(self.garment_swatch(cloth), rgba.shape[-2:])], 1)
        middle, drape = scaled(self.person_features(person), MIDDLE), inputs["drape"].float() if self.draped else None
        if drape is not None:
            small = F.avg_pool2d(drape, 2)
            pieces = warped_pieces(signed(inputs["garment_pieces"]), small)
            fine = fine + self.drape_fine(torch.cat([small[:, COORDINATES], 3 * (small[:, -3:] - 0.7), pieces], 1))
            middle = middle + self.drape_middle(remap(cloth, F.avg_pool2d(small[:, :2], 2).permute(0, 2, 3, 1)))
        middle = self.person_middle(middle + self.person_down(fine))

        z_p, z_g = _tokens(self.person_tokens(_placed(middle))), _tokens(self.garment_tokens(_placed(cloth)))
        z_t, words = self.text_tokens(4 * inputs["text"]), inputs["words"]
        z_out = self.idt(torch.cat([z_p, z_g], 1) + self.places, z_t, words)
        z_p, z_g, z_t = z_out.split([z_p.shape[1], z_g.shape[1], z_t.shape[1]], 1)
        pooled = (z_t * words[..., None]).sum(1) / words.sum(1, keepdim=True)
        return Conditions(z_p, z_g, pooled, middle, fine + self.person_fine(middle), swatch, drape)

    def forward(
        self, given: Conditions, noisy: Tensor, sigma: Tensor, hint: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        """The clean map (B, C, 128, 96), from a noisy one and its sigma (B,).

        The masks are drawn with the garment in view, warped by the coordinates just predicted. Training moves
        those part of the way to the true ones (`hint`: the true map, and how far), so the masks learn to follow it.
        """
        sigma = sigma.view(-1, 1, 1, 1)
        middle = given.middle + self.noisy_middle(_denoised(noisy, sigma, 4))
        tokens = self.transformer(
            hidden_states=given.person + _tokens(self.noisy_tokens(middle)),
            encoder_hidden_states=given.garment,
            pooled_projections=given.text,
            timestep=0.02 * (1 - sigma.flatten()).sqrt(),  # a small range: the embedding's fast waves only add noise
            img_ids=self.person_ids,
            txt_ids=self.garment_ids,
            return_dict=False,
        )[0]
        middle = self.middle(middle + rearrange(tokens, "b (h w) (y x c) -> b c (h y) (w x)", h=TOKENS[0], y=2, x=2))
        coarse = self.coarse(middle).float()  # (B, C, 32, 24)
        coordinates = _smooth(coarse[:, COORDINATES]) + (0 if self.draped else _resting(noisy.device))

        at = scaled(coordinates.detach(), FINE)
        if hint is not None:
            at = at.lerp(F.avg_pool2d(hint[0][:, COORDINATES], 2), hint[1].view(-1, 1, 1, 1))
        if given.drape is not None:
            at = at / GAIN + F.avg_pool2d(given.drape[:, COORDINATES], 2)
        warped = remap(given.swatch, rearrange(at, "b (layer xy) h w -> b (layer h) w xy", xy=2))
        warped = rearrange(warped, "b c (layer h) w -> b (layer c) h w", layer=3)
        noisy_masks = self.noisy_fine(_denoised(noisy[:, COORDINATES.stop :], sigma, 1))
        masks = self.fine(self.up(middle) + given.fine + self.warped(warped) + noisy_masks)
        return scaled(torch.cat([coordinates, coarse[:, COORDINATES.stop :]], 1), (ROWS, COLUMNS)) + F.pad(
            masks, (0, 0, 0, 0, COORDINATES.stop, 0)
        )

    def velocity(self, given: Conditions, noisy: Tensor, sigma: Tensor) -> Tensor:
        return (noisy - self(given, noisy, sigma.expand(len(noisy)))) / sigma.view(-1, 1, 1, 1)


def _denoised(noisy: Tensor, sigma: Tensor, pool: int) -> Tensor:
    """The best linear guess at the clean map's mean over each pool x pool cell."""
    return F.avg_pool2d(noisy, pool) * (1 - sigma) / ((1 - sigma) ** 2 + (sigma / pool) ** 2)


def _smooth(coordinates: Tensor) -> Tensor:
    """Cloth does not ripple: blur the limbs' coordinates once, and the body's, which carry the print, more."""

    def blurred(x: Tensor, size: int) -> Tensor:
        return F.avg_pool2d(x, size, 1, size // 2, count_include_pad=False)

    return torch.cat([blurred(blurred(coordinates[:, :2], 5), 3), blurred(coordinates[:, 2:], 3)], 1)


def _resting(device: torch.device) -> Tensor:
    """(6, 32, 24) coordinates that lay a typical garment on a typical body; one with no drape adds to them."""
    at = grid(*MIDDLE, device).permute(2, 0, 1)
    return torch.stack([1.2 * at[0], 1.6 * at[1]]).clamp(-1.5, 1.5).repeat(3, 1, 1)


def _placed(x: Tensor) -> Tensor:
    at = 2 * grid(x.shape[2], x.shape[3], x.device).permute(2, 0, 1).to(x.dtype)
    return torch.cat([x, at.expand(len(x), -1, -1, -1)], 1)


def _tokens(x: Tensor) -> Tensor:
    return x.flatten(2).transpose(1, 2)


def _ids(stream: int, rows: int, columns: int) -> Tensor:
    return torch.cartesian_prod(torch.tensor([stream]), torch.arange(rows), torch.arange(columns)).float()
