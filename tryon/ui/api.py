"""The endpoints for programs. Their controls are not on the page, so a default does not depend on what it shows."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from tryon.settings import CHOICES, MIN_STEPS, Settings, random_seed
from tryon.ui.inputs import ONE_AT_A_TIME, photo_input, unchecked, visit_of
from tryon.ui.worker import Job, Made, Worker, plain_errors

Record = dict[str, object]


def add_api(worker: Worker) -> None:
    shelf = worker.shelf

    def tryon(
        person: str,
        garment: str,
        category: str = "auto",
        prompt: str = "",
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        guidance: float | None = None,
        model: str | None = None,
        request: gr.Request | None = None,
    ) -> Iterator[tuple[str, Record | None]]:
        """Dress the person in the garment. Returns a PNG and its settings, after previews that have none."""
        with plain_errors():
            sides = [Settings(category, prompt or "", steps, oano, seed, guidance)]
        visit = visit_of(request)
        for made in worker.run(Job(model or worker.default, person, [garment], sides), visit):
            if isinstance(made, Made):
                yield shelf.put(visit, made.result.image, "try-on.png", "result"), made.result.settings
            elif not isinstance(made, str):
                yield shelf.put(visit, made, "preview.jpg"), None

    def compare(
        person: str,
        garment: str,
        category: str = "auto",
        prompt: str = "",
        left_steps: int = MIN_STEPS,
        left_oano: bool = False,
        right_steps: int = MIN_STEPS,
        right_oano: bool = True,
        seed: int | None = None,
        guidance: float | None = None,
        model: str | None = None,
        request: gr.Request | None = None,
    ) -> tuple[str, Record, str, Record]:
        """Two try-ons from the same noise. Returns the left PNG, its settings, the right PNG and its settings."""
        seed, both = random_seed() if seed is None else seed, ((left_steps, left_oano), (right_steps, right_oano))
        with plain_errors():
            sides = [Settings(category, prompt or "", *side, seed, guidance) for side in both]
        visit, job = visit_of(request), Job(model or worker.default, person, [garment], sides, previews=False)
        left, right = (made.result for made in worker.run(job, visit) if isinstance(made, Made))
        files = [
            shelf.put(visit, side.image, name, "result") for side, name in ((left, "left.png"), (right, "right.png"))
        ]
        return files[0], left.settings, files[1], right.settings

    def side(steps: int | None = None, oano: Any = None) -> list[Any]:
        return [
            unchecked(gr.Number(steps, label="Steps")),
            unchecked(gr.Radio([True, False], value=oano, label="OANO")),
        ]

    def result() -> list[Any]:
        return [gr.Image(label="Result"), gr.JSON(label="Settings")]

    public: dict[str, Any] = ONE_AT_A_TIME | {"api_visibility": "public"}
    with gr.Column(visible=False):
        first = [
            photo_input("Person"),
            photo_input("Garment"),
            unchecked(gr.Radio(list(CHOICES), value="auto", label="Category")),
        ]
        first.append(gr.Textbox("", label="Prompt"))
        last: list[Any] = [unchecked(gr.Number(None, label=label)) for label in ("Seed", "Guidance")]
        last.append(unchecked(gr.Radio(list(worker.models), label="Model")))
        gr.Button().click(tryon, [*first, *side(), *last], result(), **public)
        controls, outputs = [*first, *side(MIN_STEPS, False), *side(MIN_STEPS, True), *last], [*result(), *result()]
        gr.Button().click(compare, controls, outputs, **public)
