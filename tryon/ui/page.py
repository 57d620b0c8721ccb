"""The page's layout."""

from typing import Any

import gradio as gr

from tryon.ui.api import add_api
from tryon.ui.controls import Controls, Values
from tryon.ui.inputs import LIGHT, visit_of
from tryon.ui.research import Research
from tryon.ui.shelf import GRACE, Shelf
from tryon.ui.shopping import Shopping
from tryon.ui.worker import Worker

QUEUE = 32
STYLE = """
.gradio-container { max-width: 1400px !important; margin: 0 auto }
#photos { flex-wrap: nowrap; gap: 10px }
#photos .gallery-item .gallery, #photos .gallery-item .container { width: 54px; height: 54px; min-width: 0 }
#photos .gallery-item img { width: 100%; height: 100%; object-fit: contain }
#photos .gallery { gap: 4px }
#photos .upload-container .wrap { font-size: var(--text-sm); padding: 0 6px; text-align: center }
#visit .grid-wrap { min-height: 0; overflow: auto; padding-top: 32px }
#visit .grid-container { grid-template-columns: repeat(auto-fill, 92px); grid-auto-rows: 92px }
#times :is(td, th) { word-break: normal; padding: 4px 8px }
#delete { max-width: 260px }
:focus-visible { outline: 2px solid var(--color-accent) !important; outline-offset: -2px }
@media (max-width: 640px) {
  .gradio-container .app { padding: 8px !important }
  #photos .image-container, #photos .block:has(.image-container) { height: 230px !important }
  #photos .gallery-item .gallery, #photos .gallery-item .container { width: 42px; height: 42px }
}
"""
HEADING = "# Virtual try-on\nAdd a photo of a person and a photo of a garment. There is no mask to draw."
FOOTER = """Results are AI-generated, and do not show size or fit. Photos and results are deleted from the server
{minutes:g} minutes after their last use, or soon after you close this page. The code is Apache-2.0. """
CREDITS = {
    "lite": "`lite` is a small model after the FDM-MFVT method, with weights under CC BY-NC 4.0.",
    "flux": "`flux` is FLUX.1-Fill-dev, under the FLUX.1 [dev] Non-Commercial License, by default with OmniTry's "
    "LoRA (Apache-2.0).",
}


def build_app(worker: Worker, shelf: Shelf, examples: dict[str, list[str]]) -> gr.Blocks:
    with gr.Blocks(title="Virtual try-on", analytics_enabled=False) as app:
        controls = Controls(worker)
        shopping, research = Shopping(controls), Research(controls)
        gr.Markdown(HEADING)
        with gr.Row():
            with gr.Column(scale=5, min_width=300):
                controls.add_photos(examples)
                shopping.add_buttons()
                controls.add_settings()
            with gr.Column(scale=6, min_width=300), gr.Tabs() as tabs:
                with gr.Tab("Try on", id="shopping"):
                    shopping.add_results()
                with gr.Tab("Compare"):
                    research.add_comparison()
                with gr.Tab("Noise"):
                    research.add_noise()
        gr.Markdown(FOOTER.format(minutes=shelf.keep / 60) + " ".join(CREDITS[name] for name in worker.models))
        delete = gr.Button("Delete my photos now", size="md", elem_id="delete")
        add_api(worker)

        def forget(request: gr.Request) -> Values:
            shelf.end(visit_of(request))
            return shopping.cleared() | research.cleared() | dict.fromkeys([controls.person, controls.garment])

        def leave(request: gr.Request) -> None:
            shelf.end(visit_of(request), min(GRACE, shelf.keep))

        shopping.wire()
        research.wire()
        everything: list[Any] = [
            *shopping.outputs,
            *research.outputs,
            shopping.garments,
            controls.person,
            controls.garment,
        ]
        delete.click(forget, None, everything, cancels=[*shopping.runs, *research.runs], **LIGHT)
        shopping.go.click(lambda: gr.Tabs(selected="shopping"), None, tabs, **LIGHT)
        shopping.go.click(None, js="() => document.getElementById('views').scrollIntoView({block: 'nearest'})")
        app.unload(leave)
    return app.queue(max_size=QUEUE, api_open=False)
