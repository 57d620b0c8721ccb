"""The app's one function that needs the GPU. On ZeroGPU it runs in a forked process, so all that passes is pickled."""

import html
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import gradio as gr
import torch
from PIL import Image

from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.io.photos import checked, open_photo
from tryon.pipeline import Person, Prepared, TryOn
from tryon.result import Result
from tryon.settings import MAX_GARMENTS, Settings
from tryon.ui.main_thread import MainThread
from tryon.ui.pictures import for_screen
from tryon.ui.shelf import Shelf

# Estimated for half an RTX Pro 6000, from a step's 118 TFLOP.
SECONDS_TO_START, SECONDS_A_STEP = 10, 0.9
PREVIEW_SECONDS = {"lite": 0.3, "flux": 1.0}


@dataclass(frozen=True)
class Job:
    """Each garment is tried on with each of `sides`, which differ only in steps and OANO."""

    model: str
    person: str
    garments: list[str]
    sides: list[Settings]
    previews: bool = True
    before: bool = False  # also give a small copy of the person photo
    inside: bool = False  # also give the start, and a preview of every step


@dataclass(frozen=True)
class Made:
    result: Result
    before: Image.Image | None
    start: Array | None


class OutOfQuota(gr.Error):
    pass


Event = Image.Image | Made | str  # a preview, a result, or why one of several garments failed


class Worker:
    def __init__(
        self, models: list[TryOn], shelf: Shelf, main: MainThread, gpu: Callable[..., Any] | None = None
    ) -> None:
        """The first model is the default. ZeroGPU wants `gpu` used even when every model is on the CPU."""
        self.models, self.shelf = {model.backbone.name: model for model in models}, shelf
        self.default, self.main = models[0].backbone.name, main
        self.latest: dict[str, tuple[object, Any]] = {}  # so that another seed or garment encodes nothing twice
        shelf.after_deleting.append(self.latest.clear)

        def forked(job: Job) -> Iterator[Event]:
            yield from _work(self.models[job.model], job, {})

        def seconds(job: Job) -> int:
            steps = sum(side.steps or self.models[job.model].default_steps for side in job.sides)
            return round(SECONDS_TO_START + SECONDS_A_STEP * steps * len(job.garments))

        self.on_gpu = gpu(forked, duration=seconds) if gpu else None

    def run(self, job: Job, visit: str) -> Iterator[Event]:
        """Files are checked first, so that a bad request reserves no GPU time."""
        with plain_errors():
            if job.model not in self.models:
                raise TryOnError(f"The model must be {' or '.join(self.models)}, not {job.model!r}.")
            if not 0 < len(job.garments) <= MAX_GARMENTS:
                raise TryOnError(f"Add from 1 to {MAX_GARMENTS} garment photos, not {len(job.garments)}.")
            model = self.models[job.model]
            on_gpu = self.on_gpu if (job.model, model.device.type) != ("lite", "cpu") else None
            self._check(job.person, "person", visit, decode=bool(on_gpu))
            garments = []
            for garment in job.garments:
                try:
                    self._check(garment, "garment", visit, decode=bool(on_gpu))
                    garments.append(garment)
                except TryOnError as error:
                    if len(job.garments) == 1:
                        raise
                    yield str(error)
        job = replace(job, garments=garments)
        try:
            if garments:
                yield from on_gpu(job) if on_gpu else self.main.relay(_work(model, job, self.latest))
        except gr.Error as error:
            if "quota" not in error.title.lower():
                raise
            offer = "Your GPU quota has run out for now. The lite model needs none: choose it, and try again."
            raise OutOfQuota(offer, print_exception=False) from None

    def _check(self, photo: str | None, role: str, visit: str, decode: bool) -> None:
        if photo and not Path(photo).exists():
            raise TryOnError(f"The {role} photo has been deleted from the server: add it again.")
        self.shelf.hold(visit, photo)
        with checked(photo, role):
            pass
        if decode:
            open_photo(photo, role)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Gradio shows an error's message as HTML, and a message may quote a file name."""
    try:
        yield
    except TryOnError as error:
        raise gr.Error(html.escape(str(error), quote=False), print_exception=False) from None


def _work(model: TryOn, job: Job, latest: dict[str, tuple[object, Any]]) -> Iterator[Event]:
    def remembered(slot: str, key: object, make: Callable[[], Any]) -> Any:
        if (found := latest.get(slot)) and found[0] == key:
            return found[1]
        del found  # else it would hold the old photos while the new are made
        latest.pop("prepared", None)  # first, since it holds the last person too
        latest[slot] = key, (made := make())
        return made

    asked = job.sides[0].category, job.sides[0].prompt, job.sides[0].guidance
    every = 0 if job.inside else PREVIEW_SECONDS[job.model] if job.previews else inf
    with plain_errors():
        person: Person = remembered("person", (job.model, job.person), lambda: model.look(job.person))
        before = for_screen(person.pixels) if job.before else None
        for garment in job.garments:
            try:
                key = job.model, job.person, garment, asked
                prepared: Prepared = remembered("prepared", key, partial(model.prepare, person, garment, *asked))
                for side in job.sides:
                    for made in model.stream(prepared, side.steps, side.oano, side.seed, every):
                        if isinstance(made, Result):
                            yield Made(made, before, _start(model, prepared, made) if job.inside else None)
                        else:
                            yield made
            except TryOnError as error:
                if len(job.garments) == 1:
                    raise
                name = Path(garment).name
                yield str(error) if name in str(error) else f"{name}: {error}"


@torch.inference_mode()
def _start(model: TryOn, prepared: Prepared, result: Result) -> Array:
    return model.start(prepared, result.steps, result.oano, result.seed)[0][0].float().cpu().numpy()
