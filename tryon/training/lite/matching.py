"""Examples for which there is no paired photo. A map holds no colour, so a garment of like shape serves as the pair."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from tryon.backbones.lite.layout import light_of
from tryon.imaging import shrink
from tryon.instruction import CATEGORIES
from tryon.perception.heads import Label
from tryon.training import tables
from tryon.training.lite import bottoms
from tryon.training.lite.fitting import garment_of, hem_of
from tryon.training.lite.people import Cut
from tryon.training.lite.prompts import Style
from tryon.training.lite.skeleton import on_body
from tryon.training.lite.targets import dressing_map, own_shading, skin_tone, true_maps
from tryon.training.tables import Row, Table

HEMS = [1.7, 2.1, 2.45]  # in torso lengths below the neck: the borders between MINI, KNEE, MIDI and LONG
GARMENT = ("garment_features", "garment_pixels")
PERSON = ("person_features", "person_pixels", "labels", "joints")


def example(person: int, garment: int, category: str, style: int, told: bool = False, **more: object) -> Row:
    """`person` is a row of the category's people, and `garment` one of the pairs' garments followed by home's."""
    values = {"person": person, "garment": garment, "category": CATEGORIES.index(category), "style": style}
    return {name: np.asarray(value) for name, value in (values | {"told": told} | more).items()}


def bottom_rows(figures: Table, home: Table, first_garment: int) -> Iterator[Row]:
    """Each wearer with garments of a like length and flare, and with some of any length, for which a prompt is told."""
    rng, alphas = np.random.default_rng(0), (home["garment_pixels"][..., 3] > 127).numpy()
    for has_legs, cuts in ((True, [Cut.TROUSERS, Cut.SHORTS]), (False, [Cut.SKIRT, Cut.DRESS])):
        rack = torch.isin(home["cut"], torch.tensor(cuts[: 1 + has_legs])).nonzero()[:, 0].tolist()
        wearers = dict(_worn_bottoms(figures, cuts))
        if not rack or not wearers:
            continue
        lengths, flares = torch.tensor([bottoms.garment_shape(alphas[g]) for g in rack]).T
        worn_lengths, worn_flares = torch.tensor([(worn.length, worn.flare) for worn in wearers.values()]).T[..., None]
        cost = ((lengths.clamp(max=2.7) - worn_lengths.clamp(max=2.7)) / 0.12) ** 2 + (
            (flares / worn_flares).log() / 0.3
        ) ** 2
        for (i, worn), costs, like in zip(wearers.items(), cost, _nearest(cost, 5).tolist(), strict=True):
            cut, labels = figures["cut"][i], figures["labels"][i].numpy()
            light = light_of(figures["person_pixels"][i].numpy())
            known = shrink(worn.regions[0] & np.isin(labels, [Label.LOWER, Label.DRESS]), 1)
            lit = own_shading(light, known), skin_tone(light, labels)
            like = [g for g in like if costs[g] < 9][: {Cut.TROUSERS: 2, Cut.SHORTS: 5}.get(Cut(int(cut)), 3)]
            # Trousers can be cut to any shorter length; a skirt is stretched.
            others = rng.permutation(np.flatnonzero((lengths > worn.length + 0.3) | (not has_legs)))[: 1 + has_legs]
            for g, told in [*((g, False) for g in like), *((g, True) for g in others)]:
                used = (worn.length - bottoms.WAIST) / float(lengths[g] - bottoms.WAIST) if told and has_legs else 1
                dressing = dressing_map(*bottoms.coordinates(worn, alphas[rack[g]], has_legs, used), worn.regions, *lit)
                style, tucked = _hem_style(worn.length), worn.shows_waist and bool(cut != Cut.DRESS)
                yield example(i, first_garment + rack[g], "lower", style, told, map=dressing, tucked=tucked)


def dress_rows(figures: Table, pairs: Table, home: Table) -> Iterator[Row]:
    """A top with a skirt has the outline of a dress too."""
    plain = torch.isin(figures["cut"], torch.tensor([Cut.DRESS, Cut.SKIRT])) & ~figures["layered"]
    wearers, garments = plain.nonzero()[:, 0], (home["cut"] == Cut.DRESS).nonzero()[:, 0]
    if not len(wearers) or not len(garments):
        return
    worn, dresses = tables.take({name: figures[name] for name in PERSON[2:]}, wearers), tables.take(home, garments)
    lengths, cost = hem_of(worn), _unlike_cut(worn, _left_bare(home, pairs)[garments])
    too_long = lengths[:, None] - _dress_length(dresses)
    like, any_length = _nearest(cost + (too_long / 0.15).square(), 5), _nearest(cost, 1, spread=2)
    for choices, kept in ((like, 4), (any_length, 1)):
        for i, g, row in _best_fits(figures, home, wearers, garments[choices], kept):
            style, told = (
                _hem_style(float(lengths[wearers == i])),
                bool(too_long[wearers == i, garments == g].abs() > 0.27),
            )
            yield example(i, tables.length(pairs) + g, "dress", style, told, map=row["map"], tucked=False)


