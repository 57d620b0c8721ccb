"""Input components that leave checking and decoding to the pipeline, whose messages name the cause."""

from typing import Any, TypeVar

import gradio as gr
from gradio.components import Component
from gradio.data_classes import ImageData

from tryon.pipeline import TryOn
from tryon.settings import MAX_STEPS, MIN_STEPS

Control = TypeVar("Control", bound=Component)
# A listener's options: for one that runs a model, and for one so quick that it need not wait behind those.
ONE_AT_A_TIME: dict[str, Any] = {"concurrency_id": "model", "concurrency_limit": 1, "api_visibility": "private"}
LIGHT: dict[str, Any] = {"queue": False, "show_progress": "hidden", "api_visibility": "private"}


def visit_of(request: gr.Request | None) -> str:
    return (request.session_hash if request else None) or ""


def about_oano(model: TryOn) -> str:
    if model.oano:
        return "Start from noise made for this outfit."
    if model.backbone.name == "lite":
        return "A closed-form start, which is untrained: no OANO is loaded for these weights."
    return (
        "A closed-form start from lite's draft: untrained, and unmeasured on FLUX's real weights. "
        "The lite model has the trained OANO."
    )


def photo_input(label: str, hint: str | None = None) -> gr.Image:
    """Passes on the uploaded file unopened: Gradio's decoding drops transparency and colour profiles."""

    def path_of(upload: ImageData | None) -> str | None:
        if upload and (upload.url or "").startswith("data:"):
            raise gr.Error(f"Send the {label.lower()} photo as a file, not as a data URL.", print_exception=False)
        return upload.path if upload else None

    box = gr.Image(
        label=label,
        type="filepath",
        image_mode=None,
        format="png",
        height=320,
        buttons=["fullscreen"],
        placeholder=hint,
        elem_id=hint and label.lower(),
        webcam_options=gr.WebcamOptions(mirror=False),
    )
    return _with_preprocess(box, path_of)


def steps_input(value: int, label: str = "Steps") -> gr.Slider:
    return unchecked(gr.Slider(MIN_STEPS, MAX_STEPS, value, step=1, label=label))


def unchecked(control: Control) -> Control:
    return _with_preprocess(control, lambda value: value)


def _with_preprocess(control: Control, preprocess: Any) -> Control:
    """Set on the instance, because Gradio writes a stub file beside the source of any subclass."""
    control.preprocess = preprocess  # type: ignore[method-assign]
    return control
