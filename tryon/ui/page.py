"""The page's layout, and its two calls to Gradio: start a run, and show the visit as it now is."""

import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from tryon.instruction import Wearing
from tryon.ui import runs
from tryon.ui.api import Api, App
from tryon.ui.controls import Controls, Updates, drawn, notice
from tryon.ui.records import COMPARE, NOISE, TRY_ON, Choices, Inputs
from tryon.ui.research import Comparing, Noise
from tryon.ui.shopping import Shopping
from tryon.ui.snippets import add_snippets
from tryon.ui.storage import GRACE
from tryon.ui.tasks import MAX_WAITING
from tryon.ui.visits import RUN, Visit, VisitEnded, Visits
from tryon.ui.worker import Worker

STATIC = Path(__file__).with_name("static")
SCRIPTS = ("visit.js", "photos.js", "catalogue.js", "outfits.js", "zoom.js", "drawing.js")
HEADING = "# Virtual try-on\nAdd a photo of a person and a photo of a garment. There is no mask to draw."
FOOTER = """Results are AI-generated, and do not show size or fit. Photos and results are deleted from the server
{minutes:g} minutes after you last use this page, or {grace:g} minutes after it closes or goes offline.
The code is Apache-2.0. """
STATUS = """<p class="notice" role="alert" data-notice="connection click" hidden></p>
<div class="status" hidden><span role="status"></span><button data-do="stop">Stop</button></div>"""
CONNECT = "tryon.connect({show: () => trigger('show'), fresh: () => trigger('fresh')})"
# Values reach the listeners as they are, so that every message about them is the page's own.
PRIVATE: dict[str, Any] = {"preprocess": False, "show_progress": "hidden", "api_visibility": "private"}
Ask = Callable[[Visit], dict[str, Inputs]]


def build_app(worker: Worker, visits: Visits, api: Api) -> gr.Blocks:
    with App(title="Virtual try-on", analytics_enabled=False) as app:
        page = Page(worker, visits)
        page.add()
        page.wire()
        api.add(app)
    return app.queue(max_size=MAX_WAITING, api_open=False)


def head() -> str:
    """The scripts share one scope. The style is here since Gradio rewrites the selectors of its own `css`."""
    style, *scripts = ((STATIC / name).read_text("utf-8") for name in ("page.css", *SCRIPTS))
    return f"<style>{style}</style><script>(() => {{{''.join(scripts)}}})()</script>"


