"""The tab for shoppers: one result at a time, and the others of this visit."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from tryon.pipeline import TryOn
from tryon.settings import MAX_GARMENTS
from tryon.ui.controls import Controls, Values
from tryon.ui.inputs import LIGHT, ONE_AT_A_TIME, about_oano, steps_input, visit_of
from tryon.ui.pictures import for_screen
from tryon.ui.shelf import ROOM
from tryon.ui.worker import Made, OutOfQuota

HEIGHT = 520
Shown = dict[str, Any]  # a result's `png`, its `slider` pictures and its `caption`


class Shopping:
    def __init__(self, controls: Controls) -> None:
        self.controls, self.worker, self.shelf = controls, controls.worker, controls.worker.shelf
        self.history, self.chosen = gr.State([]), gr.State(None)

    def add_buttons(self) -> None:
        self.model = self.controls.model_switch(self.worker.default)
        with gr.Row():
            self.go = gr.Button("Try it on", variant="primary", scale=3, size="lg")
            self.stop = gr.Button("Stop", scale=1, min_width=80, size="lg", visible=False)

    def add_results(self) -> None:
        default = self.worker.models[self.worker.default]
        view: dict[str, Any] = {"show_label": False, "interactive": False, "buttons": ["fullscreen"]}
        with gr.Tabs(elem_id="views"):
            with gr.Tab("Result"):
                self.result = gr.Image(label="Result", height=HEIGHT, elem_id="result", **view)
            with gr.Tab("Before and after"):
                self.slider = gr.ImageSlider(label="Before and after", max_height=HEIGHT, elem_id="slider", **view)
        with gr.Row(visible=False) as self.actions:
            self.again = gr.Button("Another seed", size="md", min_width=120)
            self.keep = gr.Button("Keep this and add another", size="md", min_width=230)
            self.download = gr.DownloadButton("Download PNG", size="md", min_width=140)
        self.caption = gr.Textbox(label="How it was made", interactive=False, visible=False, max_lines=6)
        self.failures = gr.Textbox(label="Not made", interactive=False, visible=False, max_lines=MAX_GARMENTS * 2)
        self.gallery = gr.Gallery(
            label="This visit",
            columns=6,
            height="auto",
            object_fit="contain",
            allow_preview=False,
            visible=False,
            buttons=[],
            elem_id="visit",
        )
        with gr.Accordion("Several garments at once", open=False):
            self.garments = gr.File(
                label=f"Up to {MAX_GARMENTS} garment photos", file_count="multiple", elem_id="several"
            )
            self.go_all = gr.Button("Try them all on")
        with gr.Accordion("Steps and OANO", open=False):
            self.steps = steps_input(default.default_steps)
            self.oano = gr.Checkbox(default.oano is not None, label="OANO", info=about_oano(default))

    def wire(self) -> None:
        controls, inputs = self.controls, {self.model, self.steps, self.oano, self.history, self.garments}

        def one(values: Values, request: gr.Request) -> Iterator[Values]:
            yield from self._dress(values, request)

        def again(values: Values, request: gr.Request) -> Iterator[Values]:
            yield from self._dress(values | {controls.seed: ""}, request)

        def several(values: Values, request: gr.Request) -> Iterator[Values]:
            yield from self._dress(values, request, garments=[str(file) for file in values[self.garments] or []])

        def select(history: list[Shown], picked: gr.SelectData) -> Values:
            return self._showing(history[picked.index]) if picked.index < len(history) else gr.skip()

        def keep(chosen: Shown | None, request: gr.Request) -> tuple[str, None]:
            if not chosen or not Path(chosen["png"]).exists():
                raise gr.Error("That result has been deleted from the server: make it again.", print_exception=False)
            self.shelf.hold(visit_of(request), chosen["png"])
            return chosen["png"], None

        def settle(chosen: Shown | None) -> Values:
            """After a stop or an error, the last preview must not stay, as if it were a result."""
            return self._showing(chosen) | {self.stop: gr.Button(visible=False)}

        runs: list[Any] = []
        for button, dress in ((self.go, one), (self.again, again), (self.go_all, several)):
            started = button.click(lambda: gr.Button(visible=True), None, self.stop, **LIGHT)
            shown: dict[str, Any] = {"show_progress": "minimal", "show_progress_on": self.result, **ONE_AT_A_TIME}
            runs.append(started.then(dress, controls.inputs | inputs, [*self.outputs, self.model], **shown))
            for ended in (runs[-1].success, runs[-1].failure):
                ended(settle, self.chosen, self.outputs, **LIGHT)
        self.runs = runs
        self.stop.click(settle, self.chosen, self.outputs, cancels=runs, **LIGHT)
        self.gallery.select(select, self.history, self.outputs, **LIGHT)
        self.keep.click(keep, self.chosen, [controls.person, controls.garment], **LIGHT)
        self.model.change(self._defaults, self.model, [self.steps, self.oano], **LIGHT)
        self.garments.upload(self._hold, self.garments, **LIGHT)

    @property
    def outputs(self) -> list[Any]:
        shown = self.result, self.slider, self.actions, self.download, self.caption, self.chosen
        return [*shown, self.failures, self.gallery, self.history, self.stop]

    def cleared(self) -> Values:
        return (
            self._showing(None)
            | self._listing([])
            | {self.garments: None, self.failures: gr.Textbox("", visible=False)}
        )

    def _dress(self, values: Values, request: gr.Request, **job: Any) -> Iterator[Values]:
        visit, history, failures = visit_of(request), values[self.history], []
        sides, name = [(values[self.steps], values[self.oano])], values[self.model]
        try:
            for made in self.controls.run(values, request, name, sides, before=True, **job):
                if isinstance(made, Made):
                    history = [self._stored(made, visit), *history][: ROOM["result"]]
                    update = self._showing(history[0]) | self._listing(history)
                elif isinstance(made, str):
                    failures.append(made)
                    update = {}
                else:
                    update = {self.result: self.shelf.put(visit, made, "preview.jpg")}
                yield update | {self.failures: gr.Textbox("\n".join(failures), visible=bool(failures))}
        except OutOfQuota:
            yield {self.model: "lite"}
            raise

    def _stored(self, made: Made, visit: str) -> Shown:
        result, model = made.result, self.worker.models[made.result.model]
        assert made.before
        after = for_screen(result.image)
        start = result.start or ("on" if result.oano else "off")
        caption = (
            f"Instruction: {json.dumps(result.instruction, ensure_ascii=False)}\n"
            f"Seed {result.seed}, {result.steps} steps, OANO {start}. "
            f"{sum(result.timings.values()):.1f} s with {result.model} ({model.backbone.placement})."
        )
        return {
            "png": self.shelf.put(visit, result.image, f"try-on-{result.seed}.png", "result"),
            "slider": [self.shelf.put(visit, picture, "view.jpg", "slider") for picture in (made.before, after)],
            "caption": caption,
        }

    def _showing(self, shown: Shown | None) -> Values:
        shown = shown if shown and all(Path(file).exists() for file in (shown["png"], *shown["slider"])) else None
        png, slider, caption = (shown[name] if shown else None for name in ("png", "slider", "caption"))
        return {
            self.chosen: shown,
            self.result: png,
            self.download: png,
            self.slider: slider,
            self.caption: gr.Textbox(caption or "", visible=bool(shown)),
            self.actions: gr.Row(visible=bool(shown)),
        }

    def _listing(self, history: list[Shown]) -> Values:
        history = [shown for shown in history if Path(shown["slider"][1]).exists()]
        pictures = [shown["slider"][1] for shown in history]
        return {self.history: history, self.gallery: gr.Gallery(pictures, visible=len(history) > 1)}

    def _defaults(self, name: str) -> tuple[int, gr.Checkbox]:
        model: TryOn = self.worker.models.get(name, self.worker.models[self.worker.default])
        return model.default_steps, gr.Checkbox(model.oano is not None, info=about_oano(model))

    def _hold(self, files: list[str] | None, request: gr.Request) -> None:
        for file in (files or [])[:MAX_GARMENTS]:
            self.shelf.hold(visit_of(request), file)
