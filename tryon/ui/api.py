"""The endpoints for programs. Their controls are not on the page, so a default does not depend on what it shows."""

import html
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import gradio as gr
from gradio.data_classes import APIInfo, GradioRootModel, ImageData
from PIL import Image

from tryon.errors import TryOnError
from tryon.io.photos import checked, open_photo
from tryon.settings import CHOICES, MIN_STEPS, Settings, check_steps, listed, random_seed
from tryon.ui.api_files import ApiFiles
from tryon.ui.jobs import Event, Failed, Job, Made
from tryon.ui.tasks import MAX_WAITING
from tryon.ui.worker import Worker

Record = dict[str, object]
Upload = dict[str, Any] | None
ROLES = ("person", "garment")
FILE = {"_type": "gradio.FileData"}  # Gradio checks where a path leads only if it has this mark


class Garments(GradioRootModel):
    root: ImageData | list[ImageData]


class App(gr.Blocks):
    def get_api_info(self, all_endpoints: bool = False, page: str | None = None) -> APIInfo:
        """Defaults and examples come from the functions. Gradio's are False for None, 3 for a number, and a bus."""
        info = super().get_api_info(all_endpoints, page)
        for path, endpoint in info["named_endpoints"].items():
            signature = inspect.signature(getattr(Api, path.lstrip("/")))
            for parameter in endpoint["parameters"]:
                name = parameter["parameter_name"]
                if name in ROLES:
                    parameter["example_input"] = {"path": f"{name}.jpg", "url": f"{name}.jpg", "meta": FILE}
                else:
                    parameter["example_input"] = parameter["parameter_default"] = signature.parameters[name].default
        return info


