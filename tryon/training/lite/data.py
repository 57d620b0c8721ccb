"""The training set of the built-in model's flow: people, garments, and the true dressing map of each example."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch

from tryon.backbones.lite import CARD
from tryon.datasets import tables
from tryon.datasets.sources import Sources
from tryon.datasets.tables import Table
from tryon.perception import Perception
from tryon.perception.heads import Joint, Label
from tryon.training.lite import people
from tryon.training.lite.prompts import Style
from tryon.training.lite.targets import altered_rows, drawn_rows, true_maps

# A set without drapes has "tops" and "sewn", and trains a network of version 1.
NAMES = ("pairs", "maps", "street", "altered", "figures", "home", "drawn-tops", "bottoms", "dresses", "tops", "sewn")
PERSON = ("person_features", "person_pixels", "labels", "joints")
GARMENT = ("garment_features", "garment_pixels", "garment_pieces")
WORST_FITS = 0.08  # the share of pairs left out, because their labels or coordinates are likely wrong
BARE = 0.015  # a street figure that shows less skin than this share of the window likely wears a coat


@dataclass(frozen=True)
class Part:
    """Examples of one kind, and the people whom they name."""

    name: str
    examples: Table
    people: Table
    fitted: bool  # to what those people wear, so that their own photos would give the answer away


def build(sources: Sources, folder: Path, perception: Perception) -> None:
    """Write each table that `folder` lacks, or has from other photos or heads."""
    sources.pairs()  # a wrong folder of photos is refused before anything is discarded
    origin = tables.origin("lite", sources.root, perception) | {"maps": "draped"}
    tables.discard_stale([folder / f"{name}.safetensors" for name in NAMES], origin)

    def cached(name: str, rows: tables.Rows, needed: bool = False) -> Table:
        return tables.cached(folder / f"{name}.safetensors", rows, origin, needed)

    def drawn(wearers: Table, category: str) -> tables.Rows:
        return lambda: drawn_rows(wearers, [g for _, g in unpaired()], tables.length(pairs), category)

    unpaired = cache(partial(people.unpaired_garments, sources, perception))
    pairs = cached("pairs", lambda: people.pair_rows(sources, perception), needed=True)
    pairs |= cached("maps", lambda: true_maps(pairs))
    street = cached("street", lambda: people.street_rows(sources, perception), needed=True)
    cached("altered", lambda: altered_rows(pairs))
    if cached("home", lambda: (row for row, _ in unpaired())):
        cached("drawn-tops", drawn(tables.joined([pairs, street], ("labels", "joints")), "upper"))
        if figures := cached("figures", lambda: people.figure_rows(sources, perception)):
            cached("bottoms", drawn(figures, "lower"))
            cached("dresses", drawn(figures, "dress"))


def backbone_of(folder: Path) -> str | None:
    """The one that the folder's tables are for, if it holds them."""
    return CARD.name if (folder / "pairs.safetensors").exists() else None


def read(folder: Path) -> tuple[list[Part], Table]:
    """The parts, and the garments. Only the pairs, their maps and the street photos must be there."""

    def table(name: str, needed: bool = False) -> Table:
        path = folder / f"{name}.safetensors"
        return tables.read(path) if needed or path.exists() else {}

    pairs, street, full = table("pairs", True) | table("maps", True), table("street", True), table("figures")
    count = tables.length(pairs)
    half = tables.joined([pairs, street], (*PERSON, "held_out"))
    half["joints"] = half["joints"][:, : Joint.LEFT_KNEE]
    half["in_studio"] = torch.arange(tables.length(half)) < count
    half["bulky"] = ~half["in_studio"] & ((half["labels"] == Label.SKIN).float().mean((1, 2)) < BARE)
    sound = pairs["misfit"] <= pairs["misfit"].quantile(1 - WORST_FITS, interpolation="higher")
    true: Table = {name: pairs[name] for name in ("map", "drape", "tucked", "category") if name in pairs}
    true |= {"person": torch.arange(count), "garment": torch.arange(count), "told": torch.zeros_like(sound)}
    true["style"] = torch.where(pairs["tucked"], Style.TUCKED, Style.LOOSE)

    fitted = {"pairs": true} | {name: table(name) for name in ("altered", "tops")}
    parts = [Part(name, rows | {"sound": sound[rows["person"]]}, half, True) for name, rows in fitted.items() if rows]
    for name, wearers in (("drawn-tops", half), ("bottoms", full), ("dresses", full)):
        if rows := table(name):
            parts.append(Part(name, rows | {"sound": torch.ones_like(rows["told"])}, wearers, False))
    return parts, tables.joined(
        [pairs, table("home"), table("sewn")], [n for n in (*GARMENT, "held_out") if n in pairs]
    )