def top_rows(pairs: Table, home: Table) -> Iterator[Row]:
    """Tops photographed at home, which lie flat or hang, often with their sleeves spread."""
    wearers, garments = (
        (~pairs["tucked"] & ~pairs["held_out"]).nonzero()[:, 0],
        (home["cut"] == Cut.TOP).nonzero()[:, 0],
    )
    if not len(wearers) or not len(garments):
        return
    worn = tables.take({name: pairs[name] for name in PERSON[2:]}, wearers)
    cost = _unlike_cut(worn, _left_bare(home, pairs)[garments]) + ((hem_of(worn)[:, None] - 1.1) / 0.15).square()
    choices = wearers[_nearest(cost.T, 3)]
    for i, g, row in _best_fits(pairs, home, choices, garments, 2):
        yield example(i, tables.length(pairs) + g, "upper", Style.LOOSE, map=row["map"], tucked=False)


def bareness(people: Table) -> Tensor:
    """(B, 2): the share of the arms, and of the upper chest, that is bare."""
    shares = []
    for rows in torch.arange(tables.length(people)).split(64):
        some = tables.take({name: people[name] for name in PERSON[2:]}, rows)
        body, gaps = on_body(some["joints"])
        arms = ((gaps < 0.05) & (body[:, 1:, ..., 1] > 0) & (body[:, 1:, ..., 1] < 1.05)).any(1)
        chest = (body[:, 0, ..., 0].abs() < 0.25) & ((body[:, 0, ..., 1] - 0.13).abs() < 0.2)
        skin, cloth = some["labels"] == Label.SKIN, garment_of(some)
        shares.append(
            torch.stack(
                [
                    (skin & part).sum((1, 2)) / ((skin | cloth) & part).sum((1, 2)).clamp(min=1)
                    for part in (arms, chest)
                ],
                1,
            )
        )
    return torch.cat(shares)


def _worn_bottoms(figures: Table, cuts: list[Cut]) -> Iterator[tuple[int, bottoms.Worn]]:
    for i, cut in enumerate(figures["cut"].tolist()):
        if cut in cuts and not (cut == Cut.DRESS and figures["layered"][i]):
            body = on_body(figures["joints"][i, None])[0][0, 0].numpy()
            if worn := bottoms.worn_bottom(figures["labels"][i].numpy(), body, cut == Cut.DRESS):
                yield i, worn


def _left_bare(home: Table, pairs: Table) -> Tensor:
    """(G, 2): the `bareness` that each home garment gives. Where its folder does not say, a ridge regression does."""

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
        return (1.25 * (at_home - mean) @ slope + y.mean()).clamp(0, 1)

    products, at_home, known = described(pairs), described(home), home["bare_arms"].isfinite()
    arms, chest = bareness(pairs).T
    arms = predicted(torch.cat([products, at_home[known]]), torch.cat([arms, home["bare_arms"][known]]))
    arms = (arms + 0.6 * (arms - 0.6).relu()).clamp(max=1)  # a regression shies away from "sleeveless"
    return torch.stack([torch.where(known, home["bare_arms"], arms), predicted(products, chest)], 1)


def _unlike_cut(wearers: Table, left_bare: Tensor) -> Tensor:
    """(wearers, garments) costs."""
    return ((bareness(wearers)[:, None] - left_bare) / torch.tensor([0.09, 0.15])).square().sum(-1)


def _dress_length(dresses: Table) -> Tensor:
    """From the neck to the hem in torso lengths, taking the narrowest part of the bodice for a flat waist."""
    lengths = []
    for alpha in (dresses["garment_pixels"][..., 3] > 127).numpy():
        middle = len(alpha) // 2
        runs = alpha[:, middle:].cumprod(1).sum(1) + alpha[:, :middle][:, ::-1].cumprod(1).sum(1)
        height = alpha.any(1).sum()
        top = alpha.any(1).argmax()
        waist = np.quantile(runs[top + int(0.27 * height) : top + int(0.6 * height) + 1], 0.15)
        lengths.append(bottoms.WAISTBAND * height / max(1, waist) - 0.1)
    return torch.tensor(lengths, dtype=torch.float32).clamp(1.35, 2.75)


def _nearest(cost: Tensor, count: int, spread: float = 1.0) -> Tensor:
    """For each row, columns of low cost. A column that many rows want gets a price, so that all are used."""
    price = torch.zeros(cost.shape[1])
    for _ in range(20):
        demand = (-(cost + price) / 2).softmax(1).mean(0) * len(price)
        price = (price + (demand + 1e-3).log()).clamp(-3, 4)
    noise = torch.randn(cost.shape, generator=torch.Generator().manual_seed(0))
    return (cost + price + spread * noise).topk(min(count, cost.shape[1]), largest=False).indices


def _best_fits(
    people: Table, home: Table, wearers: Tensor, garments: Tensor, kept: int
) -> Iterator[tuple[int, int, Row]]:
    """One of `wearers` and `garments` is (N, choices), and the other (N,). Each of the N keeps its best fits."""
    wearers, garments = torch.broadcast_tensors(wearers.view(len(wearers), -1), garments.view(len(garments), -1))
    for some, theirs in zip(wearers.split(16), garments.split(16), strict=True):
        table = tables.take({name: people[name] for name in PERSON}, some.flatten())
        table |= tables.take({name: home[name] for name in GARMENT}, theirs.flatten())
        rows = list(true_maps(table, same_garment=False))
        misfits = torch.tensor([float(row["misfit"]) for row in rows]).view(some.shape)
        for n, order in enumerate(misfits.argsort(1)[:, :kept].tolist()):
            yield from ((int(some[n, k]), int(theirs[n, k]), rows[n * some.shape[1] + k]) for k in order)


def _hem_style(length: float) -> int:
    return Style.MINI + int(np.searchsorted(HEMS, length))
