"""What the page's buttons and the API's endpoints do."""

import html
from collections.abc import Iterator
from contextlib import contextmanager

import gradio as gr
from PIL import Image

from tryon.errors import TryOnError
from tryon.instruction import CATEGORIES, build_instruction
from tryon.pipeline import TryOn
from tryon.settings import MIN_STEPS, Settings

Record = dict[str, object]


class Handlers:
    def __init__(self, model: TryOn) -> None:
        self.model = model

    def tryon(
        self,
        person: str,
        garment: str,
        category: str = "auto",
        prompt: str = "",
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
    ) -> tuple[Image.Image, Record]:
        """Dress the person in the garment. Returns a PNG and its settings."""
        with _plain_errors():
            result = self.model(person, garment, category, prompt or "", steps, oano, seed)
        return result.image, result.settings

    def compare(
        self,
        person: str,
        garment: str,
        category: str = "auto",
        prompt: str = "",
        left_steps: int = MIN_STEPS,
        left_oano: bool = False,
        right_steps: int = MIN_STEPS,
        right_oano: bool = True,
        seed: int | None = None,
    ) -> tuple[Image.Image, Record, Image.Image, Record]:
        """Two try-ons from the same noise. Returns the left PNG, its settings, the right PNG and its settings."""
        with _plain_errors():
            for steps, oano in ((left_steps, left_oano), (right_steps, right_oano)):
                Settings(steps=steps, oano=oano, seed=seed)
            prepared = self.model.prepare(person, garment, category, prompt or "")
            left = self.model.generate(prepared, left_steps, left_oano, seed)
            right = self.model.generate(prepared, right_steps, right_oano, left.seed)
        return left.image, left.settings, right.image, right.settings


def instruction_for(category: str, prompt: str, latest: Record | None = None) -> str:
    """The instruction that the controls build. For `auto`, it assumes the latest result's category, or a top."""
    if category not in CATEGORIES:
        category = str((latest or {}).get("category", "upper"))
    return build_instruction(category, prompt or "")


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Gradio shows an error's message as HTML, and a message may quote a file name."""
    try:
        yield
    except TryOnError as error:
        raise gr.Error(html.escape(str(error), quote=False), print_exception=False) from None
