"""Tops for which there is no paired photo. A map holds no colour, so a wearer of a like shape serves as the pair."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.datasets import tables
from tryon.datasets.tables import Row, Table
from tryon.imaging import Array
from tryon.instruction import CATEGORIES
from tryon.perception.heads import Label
from tryon.training.lite.fitting import garment_of, hem_of
from tryon.training.lite.people import Cut
from tryon.training.lite.prompts import Style
from tryon.training.lite.skeleton import on_body
from tryon.training.lite.targets import true_maps

GARMENT = ("garment_features", "garment_pixels")
PERSON = ("person_features", "person_pixels", "labels", "joints")


def example(person: int, garment: int, category: str, style: int, told: bool = False, **more: object) -> Row:
    """`person` is a row of the category's people, and `garment` one of the pairs', home and sewn tables in turn."""
    values = {"person": person, "garment": garment, "category": CATEGORIES.index(category), "style": style}
    return {name: np.asarray(value) for name, value in (values | {"told": told} | more).items()}


def is_tidy(alpha: Array, symmetry: float = 0.84) -> bool:
    """A cut-out that is far from symmetric holds some backdrop, or a garment that is folded or lies askew."""
    return bool((alpha & alpha[:, ::-1]).sum() > symmetry * alpha.sum())


def top_rows(pairs: Table, home: Table) -> Iterator[Row]:
    """Tops photographed at home, which lie flat or hang, often with their sleeves spread."""
    alphas = (home["garment_pixels"][..., 3] > 127).numpy()
    tops = [g for g, cut in enumerate(home["cut"].tolist()) if cut == Cut.TOP and is_tidy(alphas[g])]
    for i, n, dressing in fitted_tops(pairs, tables.take(home, torch.tensor(tops, dtype=torch.long)), home, 3, 2):
        yield example(i, tables.length(pairs) + tops[n], "upper", Style.LOOSE, map=dressing, tucked=False)


def fitted_tops(pairs: Table, tops: Table, home: Table, tried: int, kept: int) -> Iterator[tuple[int, int, Array]]:
    """Each top on the wearers of a like cut that it fits best: the wearer's row, the top's row and the map."""
    wearers = (~pairs["tucked"] & ~pairs["held_out"]).nonzero()[:, 0]
    if not len(wearers) or not tables.length(tops):
        return
    worn = tables.take({name: pairs[name] for name in PERSON[2:]}, wearers)
    cost = _unlike_cut(worn, _left_bare(tops, home, pairs)) + ((hem_of(worn)[:, None] - 1.1) / 0.15).square()
    choices = wearers[_nearest(cost.T, tried)]
    for rows in torch.arange(len(choices)).split(16):
        some = choices[rows]
        table = tables.take({name: pairs[name] for name in PERSON}, some.flatten())
        table |= tables.take({name: tops[name] for name in GARMENT}, rows.repeat_interleave(some.shape[1]))
        fits = list(true_maps(table, same_garment=False))
        misfits = torch.tensor([float(fit["misfit"]) for fit in fits]).view(some.shape)
        for n, order in enumerate(misfits.argsort(1)[:, :kept].tolist()):
            yield from ((int(some[n, k]), int(rows[n]), np.asarray(fits[n * some.shape[1] + k]["map"])) for k in order)


def bareness(people: Table) -> Tensor:
    """(B, 2): the share of the arms, and of the upper chest, that is bare."""
    fractions = []
    for rows in torch.arange(tables.length(people)).split(64):
        some = tables.take({name: people[name] for name in PERSON[2:]}, rows)
        body, gaps = on_body(some["joints"])
        arms = ((gaps < 0.05) & (body[:, 1:, ..., 1] > 0) & (body[:, 1:, ..., 1] < 1.05)).any(1)
        chest = (body[:, 0, ..., 0].abs() < 0.25) & ((body[:, 0, ..., 1] - 0.13).abs() < 0.2)
        skin, cloth = some["labels"] == Label.SKIN, garment_of(some)
        fractions.append(
            torch.stack(
                [
                    (skin & part).sum((1, 2)) / ((skin | cloth) & part).sum((1, 2)).clamp(min=1)
                    for part in (arms, chest)
                ],
                1,
            )
        )
    return torch.cat(fractions)


def _left_bare(tops: Table, home: Table, pairs: Table) -> Tensor:
    """(G, 2): the `bareness` that each of `tops` gives. Where its folder does not say, a ridge regression does."""

    def described(table: Table) -> Tensor:
        weight = F.adaptive_avg_pool2d(table["garment_pixels"][:, None, ..., 3].float(), 16)
        weight[:, :, 11:] = 0  # the skirt of a dress says nothing of its sleeves
        weights = torch.cat([weight, weight * (weight < 250)], 1).flatten(2)  # all of it, and its outline
        return (weights @ table["garment_features"].flatten(1, 2).float() / weights.sum(2, True).clamp(min=1)).flatten(
            1
        )

    def predicted(x: Tensor, y: Tensor) -> Tensor:
        x, mean = x - x.mean(0), x.mean(0)
        slope = torch.linalg.solve(x.T @ x + 0.05 * len(x) * torch.eye(x.shape[1]), x.T @ (y - y.mean()))
        return (1.25 * (described(tops) - mean) @ slope + y.mean()).clamp(0, 1)

    products, at_home, known = described(pairs), described(home), home["bare_arms"].isfinite()
    arms, chest = bareness(pairs).T
    arms = predicted(torch.cat([products, at_home[known]]), torch.cat([arms, home["bare_arms"][known]]))
    arms = (arms + (arms - 0.78).relu()).clamp(max=1)  # a regression shies away from "sleeveless"
    return torch.stack(
        [torch.where(tops["bare_arms"].isfinite(), tops["bare_arms"], arms), predicted(products, chest)], 1
    )


def _unlike_cut(wearers: Table, left_bare: Tensor) -> Tensor:
    """(wearers, garments) costs."""
    return ((bareness(wearers)[:, None] - left_bare) / torch.tensor([0.09, 0.15])).square().sum(-1)


def _nearest(cost: Tensor, count: int, spread: float = 1.0) -> Tensor:
    """For each row, columns of low cost. A column that many rows want gets a price, so that all are used."""
    price = torch.zeros(cost.shape[1])
    for _ in range(20):
        demand = (-(cost + price) / 2).softmax(1).mean(0) * len(price)
        price = (price + (demand + 1e-3).log()).clamp(-3, 4)
    noise = torch.randn(cost.shape, generator=torch.Generator().manual_seed(0))
    return (cost + price + spread * noise).topk(min(count, cost.shape[1]), largest=False).indices
