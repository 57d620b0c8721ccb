"""The built-in model's training set: people, garments, and the true dressing map of each example."""

from dataclasses import dataclass
from pathlib import Path

import torch

from tryon.backbones.lite import CARD
from tryon.datasets import tables
from tryon.datasets.sources import Sources
from tryon.datasets.tables import Table
from tryon.perception import Perception
from tryon.training.lite import matching, people
from tryon.training.lite.alterations import altered_rows
from tryon.training.lite.bottoms import bottom_rows
from tryon.training.lite.dresses import dress_rows
from tryon.training.lite.matching import GARMENT, PERSON
from tryon.training.lite.people import Cut
from tryon.training.lite.prompts import Style
from tryon.training.lite.sewing import sewn_rows
from tryon.training.lite.skeleton import with_legs
from tryon.training.lite.targets import true_maps

NAMES = ("pairs", "maps", "street", "altered", "figures", "home", "tops", "bottoms", "sewn", "dresses")
WORST_FITS = 0.06  # the share of pairs left out, because their labels or coordinates are likely wrong


@dataclass(frozen=True)
class Part:
    """Examples of one kind, and the people whom they name."""

    name: str
    examples: Table  # see matching.example
    people: Table


def build(sources: Sources, folder: Path, perception: Perception) -> None:
    """Write each table that `folder` lacks, or has from other photos or heads."""
    sources.pairs()  # a wrong folder of photos is refused before anything is discarded
    origin = tables.origin("lite", sources.root, perception)
    tables.discard_stale([folder / f"{name}.safetensors" for name in NAMES], origin)

    def cached(name: str, rows: tables.Rows, needed: bool = False) -> Table:
        return tables.cached(folder / f"{name}.safetensors", rows, origin, needed)

    pairs = cached("pairs", lambda: people.pair_rows(sources, perception), needed=True)
    pairs |= cached("maps", lambda: true_maps(pairs))
    cached("street", lambda: people.street_rows(sources, perception), needed=True)
    cached("altered", lambda: altered_rows(pairs))
    figures = _with_legs(cached("figures", lambda: people.figure_rows(sources, perception)))
    if home := cached("home", lambda: people.home_rows(sources, perception)):
        cached("tops", lambda: matching.top_rows(pairs, home))
    if home and figures:
        cached("bottoms", lambda: bottom_rows(figures, home, tables.length(pairs)))
        sewn = cached("sewn", lambda: sewn_rows(pairs, perception))
        cached("dresses", lambda: dress_rows(figures, pairs, home, sewn))


def backbone_of(folder: Path) -> str | None:
    """The one that the folder's tables are for, if it holds them."""
    return CARD.name if (folder / "pairs.safetensors").exists() else None


def read(folder: Path) -> tuple[list[Part], Table]:
    """The parts, and the garments. Only the pairs, their maps and the street photos must be there."""

    def table(name: str, needed: bool = False) -> Table:
        path = folder / f"{name}.safetensors"
        return tables.read(path) if needed or path.exists() else {}

    pairs, street = table("pairs", True) | table("maps", True), table("street", True)
    count = tables.length(pairs)
    half = tables.joined([pairs, street], (*PERSON, "held_out"))
    half["in_studio"] = torch.arange(tables.length(half)) < count
    half["skirted"] = torch.zeros_like(half["held_out"])
    half["bulky"] = torch.cat([torch.zeros(count, dtype=torch.bool), matching.bareness(street)[:, 0] < 0.2])
    full = _with_legs(table("figures"))
    sound = pairs["misfit"] <= pairs["misfit"].quantile(1 - WORST_FITS, interpolation="higher")
    true = {name: pairs[name] for name in ("map", "tucked", "category")}
    true |= {"person": torch.arange(count), "garment": torch.arange(count), "told": torch.zeros_like(sound)}
    true["style"] = torch.where(pairs["tucked"], Style.TUCKED, Style.LOOSE)

    tops = {"pairs": true} | {name: table(name) for name in ("altered", "tops")}
    others = {name: table(name) for name in ("bottoms", "dresses")}
    parts = [Part(name, rows | {"sound": sound[rows["person"]]}, half) for name, rows in tops.items() if rows]
    parts += [
        Part(name, rows | {"sound": torch.ones_like(rows["told"])}, full) for name, rows in others.items() if rows
    ]
    return parts, tables.joined([pairs, table("home"), table("sewn")], (*GARMENT, "held_out"))


def _with_legs(figures: Table) -> Table:
    if not figures:
        return figures
    skirted = ~torch.isin(figures["cut"], torch.tensor([Cut.TROUSERS, Cut.SHORTS]))
    joints = with_legs(figures["joints"], figures["labels"], figures["soles"], skirted)
    return figures | {
        "joints": joints,
        "skirted": skirted,
        "bulky": figures["layered"],
        "in_studio": torch.zeros_like(skirted),
    }
