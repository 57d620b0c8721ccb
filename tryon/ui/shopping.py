"""The tab for shoppers: one result at a time, and the others of this visit."""

from typing import Any

import gradio as gr

from tryon.settings import MAX_GARMENTS
from tryon.ui.controls import Controls, Updates, add_caption, add_mark, caption_of, drawn, notice
from tryon.ui.models import about_oano
from tryon.ui.records import TRY_ON, Inputs, Outfit
from tryon.ui.visits import Visit

HEIGHT = 520
OUTFITS = '<section class="outfits" hidden><h3>This visit</h3><ul></ul></section>'
SIDE_BY_SIDE = '<section class="side-by-side" aria-label="Two results side by side" hidden></section>'
SEVERAL = f"""<div class="photo-box several" data-slot="several">
<button class="photo-area" data-do="browse">Up to {MAX_GARMENTS} garment photos<br>Drop, paste or click</button>
<input type="file" multiple hidden><ul></ul></div>"""


class Shopping:
    def __init__(self, controls: Controls) -> None:
        self.controls, self.worker = controls, controls.worker

    def add(self) -> None:
        default = self.worker.models[self.worker.default]
        view: dict[str, Any] = {"show_label": False, "interactive": False, "buttons": ["fullscreen"]}
        notice(TRY_ON)
        self.mark = add_mark()
        with gr.Row(elem_id="actions"):
            off: dict[str, Any] = {"size": "md", "interactive": False, "min_width": 80}
            self.again = gr.Button("Another seed", **off)
            self.keep = gr.Button("Keep this and add another", **off)
            self.download = gr.DownloadButton("Download PNG", **off)
        with gr.Tabs(elem_id="views"):
            with gr.Tab("Result"):
                self.result = gr.Image(label="Result", height=HEIGHT, elem_id="result", **view)
            with gr.Tab("Before and after"):
                self.slider = gr.ImageSlider(label="Before and after", max_height=HEIGHT, elem_id="slider", **view)
        self.caption = add_caption()
        drawn(OUTFITS, elem_id="visit", elem_classes="optional")
        drawn(SIDE_BY_SIDE, elem_classes="optional")
        with gr.Accordion("Several garments at once", open=False):
            drawn(SEVERAL, elem_id="several")
            notice("several")
            self.go_all = gr.Button("Try them all on")
        with gr.Accordion("Steps and OANO", open=False):
            self.controls.add_steps("steps", default.default_steps, "Steps")
            self.oano = self.controls.add("oano", gr.Checkbox(default.oano is not None, label="OANO"))
        notice("steps")
        self.keep.click(None, js="() => tryon.keep()")
        self.download.click(None, js="() => tryon.changed()")

    def all_garments(self, visit: Visit) -> dict[str, Inputs]:
        return {slot: self.controls.inputs(TRY_ON, visit, photo) for slot, photo in visit.several().items()}

    def shown_again(self, visit: Visit) -> dict[str, Inputs]:
        """The picture's own photos and settings, whatever the controls now say."""
        shown = visit.shown.get(TRY_ON)
        inputs = shown.inputs if shown else self.controls.inputs(TRY_ON, visit, visit.photos.get("garment"))
        visit.imposed["seed"] = ""
        return {"garment": inputs.with_random_seed()}

    def view(self, visit: Visit) -> Updates:
        """During a run there is only its preview, which cannot be kept or downloaded."""
        run, shown = visit.run if visit.run and visit.run.tab == TRY_ON else None, visit.shown.get(TRY_ON)
        outfit = shown if isinstance(shown, Outfit) and not run else None
        png = str(outfit.picture.path) if outfit else None
        before = outfit.inputs.person if outfit else None
        return {
            self.result: str(run.preview) if run and run.preview else png,
            self.slider: (str(before.view), str(outfit.picture.view)) if outfit and before else None,
            self.download: gr.update(value=png, interactive=bool(outfit)),
            self.again: gr.update(interactive=bool(outfit)),
            self.keep: gr.update(interactive=bool(outfit)),
            self.caption: caption_of(outfit),
            self.mark: self.controls.mark(TRY_ON, visit, outfit),
            self.oano: gr.update(info=about_oano(self.worker.model(visit.choices["model"]))),
        }
