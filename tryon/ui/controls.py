"""The photos and settings that every tab uses."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from tryon.instruction import CATEGORIES, build_instruction
from tryon.io.photos import browsers_show, checked, open_photo
from tryon.settings import CHOICES, MAX_PROMPT, Settings, random_seed
from tryon.ui.inputs import LIGHT, photo_input, unchecked, visit_of
from tryon.ui.worker import Event, Job, Worker, plain_errors

NAMES = {"auto": "Detect", "upper": "Top", "lower": "Bottom", "dress": "Dress"}
SUGGESTIONS = (
    "tucked in|untucked|cropped|short sleeves|sleeves rolled up|mini length|knee length|midi length|ankle length"
)
MODELS = {
    "flux": "flux redraws the clothes photorealistically, and takes seconds on a GPU.",
    "lite": "lite lays the garment photo's own pixels on the person in about a second, and needs no GPU quota.",
}
Values = dict[Any, Any]  # Gradio's: each control's value


class Controls:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker

    def add_photos(self, examples: dict[str, list[str]]) -> None:
        with gr.Row(elem_id="photos"):
            self.person = self._photo("Person", "Standing, facing the camera", examples["person"])
            self.garment = self._photo("Garment", "A top, trousers, shorts, a skirt or a dress", examples["garment"])

    def add_settings(self) -> None:
        choices = [(NAMES[choice], choice) for choice in CHOICES]
        self.category = unchecked(gr.Radio(choices, value="auto", label="Kind of garment"))
        with gr.Accordion("How to wear it, and the seed", open=False):
            self.prompt = gr.Textbox("", label="Prompt", placeholder="tucked in", max_length=MAX_PROMPT, max_lines=1)
            suggestions = [[text] for text in SUGGESTIONS.split("|")]
            gr.Examples(suggestions, self.prompt, label="Prompts that lite knows", api_visibility="private")
            instruction = gr.Textbox(instruction_for("auto", ""), label="Instruction", interactive=False)
            with gr.Row():
                self.seed = gr.Textbox("", label="Seed", placeholder="random", max_lines=1)
                guided = [
                    m.backbone.default_guidance for m in self.worker.models.values() if m.backbone.default_guidance
                ]
                self.guidance = gr.Number(max(guided, default=0), label="Guidance, for flux", visible=bool(guided))
        changes = [self.category.change, self.prompt.change]
        gr.on(changes, instruction_for, [self.category, self.prompt], instruction, trigger_mode="always_last", **LIGHT)

    def model_switch(self, value: str) -> gr.Radio:
        names = list(self.worker.models)
        about = " ".join(MODELS[name] for name in names)
        return unchecked(gr.Radio(names, value=value, label="Model", info=about, visible=len(names) > 1))

    @property
    def inputs(self) -> set[Any]:
        return {self.person, self.garment, self.category, self.prompt, self.seed, self.guidance}

    def run(
        self, values: Values, request: gr.Request, model: str, sides: list[tuple[int, bool]], **job: Any
    ) -> Iterator[Event]:
        """Each of `sides` is steps and OANO. They share one seed."""
        text = (values[self.seed] or "").strip()
        seed: Any = random_seed() if not text else int(text) if text.isdecimal() and len(text) < 20 else text[:20]
        asked, guidance = (values[self.category], values[self.prompt] or ""), values[self.guidance]
        with plain_errors():
            settings = [Settings(*asked, *side, seed, None if model == "lite" else guidance) for side in sides]
        job = {"garments": [values[self.garment]]} | job
        return self.worker.run(Job(model, values[self.person], sides=settings, **job), visit_of(request))

    def _photo(self, label: str, hint: str, examples: list[str]) -> gr.Image:
        shelf, role = self.worker.shelf, label.lower()

        def received(photo: str | None, request: gr.Request) -> Any:
            """Name a bad file at once, and replace one that browsers cannot show."""
            shelf.hold(visit_of(request), photo)
            with plain_errors(), checked(photo, role) as picture:
                if browsers_show(picture):
                    return gr.skip()
            with plain_errors():
                return shelf.put(visit_of(request), open_photo(photo, role), f"{Path(photo or '').stem}.png", "upload")

        with gr.Column(min_width=140):
            box = photo_input(label, f"{hint}\nDrop, paste or click")
            if examples:
                gr.Examples(examples, box, examples_per_page=10, label="Examples", api_visibility="private")
        box.upload(received, box, box, api_visibility="private", show_progress="hidden", concurrency_id="uploads")
        return box


def instruction_for(category: str, prompt: str) -> str:
    """The instruction that the controls build. For `auto`, it assumes a top."""
    return build_instruction(category if category in CATEGORIES else "upper", (prompt or "")[:MAX_PROMPT])
