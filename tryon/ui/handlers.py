"""What the page's buttons and the API's endpoints do."""

from collections.abc import Iterator

from PIL import Image

from tryon.instruction import CATEGORIES, build_instruction
from tryon.photos import open_photo
from tryon.result import Result
from tryon.settings import MIN_STEPS, Settings, random_seed
from tryon.ui.worker import Job, Work, plain_errors

Record = dict[str, object]


class Handlers:
    def __init__(self, work: Work) -> None:
        self.work = work

    def tryon(
        self,
        person: str,
        garment: str,
        category: str = "auto",
        prompt: str = "",
        steps: int | None = None,
        oano: bool | None = None,
        seed: int | None = None,
        guidance: float | None = None,
    ) -> Iterator[tuple[Image.Image | None, Record | None]]:
        """Dress the person in the garment. Returns a PNG and its settings."""
        with plain_errors():
            job = _job(person, garment, [Settings(category, prompt or "", steps, oano, seed, guidance)])
        previewed = False
        try:
            for made in self.work(job):
                previewed = not isinstance(made, Result)
                yield (made.image, made.settings) if isinstance(made, Result) else (made, None)
        except Exception:
            if previewed:  # else the last preview would stay on the page, as if it were the result
                yield None, None
            raise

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
        guidance: float | None = None,
    ) -> tuple[Image.Image, Record, Image.Image, Record]:
        """Two try-ons from the same noise. Returns the left PNG, its settings, the right PNG and its settings."""
        seed, sides = random_seed() if seed is None else seed, ((left_steps, left_oano), (right_steps, right_oano))
        with plain_errors():
            job = _job(person, garment, [Settings(category, prompt or "", *side, seed, guidance) for side in sides])
        left, right = (made for made in self.work(job) if isinstance(made, Result))
        return left.image, left.settings, right.image, right.settings


def instruction_for(category: str, prompt: str, latest: Record | None = None) -> str:
    """The instruction that the controls build. For `auto`, it assumes the latest result's category, or a top."""
    if category not in CATEGORIES:
        category = str((latest or {}).get("category", "upper"))
    return build_instruction(category, prompt or "")


def _job(person: str, garment: str, sides: list[Settings]) -> Job:
    return Job(open_photo(person, "person"), open_photo(garment, "garment"), sides)
