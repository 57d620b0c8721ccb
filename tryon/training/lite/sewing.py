"""Product photos of dresses, made by sewing a skirt of the same cloth to the photo of a top."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from tryon.backbones.lite.inputs import garment_inputs
from tryon.datasets import tables
from tryon.datasets.tables import Row, Table
from tryon.imaging import Array, blur, mix
from tryon.perception import Perception
from tryon.perception.cutouts import BACKDROP
from tryon.perception.encoder import WIDTH
from tryon.perception.heads import GARMENT_SIZE
from tryon.training.lite.bodices import Seam, seam_of
from tryon.training.lite.fitting import hem_of

EVERY = 2  # one top in this many is used


def sewn_rows(pairs: Table, perception: Perception) -> Iterator[Row]:
    """`pair` is the top's row, and `window` the dress's window in the top's coordinates: its middle and half side."""
    rng, hems = np.random.default_rng(0), hem_of(pairs)
    for i in range(0, tables.length(pairs), EVERY):
        if hems[i] > 0.8 and (seam := seam_of(pairs["map"][i].float().numpy(), pairs["joints"][i])):
            pixels, alpha, window = _with_skirt(pairs["garment_pixels"][i].numpy(), seam, rng)
            about = {"pair": torch.tensor(i), "window": torch.from_numpy(window), "held_out": pairs["held_out"][i]}
            yield garment_inputs(pixels, alpha, perception.encoder(pixels)[0][:WIDTH]) | about


def _with_skirt(top: Array, seam: Seam, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Lengths are in the top's coordinates, which run from -1 to 1."""
    drop = seam.half * rng.uniform(2.7, 7.2)
    flare = rng.choice([rng.uniform(1.0, 1.3), rng.uniform(1.3, 2.0), rng.uniform(2.0, 3.0)])
    side = 1.08 * max((seam.v + drop + 0.93) / 2, flare * seam.half, 0.9)
    window = np.array([seam.u, (seam.v + drop - 0.93) / 2, side], np.float32)
    u, v = np.meshgrid(
        *(middle + side * np.linspace(-1, 1, GARMENT_SIZE[0], dtype=np.float32) for middle in window[:2])
    )

    def read(u: Array, v: Array) -> Array:
        x, y = (((at + 1) / 2 * len(top) - 0.5).astype(np.float32) for at in (u, v))
        return cv2.remap(top, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)

    down = ((v - seam.v) / drop).clip(0)
    hips = 1 + 0.25 * np.sin(np.pi / 2 * ((v - seam.v) / (1.3 * seam.half)).clip(0, 1))
    half = seam.half * np.maximum(hips * (1 - 0.12 * down), 1 + (flare - 1) * down ** rng.uniform(0.7, 1.1))
    across = (u - seam.u) / half
    folds = np.interp(across, np.linspace(-1, 1, 24), rng.normal(0, 1, 24)) * down * rng.uniform(0.2, 1) * (flare - 0.8)
    inside = (np.abs(across) < 1) & (v > seam.v) & (down < 1 - 0.025 * flare * across**2 + 0.006 * folds)
    band = 0.55 * seam.half  # the strip of the top that repeats, mirrored, down the skirt
    cloth = read(seam.u + 0.85 * seam.half * across, seam.v - band + np.abs((v - seam.v) % (2 * band) - band))
    cloth = (cloth[..., :3] + 20) * np.exp(0.07 * blur(folds, 1))[..., None] - 20
    picture, cover = read(u, v), blur(inside, 0.6)
    alpha = np.maximum(picture[..., 3].clip(0, 255) / 255 * (np.maximum(np.abs(u), np.abs(v)) < 1), cover)
    pixels = mix(np.asarray(BACKDROP), mix(picture[..., :3], cloth, cover), alpha).clip(0, 255).astype(np.uint8)
    return pixels, alpha, window