class Api:
    def __init__(self, worker: Worker, files: ApiFiles) -> None:
        self.worker, self.files = worker, files

    def tryon(
        self,
        person: Upload,
        garment: Upload | list[Upload],
        category: str = "auto",
        prompt: str = "",
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        guidance: float | None = None,
        model: str | None = None,
        start: str | None = None,
        length: float = 1.0,
        request: gr.Request | None = None,
    ) -> Iterator[tuple[str, Record | None]]:
        """Dress the person in one garment or a list. Returns a PNG and its settings, after previews without any."""
        with _plain_errors():
            sides = [
                Settings(category, prompt or "", _steps(steps), oano, _whole(seed), guidance, start or None, length)
            ]
            for made in self._run(model, person, garment, None, sides, request, previews=True):
                if isinstance(made, Made):
                    yield self._stored(made, "try-on.png", request)
                elif isinstance(made, Image.Image):
                    yield self.files.put(_client(request), made, "preview.jpg", "preview"), None

    def compare(
        self,
        person: Upload,
        garment: Upload | list[Upload],
        category: str = "auto",
        prompt: str = "",
        left_steps: int = MIN_STEPS,
        left_oano: bool = False,
        right_steps: int = MIN_STEPS,
        right_oano: bool = True,
        seed: int | None = None,
        guidance: float | None = None,
        model: str | None = None,
        left_start: str | None = None,
        right_start: str | None = None,
        length: float = 1.0,
        real: Upload = None,
        request: gr.Request | None = None,
    ) -> tuple[str, Record, str, Record]:
        """Two try-ons from the same noise. Returns the left PNG, its settings, the right PNG and its settings."""
        seed = random_seed() if seed is None else _whole(seed)
        both = (left_steps, left_oano, left_start or None), (right_steps, right_oano, right_start or None)
        with _plain_errors():
            sides = [
                Settings(category, prompt or "", _steps(steps), None if start else oano, seed, guidance, start, length)
                for steps, oano, start in both
            ]
            events = self._run(model, person, garment, real, sides, request, previews=False)
            left, right = (made for made in events if isinstance(made, Made))
        return *self._stored(left, "left.png", request), *self._stored(right, "right.png", request)

    def add(self, app: App) -> None:
        """Values arrive unprocessed: Gradio's decoding drops transparency, and its checks do not name the cause."""

        def side(steps: int | None = None, oano: Any = None) -> list[Any]:
            return [gr.Number(steps, label="Steps", precision=0), gr.Checkbox(oano, label="OANO")]

        def result(side: str = "") -> list[Any]:
            """The command line tells outputs apart by their labels."""
            return [gr.Image(label=f"{side}result".capitalize()), gr.JSON(label=f"{side}settings".capitalize())]

        def claim(request: gr.Request, *values: Any) -> list[Any]:
            """A validator runs as the call joins the queue, so its photos are the client's however the call ends."""
            for upload in (each for value in values for each in listed(value)):
                if isinstance(upload, dict) and isinstance(upload.get("path"), str):
                    self.files.claim(_client(request), Path(upload["path"]))
            return [gr.validate(True, "") for _ in values]

        def leave(request: gr.Request) -> None:
            self.files.leave(_client(request))

        options: dict[str, Any] = {"concurrency_id": "api", "preprocess": False, "validator": claim}
        # With two models, a call waits in its own model's line, and not behind the other's calls.
        options["concurrency_limit"] = 1 if len(self.worker.models) == 1 else 2 * MAX_WAITING
        with gr.Column(visible=False):
            first: list[Any] = [gr.Image(label=role.title()) for role in ROLES]
            first[1].data_model = Garments
            first += [gr.Radio(list(CHOICES), value="auto", label="Category"), gr.Textbox("", label="Prompt")]
            last: list[Any] = [gr.Number(None, label="Seed", precision=0), gr.Number(None, label="Guidance")]
            last.append(gr.Radio(list(self.worker.models), label="Model"))
            starts: list[Any] = [
                gr.Textbox(None, label=f"{name}start".capitalize()) for name in ("", "left ", "right ")
            ]
            length, real = gr.Number(1.0, label="Length"), gr.Image(label="Real photo")
            gr.Button().click(self.tryon, [*first, *side(), *last, starts[0], length], result(), **options)
            controls = [*first, *side(MIN_STEPS, False), *side(MIN_STEPS, True), *last, *starts[1:], length, real]
            gr.Button().click(self.compare, controls, [*result("left "), *result("right ")], **options)
        app.unload(leave)

    def _run(
        self,
        model: str | None,
        person: Upload,
        garment: Upload | list[Upload],
        real: Upload,
        sides: list[Settings],
        request: gr.Request | None,
        previews: bool,
    ) -> Iterator[Event]:
        """Files are checked first, so that a bad request reserves no GPU time."""
        name = self.worker.model(model or self.worker.default).card.name
        photo = partial(self._photo, model=name, request=request)
        sides[0].wearings(len(outfit := listed(garment)))
        job = Job(name, photo(person, "person"), [[photo(each, "garment") for each in outfit]], sides, previews)
        events: SimpleQueue[Event | None] = SimpleQueue()
        job = replace(job, real=photo(real, "real")) if real else job
        task = self.worker.task(job, events.put, lambda: events.put(None))
        self.worker.tasks.add(task)
        try:
            while (event := events.get()) is not None:
                if isinstance(event, Failed):
                    raise TryOnError(event.message)
                yield event
        finally:
            self.worker.tasks.stop(task)

    def _photo(self, upload: Upload, role: str, model: str, request: gr.Request | None) -> Path:
        if not upload:
            raise TryOnError(f"The {role} photo is missing.")
        if not isinstance(upload, dict) or upload.get("meta") != FILE or not upload.get("path"):
            raise TryOnError(f"Send the {role} photo as a file, with handle_file, and not as text or a data URL.")
        if not (path := Path(upload["path"])).exists():
            raise TryOnError(f"The {role} photo has been deleted from the server: send it again.")
        self.files.claim(_client(request), path)
        with checked(path, role):
            pass
        if self.worker.uses_quota(model):
            open_photo(path, role)
        return path

    def _stored(self, made: Made, name: str, request: gr.Request | None) -> tuple[str, Record]:
        score = {} if made.distance is None else {"distance": made.distance}
        return self.files.put(_client(request), made.result.image, name, "result"), made.result.settings | score


def _client(request: gr.Request | None) -> str:
    return (request.session_hash if request else None) or ""


def _steps(number: Any) -> Any:
    check_steps(_whole(number), MIN_STEPS)
    return _whole(number)


def _whole(number: Any) -> Any:
    """JSON has one kind of number, so 6.0 is 6."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Gradio shows an error's message as HTML, and a message may quote a file name."""
    try:
        yield
    except TryOnError as error:
        raise gr.Error(html.escape(str(error), quote=False), print_exception=False) from None
