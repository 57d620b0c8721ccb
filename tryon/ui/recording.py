"""A run's events to its record, for each tab. The files go into the record's folder."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image

from tryon.result import Result
from tryon.settings import MIN_STEPS
from tryon.ui import comparisons, pictures
from tryon.ui.jobs import Event, Made, Shared
from tryon.ui.records import (
    COMPARE,
    NOISE,
    TRY_ON,
    Comparison,
    Inputs,
    NoiseStudy,
    Outfit,
    Photo,
    Record,
    caption,
    file_name,
)
from tryon.ui.storage import save_picture

STARTS = ("Without OANO", "With OANO")


def made_in(events: list[Event]) -> list[Made]:
    return [event for event in events if isinstance(event, Made)]


def outfit(inputs: Inputs, events: list[Event], folder: Path, placement: str) -> Outfit:
    (made,) = made_in(events)
    png = save_picture(made.result.image, folder / f"try-on-{_label(inputs, made.result)}.png")
    view = save_picture(pictures.for_screen(made.result.image), folder / "view.jpg")
    return Outfit(*_common(inputs, [made], folder, placement), Photo(png.name, png, view))


def comparison(inputs: Inputs, events: list[Event], folder: Path, placement: str) -> Comparison:
    made, (shared,), count = made_in(events), (e for e in events if isinstance(e, Shared)), len(inputs.sides)
    grid, results = [made[n : n + count] for n in range(0, len(made), count)], [each.result for each in made[:2]]
    label, names = _label(inputs, results[0]), [f"{start}, {steps} steps" for steps, start in inputs.sides]
    figure = comparisons.figure(grid, names, folder / f"figure-{label}.png")
    return Comparison(
        *_common(inputs, made[:2], folder, placement),
        pasted=comparisons.pair([result.image for result in results], folder, label),
        raw=comparisons.pair([result.raw for result in results], folder, f"raw-{label}"),
        times=comparisons.times(shared, results),
        settings=[result.settings for result in results],
        scores=comparisons.scores(grid, names),
        figure=figure,
        bundle=comparisons.bundle(grid, names, figure, folder / f"comparison-{label}.zip"),
    )


def noise_study(inputs: Inputs, events: list[Event], folder: Path, placement: str) -> NoiseStudy:
    made = made_in(events)
    starts = [each.result.first_latents[0] for each in made]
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
    return NoiseStudy(*_common(inputs, made, folder, placement), noises, strips, spectrum, made[1].result.settings)


RECORDERS: dict[str, Callable[[Inputs, list[Event], Path, str], Record]] = {
    TRY_ON: outfit,
    COMPARE: comparison,
    NOISE: noise_study,
}


def _common(inputs: Inputs, made: list[Made], folder: Path, placement: str) -> tuple[Inputs, Path, str]:
    results = [each.result for each in made]
    return inputs.with_kinds(made[0].categories), folder, caption(inputs.name, results, placement)


def _label(inputs: Inputs, result: Result) -> str:
    return f"{file_name('-'.join(Path(file_name(worn.photo.name)).stem for worn in inputs.outfit))}-{result.seed}"