class Page:
    def __init__(self, worker: Worker, visits: Visits) -> None:
        self.worker, self.visits, self.controls = worker, visits, Controls(worker)
        self.shopping, self.comparing, self.noise = (
            Shopping(self.controls),
            Comparing(self.controls),
            Noise(self.controls),
        )

    def add(self) -> None:
        gr.Markdown(HEADING)
        with gr.Row():
            with gr.Column(scale=5, min_width=280):
                self.controls.add_photos()
                self.controls.add_model()
                self.go = gr.Button("Try it on", variant="primary", size="lg", elem_id="go")
                self.controls.add_settings()
            with gr.Column(scale=6, min_width=280, elem_id="results"):
                self.status = gr.HTML(
                    html_template=STATUS, js_on_load=CONNECT, apply_default_css=False, elem_id="status"
                )
                with gr.Tabs() as self.tabs:
                    with gr.Tab("Try on", id=TRY_ON):
                        self.shopping.add()
                    with gr.Tab("Compare", id=COMPARE):
                        self.comparing.add()
                    with gr.Tab("Noise", id=NOISE):
                        self.noise.add()
        promise = FOOTER.format(minutes=self.visits.storage.keep / 60, grace=GRACE / 60)
        gr.Markdown(promise + " ".join(model.card.licence for model in self.worker.models.values()))
        drawn('<button class="delete" data-do="delete">Delete my photos now</button>')
        notice("delete")
        add_snippets()
        self.key = gr.Textbox(visible=False)  # the script fills it in for each call
        self.showing = gr.JSON(visible=False)  # a checksum of what each component holds

    def wire(self) -> None:
        named, shopping = self.controls.named, self.shopping
        self.controls.wire()
        tries = [self.go.click, named["prompt"].submit, named["seed"].submit]
        # In the browser and first, since to wait for the server could undo a later choice of tab.
        gr.on(tries, None, None, self.tabs, js=f"() => ({json.dumps(gr.update(selected=TRY_ON))})")
        self._starts(tries, TRY_ON)
        self._starts([shopping.again.click], TRY_ON, shopping.shown_again)
        self._starts([shopping.go_all.click], TRY_ON, shopping.all_garments)
        self._starts([self.comparing.go.click], COMPARE)
        for button, preset in self.comparing.presets.items():
            self._starts([button.click], COMPARE, preset=preset)
        self._starts([self.noise.go.click], NOISE)

        gr.on([control.change for control in named.values()], None, js="() => tryon.changed()")
        self.status.fresh(None, None, [named[name] for name in Wearing._fields], js="() => ['auto', '', 1]")
        blank = Visit(self.visits.folder, 0, self.worker.tasks)
        blank.choices = {name: control.value for name, control in named.items()}
        self.parts = list(self._view(blank))
        outputs = list(dict.fromkeys([*self.parts, *named.values(), self.tabs, self.showing]))
        inputs, js = [self.key, self.showing, *named.values()], "(_, ...values) => [tryon.stamp(), ...values]"
        shown = self.status.show(self._show, inputs, outputs, js=js, queue=False, trigger_mode="always_last", **PRIVATE)
        shown.success(None, self.showing, js="showing => tryon.shown(showing?.stamp)")

    def _starts(self, triggers: list[Any], tab: str, ask: Ask | None = None, preset: Choices | None = None) -> None:
        """The call only adds the run to the line. It is queued since only then does it carry a ZeroGPU token."""

        def start(click: str, *values: Any) -> None:
            key, number = click.split(":")
            with suppress(VisitEnded), (visit := self.visits.get(key)).changing():
                if not visit.is_latest(RUN, int(number)):
                    return
                visit.imposed |= preset or {}
                visit.adopt(self._choices(values, visit))
                asked = (
                    ask(visit) if ask else {"garment": self.controls.inputs(tab, visit, visit.photos.get("garment"))}
                )
                runs.start(self.worker, visit, tab, asked)

        js = f"async (_, ...values) => [await tryon.starting('{tab}'), ...values]"
        inputs = [self.key, *self.controls.named.values()]
        started = gr.on(triggers, start, inputs, js=js, trigger_mode="multiple", concurrency_id="start", **PRIVATE)
        started.success(None, js="() => tryon.started(true)")
        started.failure(None, js="() => tryon.started(false)")

    def _show(self, stamp: str, showing: dict[str, Any] | None, *values: Any) -> Updates:
        """`stamp` is the visit's key and the page's count of edits. Only what differs from `showing` is sent."""
        key, edits, *_ = stamp.split(":")
        try:
            visit = self.visits.get(key, use=not showing or showing["stamp"].split(":")[1] != edits)
            with visit.lock:
                if not showing:  # a page that was reloaded
                    visit.imposed = visit.choices | visit.imposed | ({"tab": visit.run.tab} if visit.run else {})
                visit.adopt(self._choices(values, visit))
                view, imposed, visit.imposed = self._view(visit), visit.imposed, {}
        except VisitEnded:
            return {self.showing: gr.skip()}
        sums = [zlib.crc32(repr(view[part]).encode()) for part in self.parts]
        before = showing["sums"] if showing else [None] * len(sums)
        updates = {part: view[part] for part, new, old in zip(self.parts, sums, before, strict=True) if new != old}
        if "tab" in imposed:
            updates[self.tabs] = gr.update(selected=imposed.pop("tab"))
        for name, value in imposed.items():
            updates[self.controls.named[name]] = updates.get(self.controls.named[name], gr.update()) | {"value": value}
        return updates | {self.showing: {"stamp": stamp, "sums": sums}}

    def _choices(self, values: tuple[Any, ...], visit: Visit) -> Choices:
        named = dict(zip(self.controls.named, values, strict=True))
        named = {name: visit.imposed.get(name, value) for name, value in named.items()}
        return named | ({} if named["model"] in self.worker.models else {"model": self.worker.default})

    def _view(self, visit: Visit) -> Updates:
        return (
            self.controls.view(visit) | self.shopping.view(visit) | self.comparing.view(visit) | self.noise.view(visit)
        )
