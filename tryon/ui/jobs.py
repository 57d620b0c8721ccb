"""What the app asks of a model, and the events in which it answers. On ZeroGPU, all of them are pickled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tryon.errors import Refused, TryOnError, each_alone
from tryon.evaluation.measures import Seen, paired_distance
from tryon.imaging import size_of
from tryon.io.photos import read_pixels
from tryon.outfit import check_settings
from tryon.pipeline import Prepared, TryOn
from tryon.request import Person
from tryon.result import Result
from tryon.settings import STARTS, Settings, built_in_start
from tryon.starts import check_same_shape, check_start, fitted_to, with_real


@dataclass(frozen=True)
class Job:
    """Each outfit is tried on with each of `sides`, which differ only in steps, start and seed."""

    model: str
    person: Path
    outfits: list[list[Path]]
    sides: list[Settings]
    previews: bool = True
    timed: bool = False  # first do the work that the sides share, and give its times
    inside: bool = False  # give an exact preview of every step
    real: Path | None = None  # a photo of the person in the outfit, for scores and for inversion
    inner: Sequence[Result | None] = ()  # if given, each side takes only the one pass that follows its result here

    def check(self, model: TryOn) -> None:
        """Before GPU time is reserved. A visitor names a start only from the list, so none reaches a file or code."""
        if self.real:
            check_same_shape(size_of(read_pixels(self.real, "real")), size_of(read_pixels(self.person)))
        for side in self.sides:
            check_settings(model.card, side, len(self.outfits[0]))
            is_known = isinstance(side.start, str) and (side.start in model.starts or built_in_start(side.start))
            if side.start is not None and not is_known:
                names = ", ".join([*STARTS, *model.starts])
                raise TryOnError(f"The start must be one of {names}, not {str(side.start)[:80]!r}.", "start")
            check_start(side.start, model.backbone, model.oano)
            if side.start == "inversion" and not self.real:
                raise TryOnError("Inversion needs a real photo of the person in the garment: add one.", "start")


@dataclass(frozen=True)
class Shared:
    timings: dict[str, float]


@dataclass(frozen=True)
class Made:
    outfit: int  # its place in the job
    result: Result
    categories: list[str]  # of its garments, in the job's order
    distance: float | None  # to the real photo


@dataclass(frozen=True)
class Failed:
    message: str
    about: str | None = None  # the argument to change
    outfit: int | None = None  # the one that failed; the job goes on with the others
    use: str | None = None  # a model to use instead


Event = Image.Image | Shared | Made | Failed  # a picture is a preview
Encodings = dict[str, tuple[tuple[Any, ...], Any]]  # the latest "person" and "prepared", each after its key


def work(model: TryOn, job: Job, latest: Encodings, which: Sequence[int]) -> Iterator[Event]:
    """For those of the job's outfits."""

    def remembered(slot: str, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if (found := latest.get(slot)) and found[0] == key:
            return found[1]
        del found  # else it would hold the old photos while the new are made
        latest.pop("prepared", None)  # first, since it holds the last person too
        latest[slot] = key, (made := make())
        return made

    try:
        person: Person = remembered("person", (job.person,), lambda: model.look(job.person))
    except TryOnError as error:
        yield Failed(str(error), error.about)
        return
    asked = job.sides[0].category, job.sides[0].prompt, job.sides[0].guidance, job.sides[0].length

    def dress(n: int) -> Iterator[Event]:
        prepare = partial(model.prepare, person, job.outfits[n], *asked)
        return _sides(model, job, n, remembered("prepared", (job.person, *job.outfits[n], asked), prepare))

    for event in each_alone(which, dress):
        yield Failed(event.message, event.about, event.item) if isinstance(event, Refused) else event


def _sides(model: TryOn, job: Job, outfit: int, prepared: Prepared) -> Iterator[Event]:
    every = 0 if job.inside else model.card.preview_seconds if job.previews else inf
    requests = sorted((*prepared.outfit, *prepared.later), key=lambda request: request.number)
    real, size = None, size_of(prepared.request.person.pixels)
    if job.real:
        real = Seen.of(fitted_to(read_pixels(job.real, "real"), size), model.perception)

    def scored(result: Result) -> Made:
        made = Seen.of(np.asarray(result.image), model.perception) if real else None
        distance = paired_distance(real, made, result.category) if real and made else None
        return Made(outfit, result, [request.category for request in requests], distance)

    if job.timed:
        model.warm_up(prepared)
        yield Shared(dict(prepared.timer.seconds))
    for n, side in enumerate(job.sides):
        side = replace(side, start=with_real(side.start, job.real))
        if job.inner:
            events = model.dress(prepared, side, every, job.inside, job.inner[n])
        else:
            events = model.stream(prepared, side.steps, side.oano, side.seed, every, job.inside, side.start)
        for event in events:
            yield scored(event) if isinstance(event, Result) else event
