"""The page's layout and wiring."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr

from tryon.pipeline import TryOn
from tryon.settings import CHOICES, MAX_PROMPT, MIN_STEPS
from tryon.ui.handlers import Handlers, instruction_for
from tryon.ui.inputs import photo_input, steps_input, unchecked
from tryon.ui.worker import worker_for

EXAMPLES = Path(__file__).parents[2] / "examples"
SWEEP_SECONDS, KEEP_SECONDS = 300, 3600
MAX_UPLOAD = "50mb"
HEADING = """# Virtual try-on
Add a photo of a person and a photo of a top, trousers, a skirt or a dress. There is no mask to draw."""
FOOTER = """Results are AI-generated, and do not show size or fit.
Photos are deleted from the server after about an hour. Code: Apache-2.0. """
CREDITS = {
    "lite": "The model is `lite`, a small one after the FDM-MFVT method, with weights under CC BY-NC 4.0.",
    "flux": "The model is FLUX.1-Fill-dev, under the FLUX.1 [dev] Non-Commercial License, by default with OmniTry's "
    "LoRA (Apache-2.0).",
}
SUGGESTIONS = (
    "tucked in",
    "untucked",
    "cropped",
    "short sleeves",
    "sleeves rolled up",
    "mini length",
    "knee length",
    "midi length",
    "ankle length",
)
TRAINED = "Start from noise made for this outfit."
CLOSED_FORM = (
    "A closed-form start from lite's draft: untrained, and unmeasured on FLUX's real weights. "
    "The lite model has the trained OANO."
)


def build_app(model: TryOn, examples: Path = EXAMPLES, gpu: Callable[..., Any] | None = None) -> gr.Blocks:
    """`gpu` is `spaces.GPU`, on ZeroGPU."""
    handlers, has_oano = Handlers(worker_for(model, gpu)), model.oano is not None
    about_oano, default_guidance = CLOSED_FORM if model.drafter else TRAINED, model.backbone.default_guidance
    with gr.Blocks(title="Virtual try-on", analytics_enabled=False, delete_cache=(SWEEP_SECONDS, KEEP_SECONDS)) as app:
        gr.Markdown(HEADING)
        with gr.Row():
            with gr.Column():
                with gr.Row():
                    person = _photo_with_examples("Person", examples / "people")
                    garment = _photo_with_examples("Garment", examples / "garments")
                category = unchecked(gr.Radio(list(CHOICES), value="auto", label="Category"))
                with gr.Row():
                    prompt = gr.Textbox(
                        value="", label="Prompt (optional)", placeholder="tucked in", max_length=MAX_PROMPT, max_lines=1
                    )
                    seed = gr.Number(label="Seed", placeholder="random", value=None)
                    guidance = gr.Number(default_guidance, label="Guidance", visible=default_guidance is not None)
                gr.Examples(
                    [[text] for text in SUGGESTIONS],
                    prompt,
                    label="Prompts that lite knows",
                    api_visibility="private",
                    cache_examples=False,
                )
                instruction = gr.Textbox(
                    instruction_for("auto", ""), label="Instruction that the model reads", interactive=False
                )
            with gr.Column(), gr.Tabs():
                with gr.Tab("Result"):
                    go = gr.Button("Try it on", variant="primary")
                    result = _result("Result", height=560)
                    with gr.Row():
                        steps = steps_input(model.default_steps)
                        oano = gr.Checkbox(has_oano, label="OANO", info=about_oano)
                    record = _record()
                with gr.Tab("Side by side"):
                    both = gr.Button("Compare", variant="primary")
                    with gr.Row():
                        left_controls, left = _side("Left", False)
                        right_controls, right = _side("Right", bool(has_oano or model.drafter))
                    gr.Markdown(f"OANO: {about_oano}")
        gr.Markdown(FOOTER + CREDITS.get(model.backbone.name, ""))

        shared = [person, garment, category, prompt]
        one_at_a_time: dict[str, Any] = {"concurrency_id": "model", "concurrency_limit": 1}
        go.click(
            handlers.tryon,
            [*shared, steps, oano, seed, guidance],
            [result, record],
            api_name="tryon",
            show_progress_on=result,
            **one_at_a_time,
        )
        both.click(
            handlers.compare,
            [*shared, *left_controls, *right_controls, seed, guidance],
            [*left, *right],
            api_name="compare",
            **one_at_a_time,
        )
        app.load(None, outputs=seed, js="() => null")  # the page would otherwise show an empty number as 0
        gr.on(
            [category.change, prompt.change, record.change],
            instruction_for,
            [category, prompt, record],
            instruction,
            api_visibility="private",
            show_progress="hidden",
            trigger_mode="always_last",
        )
    return app.queue(max_size=32, api_open=False)


def launch(
    app: gr.Blocks, host: str | None = None, port: int | None = None, open_browser: bool = False, block: bool = True
) -> str:
    """Serve the app, and return its address. With no host it listens on localhost, or where a Space tells it to."""
    if block:  # stop on `kill` as on Ctrl-C, which deletes visitors' photos
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    return app.launch(
        server_name=host,
        server_port=port,
        inbrowser=open_browser,
        prevent_thread_lock=not block,
        theme=gr.themes.Default(primary_hue="indigo"),
        max_file_size=MAX_UPLOAD,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        footer_links=["api"],
    )[1]


def _photo_with_examples(label: str, folder: Path) -> gr.Image:
    with gr.Column(min_width=220):
        box = photo_input(label)
        if photos := sorted(folder.glob("*.jpg")):
            gr.Examples(
                [str(path) for path in photos],
                box,
                examples_per_page=12,
                cache_examples=False,
                api_visibility="private",
            )
    return box


def _result(label: str, height: int) -> gr.Image:
    return gr.Image(label=label, format="png", interactive=False, height=height, buttons=["download", "fullscreen"])


def _record() -> gr.JSON:
    return gr.JSON(label="Settings used")


def _side(name: str, oano: bool) -> tuple[list[Any], list[Any]]:
    """One side of the comparison: its controls and its outputs."""
    with gr.Column(min_width=160):
        picture = _result(name, height=440)
        controls = [steps_input(MIN_STEPS, f"{name} steps"), gr.Checkbox(oano, label=f"{name} OANO")]
        return controls, [picture, _record()]
