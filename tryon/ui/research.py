"""The tabs for researchers: two settings side by side, and the noise itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
from PIL import Image

from tryon.io.sheets import markdown_table
from tryon.result import Result
from tryon.settings import MAX_STEPS, MIN_STEPS
from tryon.ui import pictures
from tryon.ui.controls import Controls, Values
from tryon.ui.inputs import LIGHT, ONE_AT_A_TIME, about_oano, steps_input, visit_of
from tryon.ui.worker import Made

PRESETS = {
    "OANO off and on at 6": (MIN_STEPS, False, MIN_STEPS, True),
    "6 with OANO against 30 without": (MIN_STEPS, True, MAX_STEPS, False),
}
SIDES = ("Left", "Right")
ABOUT_TIMES = "Both sides share the stages before the noise, so those count once; 0 means that earlier work was reused."
ABOUT_NOISE = (
    "The three channels that OANO changed most, as red, green and blue, each picture at its own scale. "
    "The strips show what the model takes the result to be after each step: OANO off above, on below."
)


class Research:
    def __init__(self, controls: Controls) -> None:
        self.controls, self.shelf, self.views = controls, controls.worker.shelf, gr.State({})
        self.models = controls.worker.models
        self.first = next((name for name, model in self.models.items() if model.oano), controls.worker.default)

    def add_comparison(self) -> None:
        self.model = self.controls.model_switch(self.first)
        with gr.Row():
            self.presets = [gr.Button(name, size="md") for name in PRESETS]
        self.sides: list[Any] = []
        with gr.Row():
            for name, oano in zip(SIDES, (False, True), strict=True):
                with gr.Column(min_width=150):
                    self.sides += [steps_input(MIN_STEPS, f"{name} steps"), gr.Checkbox(oano, label=f"{name} OANO")]
        self.about = gr.Markdown(f"OANO: {about_oano(self.models[self.first])}")
        with gr.Row():
            self.go = gr.Button("Compare", variant="primary", scale=3)
            self.stop = gr.Button("Stop", scale=1, min_width=80)
        self.raw = gr.Checkbox(False, label="Show the raw frames, before pasting back")
        with gr.Row():
            self.results = [_picture(name, ["download", "fullscreen"]) for name in SIDES]
        with gr.Row():
            self.slider = gr.ImageSlider(
                label="Left and right", interactive=False, max_height=400, buttons=["fullscreen"], min_width=260
            )
            self.difference = _picture(f"Difference: yellow is {pictures.FULL_SCALE} levels or more", min_width=260)
        self.times = gr.Markdown(elem_id="times")
        with gr.Row():
            self.records = [gr.JSON(label=f"{name} settings", min_width=260) for name in SIDES]

    def add_noise(self) -> None:
        self.noise_model = self.controls.model_switch(self.first)
        self.look = gr.Button("Show the noise", variant="primary")
        gr.Markdown(ABOUT_NOISE)
        with gr.Row():
            self.noises = [_picture(name, height=260, min_width=100) for name in ("Without OANO", "With OANO", "Added")]
        self.strips = _picture("Steps", height=None)
        self.spectrum = gr.LinePlot(
            x="Component", y="Singular value", color="Start", label="Singular values", height=360
        )
        self.noise_record = gr.JSON(label="Settings, with OANO")

    def wire(self) -> None:
        shown: dict[str, Any] = {"show_progress": "minimal", **ONE_AT_A_TIME}
        inputs = self.controls.inputs | {self.model, self.raw, *self.sides}
        compared: dict[str, Any] = {
            "fn": self._compare,
            "inputs": inputs,
            "outputs": self.outputs,
            "show_progress_on": self.results,
        }
        self.runs: list[Any] = [self.go.click(**compared, **shown)]
        for button, values in zip(self.presets, PRESETS.values(), strict=True):
            self.runs.append(
                button.click(lambda values=values: values, None, self.sides, **LIGHT).then(**compared, **shown)
            )
        self.stop.click(None, cancels=self.runs, api_visibility="private")
        self.raw.input(self._showing, [self.views, self.raw], self.outputs, **LIGHT)
        self.model.change(self._about, self.model, self.about, **LIGHT)
        inputs = self.controls.inputs | {self.noise_model}
        self.runs.append(self.look.click(self._inside, inputs, self.outputs, show_progress_on=self.strips, **shown))

    @property
    def outputs(self) -> list[Any]:
        compared = *self.results, self.slider, self.difference, self.times, *self.records, self.views
        return [*compared, *self.noises, self.strips, self.spectrum, self.noise_record]

    def cleared(self) -> Values:
        return dict.fromkeys(self.outputs) | {self.views: {}, self.times: ""}

    def _compare(self, values: Values, request: gr.Request) -> Iterator[Any]:
        chosen, results = [values[control] for control in self.sides], []
        for made in self.controls.run(values, request, values[self.model], [tuple(chosen[:2]), tuple(chosen[2:])]):
            if isinstance(made, Made):
                results.append(made.result)
            yield gr.skip()  # the queue can stop a run only here
        frames = {"pasted": [result.image for result in results], "raw": [result.raw for result in results]}
        views = {name: self._stored(pair, visit_of(request)) for name, pair in frames.items()}
        records = dict(zip(self.records, (result.settings for result in results), strict=True))
        yield self._showing(views, values[self.raw]) | records | {self.views: views, self.times: _times(results)}

    def _stored(self, pair: list[Image.Image], visit: str) -> list[str]:
        """Both PNGs, both again for the slider, and their difference."""
        small = [pictures.for_screen(picture) for picture in pair]
        views = [*pair, *small, pictures.difference(*map(np.asarray, small))]
        names = "left.png", "right.png", "left.jpg", "right.jpg", "difference.jpg"
        return [self.shelf.put(visit, picture, name, "research") for picture, name in zip(views, names, strict=True)]

    def _showing(self, views: dict[str, list[str]], raw: bool) -> Values:
        files: list[Any] = views.get("raw" if raw else "pasted", [])
        files = files if files and all(Path(file).exists() for file in files) else [None] * 5
        shown = dict(zip(self.results, files, strict=False))
        return shown | {self.slider: files[2:4] if files[2] else None, self.difference: files[4]}

    def _inside(self, values: Values, request: gr.Request) -> Iterator[Any]:
        rows: list[list[Image.Image]] = [[]]
        starts, sides = [], [(MIN_STEPS, False), (MIN_STEPS, True)]
        for made in self.controls.run(values, request, values[self.noise_model], sides, inside=True):
            if isinstance(made, Made):
                assert made.start is not None
                starts.append(made.start)
                rows[-1].append(pictures.for_screen(made.result.image))
                rows.append([])
                record = made.result.settings
            elif not isinstance(made, str):
                rows[-1].append(made)
            yield gr.skip()
        views = [*pictures.noises(*starts), pictures.strips(rows[:2])]
        files = [self.shelf.put(visit_of(request), picture, "noise.png", "research") for picture in views]
        spectrum = pictures.singular_values(dict(zip(("Without OANO", "With OANO"), starts, strict=True)))
        shown = dict(zip([*self.noises, self.strips], files, strict=True))
        yield shown | {self.spectrum: spectrum, self.noise_record: record}

    def _about(self, name: str) -> str:
        return f"OANO: {about_oano(self.models.get(name, self.models[self.first]))}"


def _picture(label: str, buttons: Any = None, height: int | None = 400, min_width: int = 160) -> gr.Image:
    return gr.Image(
        label=label, interactive=False, buttons=buttons or ["fullscreen"], height=height, min_width=min_width
    )


def _times(results: list[Result]) -> str:
    timings = [{"noise" if k == "oano" else k: t for k, t in r.timings.items() if k != "previews"} for r in results]
    rows = [[stage, *(f"{1000 * side.get(stage, 0):.0f}" for side in timings)] for stage in timings[0]]
    heads = [
        f"{name}: {r.steps} steps, OANO {'on' if r.oano else 'off'}" for name, r in zip(SIDES, results, strict=True)
    ]
    return f"{markdown_table(['Milliseconds', *heads], rows)}\n\n{ABOUT_TIMES}"
