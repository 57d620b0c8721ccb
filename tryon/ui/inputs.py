"""Input components that leave checking and decoding to the pipeline, whose messages name the cause."""

from typing import Any, TypeVar

import gradio as gr
from gradio.components import Component
from gradio.data_classes import ImageData

from tryon.settings import MAX_STEPS, MIN_STEPS

Control = TypeVar("Control", bound=Component)


def photo_input(label: str) -> gr.Image:
    """Passes on the uploaded file unopened: Gradio's decoding drops transparency and colour profiles."""

    def path_of(upload: ImageData | None) -> str | None:
        if upload and (upload.url or "").startswith("data:"):
            raise gr.Error(f"Send the {label.lower()} photo as a file, not as a data URL.", print_exception=False)
        return upload.path if upload else None

    box = gr.Image(label=label, type="filepath", image_mode=None, format="png", height=340, buttons=["fullscreen"])
    return _with_preprocess(box, path_of)


def steps_input(value: int, label: str = "Steps") -> gr.Slider:
    return unchecked(gr.Slider(MIN_STEPS, MAX_STEPS, value, step=1, label=label))


def unchecked(control: Control) -> Control:
    return _with_preprocess(control, lambda value: value)


def _with_preprocess(control: Control, preprocess: Any) -> Control:
    """Set on the instance, because Gradio writes a stub file beside the source of any subclass."""
    control.preprocess = preprocess  # type: ignore[method-assign]
    return control
