"""A request's settings and their limits. Nothing heavy is imported, so a bad one is refused at once."""

import secrets
from dataclasses import dataclass
from numbers import Integral, Real

from tryon.errors import TryOnError
from tryon.instruction import CATEGORIES

CHOICES = ("auto", *CATEGORIES)
MIN_STEPS, MAX_STEPS = 6, 30
MAX_SEED = 2**32 - 1
MAX_PROMPT = 300
MAX_GUIDANCE = 100
OUTPUT_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
MAX_BYTES = 100 * 2**20  # of an upload
MAX_GARMENTS = 8  # in one request of the page
KEEP_MINUTES = 60  # for which the app keeps a photo


@dataclass(frozen=True)
class Settings:
    """None means the model's default, or for `seed` a random one."""

    category: str = "auto"
    prompt: str = ""
    steps: int | None = None
    oano: bool | None = None
    seed: int | None = None
    guidance: float | None = None

    def __post_init__(self) -> None:
        if self.category not in CHOICES:
            raise TryOnError(f"The category must be one of {', '.join(CHOICES)}, not {self.category!r}.", "category")
        if not isinstance(self.prompt, str) or len(self.prompt) > MAX_PROMPT:
            raise TryOnError(f"The prompt must be text of at most {MAX_PROMPT} characters.", "prompt")
        if self.oano not in (None, True, False):
            raise TryOnError(f"The oano setting must be true or false, not {self.oano!r}.", "oano")
        _check_whole("number of steps", "steps", self.steps, MIN_STEPS, MAX_STEPS)
        _check_whole("seed", "seed", self.seed, 0, MAX_SEED)
        if self.guidance is not None and not (isinstance(self.guidance, Real) and 0 <= self.guidance <= MAX_GUIDANCE):
            raise TryOnError(
                f"The guidance must be a number from 0 to {MAX_GUIDANCE}, not {self.guidance!r}.", "guidance"
            )


def random_seed() -> int:
    return secrets.randbelow(MAX_SEED + 1)


def _check_whole(name: str, about: str, value: object, low: int, high: int) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high
    ):
        raise TryOnError(f"The {name} must be a whole number from {low} to {high}, not {value!r}.", about)
