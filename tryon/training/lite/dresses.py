"""Maps of dresses: the bodice is a top's map from the studio, and the skirt is drawn round a street figure's legs."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from tryon.backbones.lite import layout
from tryon.backbones.lite.layout import GARMENT_SIDE
from tryon.compute.layers import grid, remap
from tryon.datasets import tables
from tryon.datasets.tables import Row, Table
from tryon.imaging import Array
from tryon.training.lite.bodices import HALF_WAIST, SEAM, moved_to, seam_of, stance
from tryon.training.lite.bottoms import INSET, TOLD, WAISTBAND, WORN, corner_row, hem_rows, rounded, skirt
from tryon.training.lite.legs import Legs, plain_legs, smoothed
from tryon.training.lite.matching import GARMENT, example, fitted_tops, is_tidy
from tryon.training.lite.people import Cut
from tryon.training.lite.prompts import hem_style, random_hem
from tryon.training.lite.skeleton import on_body
from tryon.training.lite.targets import dressing_map

LENGTHS = ([1.3, 1.8, 2.4, 3.2], [1.52, 1.7, 2.03, 2.62])  # as the waist suggests, and as worn
BODICE = 1.25  # the part of a dress, in torso lengths, that is fitted as a top
LIKE_POSE = 0.37  # the largest gap between two stances
Bodice = tuple[int, int, Tensor, Tensor]  # the studio wearer, the garment, the map, and the map's window on the garment


def dress_rows(figures: Table, pairs: Table, home: Table, sewn: Table) -> Iterator[Row]:
    rng, wearers = np.random.default_rng(0), dict(plain_legs(figures))
    if not wearers:
        return
    rows, first_sewn = torch.tensor(list(wearers)), tables.length(pairs) + tables.length(home)
    pixels = tables.joined([pairs, home, sewn], ["garment_pixels"])["garment_pixels"]
    stances = stance(figures["joints"][rows])
    for p, g, top, window in [*_home_bodices(pairs, home), *_sewn_bodices(pairs, sewn, first_sewn)]:
        top, alpha = top.float(), pixels[g, ..., 3].numpy() > 127
        at = top[layout.COORDINATES].view(3, 2, *top.shape[1:])
        at.mul_(window[2]).add_(window[:2, None, None])
        wearer = {"map": top[None], "labels": pairs["labels"][p, None], "joints": pairs["joints"][p, None]}
        gaps, like = (stances - stance(wearer["joints"])).norm(dim=1).topk(min(12, len(rows)), largest=False)
        for i in rng.permutation(rows[like[gaps < LIKE_POSE]].numpy())[:2].tolist():
            figure = {name: figures[name][i, None] for name in ("labels", "joints", "skirted", "bulky")}
            told = rng.random() < TOLD
            length = random_hem(rng) if told else worn_length(alpha)
            if (dressing := _joined(moved_to(figure, wearer), figure["joints"], wearers[i], alpha, length)) is not None:
                yield example(i, g, "dress", hem_style(length), told, map=dressing, tucked=False)


def worn_length(alpha: Array) -> float:
    """From the neck to the hem in torso lengths, taking the narrowest part of the bodice for a flat waist."""
    runs, rows = _runs(alpha), np.flatnonzero(alpha.any(1))
    waist = np.quantile(runs[rows[int(0.22 * len(rows)) : int(0.85 * len(rows)) + 1]], 0.12)
    return float(np.interp(WAISTBAND * len(rows) / max(1, waist) - 0.1, *LENGTHS))


def _sewn_bodices(pairs: Table, sewn: Table, first: int) -> Iterator[Bodice]:
    for g in range(tables.length(sewn) if sewn else 0):
        p, (u, v, side) = int(sewn["pair"][g]), sewn["window"][g]
        yield p, first + g, pairs["map"][p], torch.stack([-u, -v, torch.ones(())]) / side


def _home_bodices(pairs: Table, home: Table) -> Iterator[Bodice]:
    """The upper part of each dress is cut out like a top, and fitted to wearers of a like neckline and sleeve."""
    alphas = (home["garment_pixels"][..., 3] > 127).numpy()
    dresses = [g for g, cut in enumerate(home["cut"].tolist()) if cut == Cut.DRESS and is_tidy(alphas[g])]
    if not dresses:
        return
    windows, tops = [], tables.take(home, torch.tensor(dresses))
    for n, g in enumerate(dresses):
        top, bottom = np.flatnonzero(alphas[g].any(1))[[0, -1]] / GARMENT_SIDE * 2 - 1
        height = (bottom - top) * BODICE / (worn_length(alphas[g]) + 0.1)
        windows.append(torch.tensor([0, top + height / 2, 0.54 * height]).float())
        for name in GARMENT:
            at = grid(*tops[name].shape[1:3]) * windows[-1][2] + windows[-1][:2]
            tops[name][n] = remap(tops[name][n, None].permute(0, 3, 1, 2), at[None])[0].permute(1, 2, 0)
    tops["garment_pixels"][:, -5:, :, 3] = 0
    for p, n, dressing in fitted_tops(pairs, tops, home, 7, 5):
        yield p, tables.length(pairs) + dresses[n], torch.from_numpy(dressing), windows[n]


def _joined(top: Array, joints: Tensor, legs: Legs, alpha: Array, length: float) -> Array | None:
    """None if the bodice's waist is hidden."""
    if not (seam := seam_of(top, joints[0])):
        return None
    places, runs = np.linspace(-1, 1, GARMENT_SIDE), _runs(alpha) / GARMENT_SIDE
    # Hanging sleeves widen the outline, so it is held within the cone from the waist to the hem.
    corner, down = corner_row(alpha), ((legs.along - SEAM) / (length - SEAM)).clip(0, 1)
    outline = np.interp(seam.v + down * (places[corner] - seam.v), places, runs)
    half = smoothed(np.minimum(outline, seam.half + (runs[corner] - seam.half) * down**0.7), 4)
    cloth, across, down = skirt(legs, half / seam.half * HALF_WAIST / WORN * 0.92, SEAM, length)

    along = legs.along[:, None]
    hem = hem_rows(alpha, (1 + INSET * runs[corner] * across) / 2 * GARMENT_SIDE) / GARMENT_SIDE * 2 - 1
    middle = seam.u * (1 - down.clip(0, 1))
    at = top[layout.COORDINATES].reshape(3, 2, *cloth.shape).transpose(0, 2, 3, 1).copy()
    below = ((along - SEAM + 0.12) / 0.35).clip(0, 1)
    on_skirt = np.dstack([middle + INSET * half[:, None] * across, seam.v + down * (hem - seam.v)])
    at[0] += below[..., None] * (on_skirt - at[0])
    on_arm = (on_body(joints)[1][0].amin(0).numpy() < 0.13) & (along < 1.4)
    worn, bare = top[layout.CLOTH] > 0, top[layout.SKIN] > 0
    sleeves = worn & (top[layout.LIMBS].max(0) > 0) & (on_arm | (along < SEAM))
    arms = bare & (on_arm | (along < SEAM - 0.1))
    cloth = (sleeves | (worn & (along < SEAM + 0.08)) | (cloth & (along > SEAM - 0.05))) & ~arms
    parts = (1 + top[layout.LIMBS].argmax(0)) * (sleeves | (top[layout.LIMBS].max(0) > 0) & ~cloth)
    shading = top[layout.SHADING] + below * ~sleeves * (rounded(cloth) - top[layout.SHADING])
    regions = np.stack([cloth, (arms | legs.skin) & ~cloth, np.zeros_like(cloth)])
    return dressing_map(at, parts, regions, shading, np.where(along < 1.35, top[layout.TONE], legs.tone))


def _runs(alpha: Array) -> Array:
    """The width of each row's unbroken middle."""
    middle = len(alpha) // 2
    return alpha[:, middle:].cumprod(1).sum(1) + alpha[:, :middle][:, ::-1].cumprod(1).sum(1)
