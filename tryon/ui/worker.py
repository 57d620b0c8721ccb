"""The app's one function that needs the GPU. On ZeroGPU it runs in a forked process, so all that passes is pickled."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from tryon.compute.timer import Timer
from tryon.errors import Refused, TryOnError, each_alone
from tryon.imaging import Array
from tryon.pipeline import Prepared, TryOn
from tryon.request import Person
from tryon.result import Result
from tryon.settings import Settings
from tryon.ui.main_thread import MainThread
from tryon.ui.models import needs_gpu
from tryon.ui.tasks import Task, Tasks

# Estimated for half an RTX Pro 6000, from a step's 118 TFLOP.
SECONDS_TO_START, SECONDS_A_STEP = 10, 0.9


@dataclass(frozen=True)
class Job:
    """Each garment is tried on with each of `sides`, which differ only in steps and OANO."""

    model: str
    person: Path
    garments: list[Path]
    sides: list[Settings]
    previews: bool = True
    timed: bool = False  # first do the work that the sides share, and give its times
    inside: bool = False  # also give the start, and an exact preview of every step


@dataclass(frozen=True)
class Shared:
    timings: dict[str, float]


@dataclass(frozen=True)
class Made:
    garment: int  # its place in the job
    result: Result
    start: Array | None


@dataclass(frozen=True)
class Failed:
    message: str
    about: str | None = None  # the argument to change
    garment: int | None = None  # the one that failed; the job goes on with the others
    use: str | None = None  # a model to use instead


Event = Image.Image | Shared | Made | Failed  # a picture is a preview
Encodings = dict[str, tuple[tuple[Any, ...], Any]]  # the latest "person" and "prepared", each after its key


class Worker:
    def __init__(self, models: list[TryOn], main: MainThread, gpu: Callable[..., Any] | None = None) -> None:
        """The first model is the default. ZeroGPU wants `gpu` used even when every model is on the CPU."""
        self.models = {model.card.name: model for model in models}
        self.default, self.main, self.tasks = models[0].card.name, main, Tasks()
        self.latest: Encodings = {}  # so that another seed or garment encodes nothing twice

        def forked(job: Job) -> Iterator[Event]:
            yield from _work(self.models[job.model], job, {})

        def seconds(job: Job) -> int:
            steps = sum(side.steps or self.models[job.model].default_steps for side in job.sides) + job.timed
            return round(SECONDS_TO_START + SECONDS_A_STEP * steps * len(job.garments))

        self.on_gpu = gpu(forked, duration=seconds) if gpu else None

    def model(self, name: object) -> TryOn:
        if not isinstance(name, str) or name not in self.models:
            raise TryOnError(f"The model must be {' or '.join(self.models)}, not {name!r}.", "model")
        return self.models[name]

    def uses_quota(self, name: str) -> bool:
        return self.on_gpu is not None and needs_gpu(self.model(name))

    def task(self, job: Job, receive: Callable[[Event], None], finish: Callable[[], None]) -> Task:
        """For `tasks.add`. `finish` follows the last event, or a stop, once the task has begun."""

        def work(task: Task) -> None:
            try:
                with closing(self._events(job)) as events:
                    while not task.stopped and (event := next(events, None)) is not None:
                        receive(event)
            except Exception:
                if not task.stopped:  # else its photos may have been deleted under it
                    receive(Failed("The server failed to make this picture: try again, or use other photos."))
                    raise
            finally:
                self.forget_deleted()
                finish()

        return Task(work)

    def forget_deleted(self) -> None:
        for slot, (key, _) in list(self.latest.items()):
            if not all(part.exists() for part in key if isinstance(part, Path)):
                self.latest.pop(slot, None)

    def _events(self, job: Job) -> Generator[Event, None, None]:
        try:
            if self.on_gpu and self.uses_quota(job.model):
                yield from self.on_gpu(job)
            else:
                yield from self.main.relay(_work(self.models[job.model], job, self.latest))
        except gr.Error as error:
            yield self._refusal(error)

    def _refusal(self, error: gr.Error) -> Failed:
        """ZeroGPU's messages are HTML."""
        if "quota" not in error.title.lower():
            return Failed(f"{error.title}: {re.sub('<[^>]*>', '', error.message).rstrip('. ')}. Try again.")
        free = next((name for name in self.models if not self.uses_quota(name)), None)
        offer = f"The {free} model needs none: try again with it." if free else "Try again later."
        return Failed(f"Your GPU quota has run out for now. {offer}", "model", use=free)


def _work(model: TryOn, job: Job, latest: Encodings) -> Iterator[Event]:
    def remembered(slot: str, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if (found := latest.get(slot)) and found[0] == key:
            return found[1]
        del found  # else it would hold the old photos while the new are made
        latest.pop("prepared", None)  # first, since it holds the last person too
        latest[slot] = key, (made := make())
        return made

    try:
        person: Person = remembered("person", (job.model, job.person), lambda: model.look(job.person))
    except TryOnError as error:
        yield Failed(str(error), error.about)
        return
    asked = job.sides[0].category, job.sides[0].prompt, job.sides[0].guidance

    def dress(n: int) -> Iterator[Event]:
        key, prepare = (job.model, job.person, job.garments[n], asked), partial(model.prepare, person, job.garments[n])
        return _sides(model, job, n, remembered("prepared", key, partial(prepare, *asked)))

    for event in each_alone(range(len(job.garments)), dress):
        yield Failed(event.message, event.about, event.item) if isinstance(event, Refused) else event


def _sides(model: TryOn, job: Job, garment: int, prepared: Prepared) -> Iterator[Event]:
    every = 0 if job.inside else model.card.preview_seconds if job.previews else inf
    if job.timed:
        model.warm_up(prepared)
        yield Shared(dict(prepared.timer.seconds))
    for side in job.sides:
        for made in model.stream(prepared, side.steps, side.oano, side.seed, every, job.inside):
            if isinstance(made, Result):
                yield Made(
                    garment, made, _start(model, prepared, replace(side, seed=made.seed)) if job.inside else None
                )
            else:
                yield made


def _start(model: TryOn, prepared: Prepared, settings: Settings) -> Array:
    return model.start(prepared, settings, Timer(model.device)).latents[0].float().cpu().numpy()
