"""A request's settings and their limits. Nothing heavy is imported, so a bad one is refused at once."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from tryon.errors import TryOnError
from tryon.instruction import ACCESSORIES, CLOTHES, PLACES, Wearing

CHOICES = ("auto", *CLOTHES, *ACCESSORIES)
FEWEST_STEPS, MIN_STEPS, MAX_STEPS = 1, 6, 30  # the app offers them from MIN_STEPS, which is the paper's number
MIN_LENGTH, MAX_LENGTH = 0.7, 1.3
MAX_SEED = 2**32 - 1
MAX_PROMPT = 300
MAX_GUIDANCE = 100
OUTPUT_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
MAX_BYTES = 100 * 2**20  # of an upload
MAX_GARMENTS = 8  # in one request of the page
MAX_OUTFIT = len(set(PLACES.values()))
KEEP_MINUTES = 60  # for which the app keeps a photo

# The built-in starts. Two take a number, which may be any up to MOST.
STARTS = ("noise", "oano", "svd", "scaled:0.5", "low-pass:0.25", "closed-form", "inversion")
MOST = {"scaled": 2, "low-pass": 1}
ALIASES = {"halved": "scaled:0.5", "low-pass": "low-pass:0.25"}


@dataclass(frozen=True)
class Settings:
    """None means the model's default, or for `seed` a random one.

    For an outfit, `category`, `prompt` and `length` may each be a list, with a value for each garment.
    """

    category: str | Sequence[str] = "auto"
    prompt: str | Sequence[str] = ""
    steps: int | None = None
    oano: bool | None = None
    seed: int | None = None
    guidance: float | None = None
    start: Any = None  # a name, a tensor, a function or an Inversion
    length: float | Sequence[float] = 1.0

    def __post_init__(self) -> None:
        for category in listed(self.category):
            if not isinstance(category, str) or category not in CHOICES:
                raise TryOnError(f"The category must be one of {', '.join(CHOICES)}, not {category!r}.", "category")
        if not all(isinstance(prompt, str) and len(prompt) <= MAX_PROMPT for prompt in listed(self.prompt)):
            raise TryOnError(f"The prompt must be text of at most {MAX_PROMPT} characters.", "prompt")
        if self.oano not in (None, True, False):
            raise TryOnError(f"The oano setting must be true or false, not {self.oano!r}.", "oano")
        if self.start is not None and self.oano is not None:
            name = self.start if isinstance(self.start, str) else ""
            if (name == "oano") != self.oano and not name.startswith("closed-form"):
                raise TryOnError("The oano setting and the start disagree: give one of them, not both.", "start")
        check_steps(self.steps)
        check_whole("seed", "seed", self.seed, 0, MAX_SEED)
        if self.guidance is not None:
            _check_number("guidance", self.guidance, 0, MAX_GUIDANCE)
        for length in listed(self.length):
            _check_number("length", length, MIN_LENGTH, MAX_LENGTH)

    def wearings(self, count: int) -> list[Wearing]:
        """For each of so many garments."""
        if not 0 < count <= MAX_OUTFIT:
            raise TryOnError(f"An outfit has from 1 to {MAX_OUTFIT} garments, not {count}.", "garment")
        columns = {name: getattr(self, name) for name in Wearing._fields}
        for name, given in columns.items():
            if isinstance(given, list | tuple) and len(given) != count:
                raise TryOnError(f"Give one {name} for all garments, or one for each of the {count}.", name)
        rows = zip(*((listed(given) * count)[:count] for given in columns.values()), strict=True)
        return [Wearing(category, prompt, float(length)) for category, prompt, length in rows]


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def built_in_start(name: str) -> str | None:
    """Its usual name; None if no built-in start is meant."""
    kind, _, number = ALIASES.get(name, name).partition(":")
    if kind not in MOST:
        return name if name in STARTS else None
    if not re.fullmatch(r"\d{1,3}(\.\d{0,6})?|\.\d{1,6}", number, re.ASCII) or float(number) > MOST[kind]:
        raise TryOnError(f"The start {kind} takes a number from 0 to {MOST[kind]}, as in {kind}:0.5.", "start")
    return f"{kind}:{float(number):.6f}".rstrip("0").rstrip(".")


def random_seed() -> int:
    return secrets.randbelow(MAX_SEED + 1)


def check_steps(steps: object, fewest: int = FEWEST_STEPS) -> None:
    check_whole("number of steps", "steps", steps, fewest, MAX_STEPS)


def check_whole(name: str, about: str, value: object, low: int, high: int) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high
    ):
        raise TryOnError(f"The {name} must be a whole number from {low} to {high}, not {value!r}.", about)


def _check_number(name: str, value: object, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise TryOnError(f"The {name} must be a number from {low} to {high}, not {value!r}.", name)
