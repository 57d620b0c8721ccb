"""The photos and settings that every tab uses."""

import json
from typing import Any

import gradio as gr

from tryon.backbones.card import Card
from tryon.instruction import PLACES, Wearing
from tryon.settings import MAX_LENGTH, MAX_PROMPT, MAX_STEPS, MIN_LENGTH, MIN_STEPS
from tryon.ui.models import default_choices
from tryon.ui.records import Choices, Inputs, Photo, Record
from tryon.ui.visits import Visit
from tryon.ui.worker import Worker

NAMES = {"auto": "Detect", "upper": "Top", "lower": "Bottom", "dress": "Dress", "outer": "Coat or jacket"}
HINTS = {"person": "Standing, facing the camera", "garment": "A top, a coat, trousers, shorts, a skirt or a dress"}
PHOTO_BOX = """<div class="photo-box" data-slot="{role}" role="group" aria-label="{label}">
<span class="photo-label">{label}</span>
<button class="photo-area" data-do="browse" aria-label="Choose the {role} photo">
<span class="hint">{hint}<br>Drop, paste or click</span></button>
<input type="file" hidden>
<div class="photo-tools">
<button data-do="camera">Camera</button><button data-do="paste">Paste</button>
<button data-do="enlarge" hidden>Enlarge</button><button data-do="remove" hidden>Remove</button>
</div></div>"""
EXAMPLES = '<div class="examples" data-role="{0}" data-slot="{0}" role="group" aria-label="Examples of a {0}"></div>'
WORN = '<section class="worn" hidden><h3>The outfit so far</h3><ul></ul></section>'
UNDETECTED = "replacing the [kind, once detected]"
OUT_OF_DATE = "Out of date: this was made with other photos or settings than those chosen now."
EARLIER = "This is an earlier result, not that of the last run."
Updates = dict[Any, Any]  # by component


class Controls:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.named: dict[str, Any] = {}  # every setting of every tab

    def add(self, name: str, control: Any) -> Any:
        self.named[name] = control
        return control

    def add_photos(self) -> None:
        notice("photos")
        with gr.Row(elem_id="photos"):
            for role, hint in HINTS.items():
                with gr.Column(min_width=0):
                    drawn(PHOTO_BOX.format(role=role, label=role.title(), hint=hint), elem_id=role)
                    notice(role)
                    drawn(EXAMPLES.format(role))
        drawn(WORN, elem_id="worn", elem_classes="optional")

    def add_model(self) -> None:
        models = self.worker.models
        about = " ".join(model.card.description for model in models.values())
        switch = gr.Radio(list(models), value=self.worker.default, label="Model", info=about, visible=len(models) > 1)
        self.add("model", switch)
        notice("model")

    def add_settings(self) -> None:
        cards = [model.card for model in self.worker.models.values()]
        kinds = dict.fromkeys(["auto", *(category for card in cards for category in card.categories)])
        self.add("category", gr.Radio([(name_of(name), name) for name in kinds], value="auto", label="Kind of garment"))
        notice("category")
        with gr.Accordion("How to wear it, and the seed", open=False):
            prompt = gr.Textbox("", label="Prompt", placeholder="tucked in", max_length=MAX_PROMPT, max_lines=1)
            self.add("prompt", prompt)
            for card in cards:
                if texts := list(dict.fromkeys(text for group in card.prompts.values() for text in group)):
                    samples, label = [[text] for text in texts], f"Prompts that {card.name} knows"
                    offered = gr.Dataset(components=[prompt], samples=samples, label=label)
                    offered.click(None, offered, prompt, js=f"index => {json.dumps(texts)}[index]")
            length: dict[str, Any] = {
                "step": 0.05,
                "label": "Longer or shorter",
                "info": "1 is the garment's own length.",
                "buttons": [],
            }
            self.add("length", gr.Slider(MIN_LENGTH, MAX_LENGTH, 1, **length))
            self.instruction = gr.Textbox(label="Instruction", interactive=False)
            with gr.Row():
                self.add("seed", gr.Textbox("", label="Seed", placeholder="random", max_lines=1))
                guidance = max(card.guidance or 0 for card in cards)
                self.add("guidance", gr.Number(guidance, label="Guidance", visible=False))
        notice("prompt", "length", "seed", "guidance")

    def add_steps(self, name: str, value: int, label: str) -> None:
        """With no reset button, which would know only the first model's default."""
        self.add(name, gr.Slider(MIN_STEPS, MAX_STEPS, value, step=1, label=label, buttons=[]))

    def wire(self) -> None:
        defaults = {name: default_choices(model) for name, model in self.worker.models.items()}
        chosen = f"name => ['steps', 'oano'].map(key => ({json.dumps(defaults)})[name][key])"
        self.named["model"].input(None, self.named["model"], [self.named["steps"], self.named["oano"]], js=chosen)

    def inputs(self, tab: str, visit: Visit, garment: Photo | None) -> Inputs:
        choices = visit.choices | ({} if self._is_guided(visit.choices) else {"guidance": None})
        return Inputs.of(tab, visit.photos, visit.worn, garment, choices)

    def mark(self, tab: str, visit: Visit, record: Record | None) -> dict[str, Any]:
        """Says so if the record does not answer what the page now asks."""
        garments = [visit.photos.get("garment"), *visit.several().values()]
        fits = record is None or any(record.inputs.equals(self.inputs(tab, visit, garment)) for garment in garments)
        text = OUT_OF_DATE if not fits else EARLIER if record and tab in visit.unfinished else ""
        return gr.update(value=text, visible=bool(text))

    def view(self, visit: Visit) -> Updates:
        return {
            self.instruction: _instruction(visit, self.worker.model(visit.choices["model"]).card),
            self.named["guidance"]: gr.update(visible=self._is_guided(visit.choices)),
        }

    def _is_guided(self, choices: Choices) -> bool:
        return self.worker.model(choices["model"]).card.guidance is not None


def name_of(category: str) -> str:
    return NAMES.get(category, category.title())


def drawn(markup: str, **options: Any) -> gr.HTML:
    """Fixed markup, which the page's script fills from the visit's state."""
    return gr.HTML(html_template=markup, js_on_load="tryon.draw()", apply_default_css=False, **options)


def notice(*places: str) -> None:
    drawn(f'<p class="notice" role="alert" data-notice="{" ".join(places)}" hidden></p>', elem_classes="optional")


def add_mark() -> gr.Markdown:
    return gr.Markdown(visible=False, elem_classes="mark")


def add_caption() -> gr.Textbox:
    return gr.Textbox(label="How it was made", interactive=False, visible=False, lines=3, max_lines=8)


def caption_of(record: Record | None) -> dict[str, Any]:
    return gr.update(value=record.caption if record else "", visible=record is not None)


def _instruction(visit: Visit, card: Card) -> str:
    """Under Detect, the kind is known only once this garment has been through a run."""
    category, prompt = str(visit.choices["category"]), " ".join(str(visit.choices["prompt"] or "")[:MAX_PROMPT].split())
    tried = [worn for record in [*visit.outfits, *visit.shown.values()] for worn in record.inputs.outfit]
    for worn in tried if category == "auto" else []:
        if (worn.photo, worn.category) == (visit.photos.get("garment"), "auto"):
            category = worn.kind
    length = visit.choices["length"] if isinstance(visit.choices["length"], int | float) else 1
    if category in PLACES:
        return card.instruct([Wearing(category, prompt, length)])[0]
    return ", ".join(filter(None, [UNDETECTED, prompt]))
