"""Street photos in trousers and dresses photographed at home. The regions before are the data set's own labels."""

from itertools import cycle
from pathlib import Path

import numpy as np
from tqdm import tqdm

from tryon.errors import TryOnError
from tryon.evaluation.measures import moved
from tryon.imaging import Array, Box, distance_to, resize, shrink, size_of
from tryon.instruction import CATEGORIES
from tryon.perception.heads import WORN, Label
from tryon.photos import read_pixels
from tryon.pipeline import TryOn
from tryon.sheets import save_sheets
from tryon.training.sources import Sources

FOLDERS = {"lower": "pants", "dress": "dress"}
MAX_GHOST, MAX_COLOUR, MAX_SPILL = 0.05, 20, 0.01


def evaluate(model: TryOn, sources: Sources, folder: Path, limit: int | None = None) -> dict[str, float]:
    """The share of cases that pass each check. A refusal fails them all."""
    scores: dict[str, float] = {}
    for category, kind in FOLDERS.items():
        garments, checks, pictures = [path for path, _ in sources.home() if path.parent.name == kind], [], []
        for i, (person, garment) in enumerate(
            zip(tqdm(sources.labelled_street()[:limit], kind), cycle(garments), strict=False)
        ):
            labels = sources.street_labels(person)
            if np.isin(labels, WORN[category]).sum() < 0.05 * (labels != Label.BACKGROUND).sum():
                continue  # there is nothing to replace, as under a dress or a long coat
            try:
                prepared = model.prepare(person, garment, category)
            except TryOnError:
                checks.append([False] * 3)
                continue
            request, after = prepared.request, np.array(model.generate(prepared, seed=i).image)
            assert request.cutout
            colour = np.median(request.cutout.pixels[request.cutout.alpha > 0.5], 0)
            checks.append(_checks(request.person, labels, after, _labels(model, after), colour, category))
            pictures.append([request.person, request.garment, after])
        if checks:
            save_sheets(pictures, folder / f"street-{kind}")
            shares = *np.mean(checks, 0), np.all(checks, 1).mean(), len(checks)
            names = "old gone", "colour right", "rest kept", "all three", "cases"
            scores |= {f"street {kind}, {name}": float(share) for name, share in zip(names, shares, strict=True)}
    return scores


def categories(model: TryOn, sources: Sources, limit: int | None = None) -> dict[str, float]:
    """How often `auto` reads a garment's category, and how often it knows shoes and hats for neither."""
    garments = [(cloth, "upper") for _, cloth in sources.pairs()[:limit]] + sources.home()[:limit]
    right: dict[bool, list[bool]] = {True: [], False: []}
    for path, kind in tqdm(garments, "categories"):
        cutout = model.perception.cutout(read_pixels(path, "garment"))
        right[kind in CATEGORIES].append((cutout.kind if cutout else "other") == kind)
    names = {True: "auto category", False: "auto refuses shoes and hats"}
    return {names[wearable]: float(np.mean(hits)) for wearable, hits in right.items() if hits}


def _checks(before: Array, labels: Array, after: Array, new_labels: Array, colour: Array, category: str) -> list[bool]:
    change, old = moved(before, after), shrink(np.isin(labels, WORN[category]), 2)
    unlike = old & (np.abs(before - colour).mean(-1) > 60)  # elsewhere the new garment may rightly look like the old
    worn = np.isin(new_labels, [Label.DRESS, *WORN[category]]) & (old | (change > 2))
    far = distance_to((labels != Label.BACKGROUND) | (new_labels != Label.BACKGROUND)) > 24
    kept = [Label.HAIR, *[Label.UPPER] * (category == "lower")]
    rest = far | shrink(np.isin(labels, kept), 3) | ((labels == Label.SKIN) & (new_labels == Label.FACE))
    return [
        bool((change[unlike] < 10).sum() < MAX_GHOST * max(1, old.sum())),
        bool(worn.any() and np.abs(np.median(after[worn], 0) - colour).mean() < MAX_COLOUR),
        bool((change[rest] > 2).mean() < MAX_SPILL),
    ]


def _labels(model: TryOn, photo: Array) -> Array:
    return resize(model.perception.look(photo, Box(0, 0, *size_of(photo)), (308, 462)).shares, size_of(photo)).argmax(
        -1
    )
