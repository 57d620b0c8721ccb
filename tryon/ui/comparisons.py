"""The record of a comparison: two sides, a grid of seeds by starts, their scores, and one download of it all."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import mean, stdev
from zipfile import ZipFile

import numpy as np
from PIL import Image

from tryon.evaluation.ablations import DISTANCE
from tryon.io.sheets import csv_table, markdown_table
from tryon.result import Result
from tryon.ui import pictures
from tryon.ui.jobs import Made, Shared
from tryon.ui.records import Pair
from tryon.ui.storage import save_picture

SIDES = ("Left", "Right")
ABOUT_TIMES = (
    "Shared work is done once, before either side. The warm-up is one step and one picture, so that neither side "
    "pays for being first. 0 means that earlier work was reused."
)
ABOUT_SCORES = (
    f"The {DISTANCE} to the real photo, over its garment and skin: lower is better. The spread is the standard "
    "deviation over the seeds."
)
Grid = Sequence[Sequence[Made]]  # by seed, then by side


def pair(both: list[Image.Image], folder: Path, label: str) -> Pair:
    def saved(each: list[Image.Image], suffix: str) -> list[Path]:
        named = zip(each, SIDES, strict=True)
        return [save_picture(picture, folder / f"{side.lower()}-{label}{suffix}") for picture, side in named]

    small = [pictures.for_screen(picture) for picture in both]
    left, right = map(np.asarray, small)
    difference = save_picture(pictures.difference(left, right), folder / f"difference-{label}.jpg")
    return Pair(saved(both, ".png"), saved(small, ".jpg"), difference, pictures.most_different(left, right))


def times(shared: Shared, results: list[Result]) -> str:
    left_out = {"previews", *shared.timings}
    own = [{"noise" if k == "oano" else k: t for k, t in r.timings.items() if k not in left_out} for r in results]
    columns = [timings | {"total": sum(timings.values())} for timings in (shared.timings, *own)]
    stages = [*shared.timings, *own[0], "total"]
    rows = [[stage, *(f"{1000 * times[stage]:.0f}" if stage in times else "" for times in columns)] for stage in stages]
    heads = [f"{name}: {r.steps} steps, {r.start_in_words}" for name, r in zip(SIDES, results, strict=True)]
    return f"{markdown_table(['Milliseconds', 'Shared', *heads], rows)}\n\n{ABOUT_TIMES}"


def scores(grid: Grid, names: Sequence[str]) -> str:
    """Empty without a real photo."""
    if grid[0][0].distance is None:
        return ""
    rows = []
    for name, column in zip(names, zip(*grid, strict=True), strict=True):
        distances = [made.distance for made in column]
        spread = f"{stdev(distances):.4f}" if len(distances) > 1 else ""
        rows.append([name, f"{mean(distances):.4f}", spread, *(f"{distance:.4f}" for distance in distances)])
    heads = ["Start", "Mean", "Spread", *(f"Seed {row[0].result.seed}" for row in grid)]
    return f"{markdown_table(heads, rows)}\n\n{ABOUT_SCORES}"


def figure(grid: Grid, names: Sequence[str], path: Path) -> Path:
    def label(made: Made, name: str) -> str:
        return f"{name}\nSeed {made.result.seed}" + ("" if made.distance is None else f", {made.distance:.4f}")

    rows = [[(made.result.image, label(made, name)) for made, name in zip(row, names, strict=True)] for row in grid]
    sheet = pictures.labelled_grid(rows)
    sheet.info["Comment"] = grid[0][0].result.image.info["Comment"]
    return save_picture(sheet, path)


def bundle(grid: Grid, names: Sequence[str], drawn: Path, path: Path) -> Path:
    """A ZIP file of the `drawn` figure, a row of numbers for each picture, and each one's settings."""
    cells = [(name, made) for row in grid for name, made in zip(names, row, strict=True)]
    rows = [
        [name, made.result.start, made.result.steps, made.result.seed, made.distance, made.result.timings["sampling"]]
        for name, made in cells
    ]
    with ZipFile(path, "w") as archive:
        archive.write(drawn, "figure.png")
        archive.writestr("scores.csv", csv_table(["side", "start", "steps", "seed", DISTANCE, "sampling, s"], rows))
        archive.writestr("settings.json", json.dumps([made.result.settings for _, made in cells], indent=1))
    return path
