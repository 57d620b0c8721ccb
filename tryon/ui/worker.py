"""The app's one function that needs the GPU. On ZeroGPU it runs in a forked process, so all that passes is pickled."""

import html
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any

import gradio as gr
from PIL import Image

from tryon.errors import TryOnError
from tryon.pipeline import TryOn
from tryon.result import Result
from tryon.settings import Settings

# Estimated for half an RTX Pro 6000, from a step's 118 TFLOP.
SECONDS_TO_START, SECONDS_A_STEP = 10, 0.9
PREVIEW_SECONDS = 1.0


@dataclass(frozen=True)
class Job:
    """Checked input, so that a bad request reserves no GPU time. The sides differ only in steps and OANO."""

    person: Image.Image
    garment: Image.Image
    sides: list[Settings]


Work = Callable[[Job], Iterator[Image.Image | Result]]


def worker_for(model: TryOn, gpu: Callable[..., Any] | None = None) -> Work:
    """`gpu` is `spaces.GPU`. ZeroGPU wants it used even when the model is on the CPU, and has no need of it."""

    def work(job: Job) -> Iterator[Image.Image | Result]:
        first, every = job.sides[0], PREVIEW_SECONDS if len(job.sides) == 1 else inf
        with plain_errors():
            prepared = model.prepare(job.person, job.garment, first.category, first.prompt, first.guidance)
            for side in job.sides:
                yield from model.stream(prepared, side.steps, side.oano, side.seed, every)

    def seconds(job: Job) -> int:
        return round(SECONDS_TO_START + SECONDS_A_STEP * sum(side.steps or model.default_steps for side in job.sides))

    on_gpu = gpu(work, duration=seconds) if gpu else work
    return work if model.backbone.name == "lite" and model.device.type == "cpu" else on_gpu


@contextmanager
def plain_errors() -> Iterator[None]:
    """Gradio shows an error's message as HTML, and a message may quote a file name."""
    try:
        yield
    except TryOnError as error:
        raise gr.Error(html.escape(str(error), quote=False), print_exception=False) from None
