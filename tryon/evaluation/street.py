"""Street photos in trousers and dresses photographed at home. The regions before are the data set's own labels."""

from functools import partial
from itertools import count, cycle
from pathlib import Path

import numpy as np

from tryon.compute import processes
from tryon.datasets.person_labels import grouped, street_targets
from tryon.datasets.sources import Sources
from tryon.errors import TryOnError
from tryon.evaluation.measures import ghost, moved, spill
from tryon.imaging import Array, Box, resize, shrink, size_of
from tryon.io.sheets import save_sheets
from tryon.perception.heads import WORN, Label
from tryon.pipeline import TryOn

FOLDERS = {"lower": "pants", "dress": "dress"}
MAX_GHOST, MAX_COLOUR, MAX_SPILL = 0.05, 20, 0.01


def evaluate(model: TryOn, sources: Sources, folder: Path, limit: int | None = None) -> dict[str, float]:
    """The fraction of cases that pass each check. A refusal fails them all."""
    scores: dict[str, float] = {}
    for category, kind in FOLDERS.items():
        garments = [path for path, _ in sources.home() if path.parent.name == kind]
        cases = list(zip(sources.labelled_street()[:limit], cycle(garments), count(), strict=False))
        done = processes.each(cases, partial(_dressed, model, sources, category), kind, lambda case: case[0].name)
        if checks := [case[0] for case in done if case]:
            if processes.is_main():
                save_sheets([case[1] for case in done if case and case[1]], folder / f"street-{kind}")
            rates = *np.mean(checks, 0), np.all(checks, 1).mean(), len(checks)
            names = "old gone", "colour right", "rest kept", "all three", "cases"
            scores |= {f"street {kind}, {name}": float(rate) for name, rate in zip(names, rates, strict=True)}
    return scores


def _dressed(
    model: TryOn, sources: Sources, category: str, case: tuple[Path, Path, int]
) -> tuple[list[bool], list[Array]] | None:
    """The checks and the pictures. None if there is nothing to replace, as under a dress or a long coat."""
    person, garment, seed = case
    labels = grouped(street_targets(sources.street_classes(person)))
    if np.isin(labels, WORN[category]).sum() < 0.05 * (labels != Label.BACKGROUND).sum():
        return None
    try:
        prepared = model.prepare(person, garment, category)
    except TryOnError:
        return [False] * 3, []
    request, after = prepared.request, np.array(model.generate(prepared, seed=seed).image)
    assert request.cutout
    colour = np.median(request.cutout.pixels[request.cutout.alpha > 0.5], 0)
    checks = _checks(request.person.pixels, labels, after, _labels(model, after), colour, category)
    return checks, [request.person.pixels, request.garment, after]


def _checks(before: Array, labels: Array, after: Array, new_labels: Array, colour: Array, category: str) -> list[bool]:
    old, figure = np.isin(labels, WORN[category]), (labels != Label.BACKGROUND) | (new_labels != Label.BACKGROUND)
    unlike = np.abs(before - colour).mean(-1) > 60  # elsewhere the new garment may rightly look like the old
    worn = np.isin(new_labels, [Label.DRESS, *WORN[category]]) & (shrink(old, 2) | (moved(before, after) > 2))
    kept = shrink(np.isin(labels, [Label.HAIR, *[Label.UPPER] * (category == "lower")]), 3)
    face = (labels == Label.SKIN) & (new_labels == Label.FACE)
    return [
        ghost(before, after, old, unlike) < MAX_GHOST,
        bool(worn.any() and np.abs(np.median(after[worn], 0) - colour).mean() < MAX_COLOUR),
        spill(before, after, figure, kept | face) < MAX_SPILL,
    ]


def _labels(model: TryOn, photo: Array) -> Array:
    return resize(model.perception.look(photo, Box(0, 0, *size_of(photo)), (308, 462)).probs, size_of(photo)).argmax(-1)
