"""The tabs for researchers: two settings side by side, and the noise itself."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from tryon.settings import MAX_STEPS, MIN_STEPS
from tryon.settings import STARTS as BUILT_IN
from tryon.ui import pictures
from tryon.ui.comparisons import SIDES
from tryon.ui.controls import PHOTO_BOX, Controls, Updates, add_caption, add_mark, caption_of, drawn, notice
from tryon.ui.models import about_oano
from tryon.ui.recording import STARTS
from tryon.ui.records import COMPARE, MAX_SEEDS, MAX_SIDES, NOISE, Choices, Comparison, NoiseStudy
from tryon.ui.visits import Visit

SETTINGS = ("left_steps", "left_start", "right_steps", "right_start")
PRESETS: dict[str, Choices] = {
    "OANO off and on at 6": dict(zip(SETTINGS, (MIN_STEPS, "noise", MIN_STEPS, "oano"), strict=True)),
    "6 with OANO against 30 without": dict(zip(SETTINGS, (MIN_STEPS, "oano", MAX_STEPS, "noise"), strict=True)),
}
ABOUT_STARTS = (
    "`svd` is OANO without its residual, and `inversion` is found from a real photo, as an upper bound. "
    "`scaled:` and `low-pass:` take any number that you type."
)
REAL = PHOTO_BOX.format(role="real", label="Real photo", hint="This person really wearing it, in the same pose")
ZOOM = """<section class="zoom" hidden><h3>Where they differ most</h3><div></div>
<label>Zoom <input type="range" min="2" max="16" value="5"></label></section>"""
ABOUT_NOISE = (
    "The three channels that OANO changed most, as red, green and blue, all at one scale: mid-grey is zero. "
    "The strips show what the model takes the result to be after each step."
)


class Comparing:
    def __init__(self, controls: Controls) -> None:
        self.controls = controls

    def add(self) -> None:
        with gr.Row():
            self.presets = {gr.Button(name, size="md"): choices for name, choices in PRESETS.items()}
        worker = self.controls.worker
        starts: dict[str, Any] = {
            "choices": [*BUILT_IN, *worker.models[worker.default].starts],
            "allow_custom_value": True,
        }
        with gr.Row():
            for name, start in zip(SIDES, ("noise", "oano"), strict=True):
                with gr.Column(min_width=150):
                    self.controls.add_steps(f"{name.lower()}_steps", MIN_STEPS, f"{name} steps")
                    self.controls.add(
                        f"{name.lower()}_start", gr.Dropdown(value=start, label=f"{name} start", **starts)
                    )
        self.about = gr.Markdown()
        with gr.Accordion("More seeds and starts, and a real photo", open=False):
            self.controls.add("seeds", gr.Slider(1, MAX_SEEDS, 1, step=1, label="Seeds", buttons=[]))
            more: dict[str, Any] = {
                "multiselect": True,
                "max_choices": MAX_SIDES - 2,
                "info": "At the right side's steps.",
            }
            self.controls.add("more_starts", gr.Dropdown(value=[], label="More starts", **more, **starts))
            drawn(REAL, elem_id="real")
        notice("start", "real")
        self.go = gr.Button("Compare", variant="primary")
        notice(COMPARE)
        self.controls.add("raw", gr.Checkbox(False, label="Show the raw frames, before pasting back"))
        self.mark = add_mark()
        with gr.Row(elem_id="compared"):
            self.results = [_picture(name, ["download", "fullscreen"], min_width=130) for name in SIDES]
        drawn(ZOOM, elem_id="zoom", elem_classes="optional")
        self.scores = gr.Markdown(elem_id="scores")
        self.grid = _picture("Seeds by starts", height=None, visible=False, elem_id="grid", show_label=False)
        self.download = gr.DownloadButton("Download the figure, numbers and settings", size="md", interactive=False)
        with gr.Row():
            self.slider = gr.ImageSlider(
                label="Left and right", interactive=False, max_height=400, buttons=["fullscreen"], min_width=260
            )
            self.difference = _picture(f"Difference: yellow is {pictures.FULL_SCALE} levels or more", min_width=260)
        self.caption = add_caption()
        self.times = gr.Markdown(elem_id="times")
        with gr.Row():
            self.records = [gr.JSON(label=f"{name} settings", min_width=260) for name in SIDES]

    def view(self, visit: Visit) -> Updates:
        shown = visit.shown.get(COMPARE)
        updates = dict.fromkeys([*self.results, self.slider, self.difference, *self.records]) | {
            self.about: f"OANO: {about_oano(self.controls.worker.model(visit.choices['model']))} {ABOUT_STARTS}",
            self.mark: self.controls.mark(COMPARE, visit, shown),
            self.caption: caption_of(shown),
            self.times: "",
            self.scores: "",
            self.grid: gr.update(value=None, visible=False),
            self.download: gr.update(value=None, interactive=False),
        }
        if isinstance(shown, Comparison):
            pair = shown.raw if visit.choices["raw"] else shown.pasted
            updates |= _files([*self.results, self.difference], [*pair.pictures, pair.difference])
            updates |= dict(zip(self.records, shown.settings, strict=True))
            updates |= {self.slider: tuple(map(str, pair.views)), self.times: shown.times, self.scores: shown.scores}
            has_grid = shown.inputs.seeds * len(shown.inputs.sides) > len(SIDES)
            updates[self.grid] = gr.update(value=str(shown.figure) if has_grid else None, visible=has_grid)
            updates[self.download] = gr.update(value=str(shown.bundle), interactive=True)
        return updates


class Noise:
    def __init__(self, controls: Controls) -> None:
        self.controls = controls

    def add(self) -> None:
        self.go = gr.Button("Show the noise", variant="primary")
        notice(NOISE)
        gr.Markdown(ABOUT_NOISE)
        self.mark = add_mark()
        with gr.Row(elem_id="noises"):
            self.noises = [_picture(name, height=260, min_width=130) for name in (*STARTS, "Added")]
        self.strips = _picture("Steps", height=None, show_label=False)
        self.spectrum = gr.LinePlot(
            x="Component", y="Singular value", color="Start", label="Singular values", elem_id="spectrum"
        )
        self.caption = add_caption()
        self.record = gr.JSON(label="Settings, with OANO")

    def view(self, visit: Visit) -> Updates:
        shown = visit.shown.get(NOISE)
        updates = dict.fromkeys([*self.noises, self.strips, self.spectrum, self.record])
        updates |= {self.mark: self.controls.mark(NOISE, visit, shown), self.caption: caption_of(shown)}
        if isinstance(shown, NoiseStudy):
            updates |= _files([*self.noises, self.strips], [*shown.noises, shown.strips])
            updates |= {self.spectrum: shown.spectrum, self.record: shown.settings}
        return updates


def _picture(label: str, buttons: Any = None, height: int | None = 400, **options: Any) -> gr.Image:
    return gr.Image(label=label, interactive=False, buttons=buttons or ["fullscreen"], height=height, **options)


def _files(components: Sequence[Any], paths: Sequence[object]) -> Updates:
    return dict(zip(components, map(str, paths), strict=True))
