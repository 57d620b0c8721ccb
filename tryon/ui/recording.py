"""A run's events to its record, for each tab. The files go into the record's folder."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from tryon.io.sheets import markdown_table
from tryon.result import Result
from tryon.settings import MIN_STEPS
from tryon.ui import pictures
from tryon.ui.records import (
    COMPARE,
    NOISE,
    TRY_ON,
    Comparison,
    Inputs,
    NoiseStudy,
    Outfit,
    Pair,
    Photo,
    Record,
    caption,
    file_name,
)
from tryon.ui.storage import save_picture
from tryon.ui.worker import Event, Made, Shared

SIDES = ("Left", "Right")
STARTS = ("Without OANO", "With OANO")
ABOUT_TIMES = (
    "Shared work is done once, before either side. The warm-up is one step and one picture, so that neither side "
    "pays for being first. 0 means that earlier work was reused."
)


def made_in(events: list[Event]) -> list[Made]:
    return [event for event in events if isinstance(event, Made)]


def outfit(inputs: Inputs, events: list[Event], folder: Path, placement: str) -> Outfit:
    (result,) = (made.result for made in made_in(events))
    png = save_picture(result.image, folder / f"try-on-{_label(inputs, result)}.png")
    view = save_picture(pictures.for_screen(result.image), folder / "view.jpg")
    return Outfit(*_common(inputs, [result], folder, placement), Photo(png.name, png, view))


def comparison(inputs: Inputs, events: list[Event], folder: Path, placement: str) -> Comparison:
    results, (shared,) = [made.result for made in made_in(events)], (e for e in events if isinstance(e, Shared))
    label = _label(inputs, results[0])
    pasted = _pair([result.image for result in results], folder, label)
    raw = _pair([result.raw for result in results], folder, f"raw-{label}")
    settings = [result.settings for result in results]
    return Comparison(*_common(inputs, results, folder, placement), pasted, raw, _times(shared, results), settings)


def noise_study(inputs: Inputs, events: list[Event], folder: Path, placement: str) -> NoiseStudy:
    results = [made.result for made in made_in(events)]
    starts = [made.start for made in made_in(events) if made.start is not None]
    rows: list[dict[int, Image.Image]] = [{}]
    for event in events:
        if isinstance(event, Made):
            rows[-1][MIN_STEPS] = pictures.for_screen(event.result.image)
            rows.append({})
        elif isinstance(event, Image.Image):
            rows[-1][event.info["step"]] = event
    named = zip(pictures.noises(*starts), ("without", "with", "added"), strict=True)
    noises = [save_picture(picture, folder / f"noise-{name}.png") for picture, name in named]
    strips = save_picture(pictures.strips(dict(zip(STARTS, rows, strict=False)), MIN_STEPS), folder / "steps.png")
    spectrum = pictures.singular_values(dict(zip(STARTS, starts, strict=True)))
    return NoiseStudy(*_common(inputs, results, folder, placement), noises, strips, spectrum, results[1].settings)


RECORDERS: dict[str, Callable[[Inputs, list[Event], Path, str], Record]] = {
    TRY_ON: outfit,
    COMPARE: comparison,
    NOISE: noise_study,
}


def _common(inputs: Inputs, results: list[Result], folder: Path, placement: str) -> tuple[Inputs, Path, str, str]:
    assert inputs.garment
    return inputs, folder, results[0].category, caption(inputs.garment.name, results, placement)


def _label(inputs: Inputs, result: Result) -> str:
    assert inputs.garment
    return f"{Path(file_name(inputs.garment.name)).stem}-{result.seed}"


def _pair(pair: list[Image.Image], folder: Path, label: str) -> Pair:
    def saved(both: list[Image.Image], suffix: str) -> list[Path]:
        named = zip(both, SIDES, strict=True)
        return [save_picture(picture, folder / f"{side.lower()}-{label}{suffix}") for picture, side in named]

    small = [pictures.for_screen(picture) for picture in pair]
    difference = save_picture(pictures.difference(*map(np.asarray, small)), folder / f"difference-{label}.jpg")
    return Pair(saved(pair, ".png"), saved(small, ".jpg"), difference)


def _times(shared: Shared, results: list[Result]) -> str:
    left_out = {"previews", *shared.timings}
    own = [{"noise" if k == "oano" else k: t for k, t in r.timings.items() if k not in left_out} for r in results]
    columns = [timings | {"total": sum(timings.values())} for timings in (shared.timings, *own)]
    stages = [*shared.timings, *own[0], "total"]
    rows = [[stage, *(f"{1000 * times[stage]:.0f}" if stage in times else "" for times in columns)] for stage in stages]
    heads = [
        f"{name}: {r.steps} steps, OANO {'on' if r.oano else 'off'}" for name, r in zip(SIDES, results, strict=True)
    ]
    return f"{markdown_table(['Milliseconds', 'Shared', *heads], rows)}\n\n{ABOUT_TIMES}"
