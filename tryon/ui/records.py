"""What a run was asked, and what it made. All that the page shows of a run comes from its one record."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from tryon.errors import TryOnError
from tryon.instruction import Wearing
from tryon.result import Result
from tryon.settings import MAX_SEED, MIN_STEPS, Settings, check_steps, check_whole, listed, random_seed

TRY_ON, COMPARE, NOISE = TABS = ("try-on", "compare", "noise")
MAX_SEEDS, MAX_SIDES = 6, 6  # of a comparison
Choices = dict[str, Any]  # each control's value, by its name


@dataclass(frozen=True)
class Photo:
    name: str  # as the visitor knows it
    path: Path
    view: Path  # upright, small and without metadata, in a format that browsers show


@dataclass(frozen=True)
class Worn:
    """A garment of an outfit, with its own settings."""

    photo: Photo
    category: str
    prompt: str
    length: float
    kind: str = field(default="", compare=False)  # its category, once a run has found it

    @property
    def id(self) -> str:
        return f"{zlib.crc32(str(self.photo.view).encode()):08x}"


@dataclass(frozen=True)
class Inputs:
    """One outfit on one person. A result fits the page for as long as the page's inputs equal its own."""

    person: Photo | None
    outfit: tuple[Worn, ...]
    model: str
    seed: str  # as typed
    guidance: float | None
    sides: tuple[tuple[int, str], ...]  # steps and start
    seeds: int = 1
    real: Photo | None = None

    @classmethod
    def of(
        cls, tab: str, photos: Mapping[str, Photo], kept: Sequence[Worn], garment: Photo | None, choices: Choices
    ) -> "Inputs":
        """The `garment` is added to those that were `kept`."""
        compared = [(choices[f"{side}_steps"], choices[f"{side}_start"]) for side in ("left", "right")]
        compared += [(choices["right_steps"], start) for start in listed(choices["more_starts"] or [])]
        sides = {
            TRY_ON: [(choices["steps"], "oano" if choices["oano"] else "noise")],
            COMPARE: [(steps, str(start or "").strip()) for steps, start in compared],
            NOISE: [(MIN_STEPS, "noise"), (MIN_STEPS, "oano")],
        }
        prompt, seed = (str(choices[name] or "").strip() for name in ("prompt", "seed"))
        outfit = *kept, *([Worn(garment, choices["category"], prompt, choices["length"])] if garment else [])
        inputs = cls(photos.get("person"), outfit, choices["model"], seed, choices["guidance"], tuple(sides[tab]))
        return replace(inputs, seeds=choices["seeds"], real=photos.get("real")) if tab == COMPARE else inputs

    @property
    def name(self) -> str:
        return " + ".join(worn.photo.name for worn in self.outfit)

    @property
    def photos(self) -> list[Photo]:
        return [photo for photo in (self.person, self.real, *(worn.photo for worn in self.outfit)) if photo]

    def equals(self, other: "Inputs") -> bool:
        """Whatever the order of their garments."""
        same = len(self.outfit) == len(other.outfit) and all(worn in other.outfit for worn in self.outfit)
        return same and replace(self, outfit=other.outfit) == other

    def settings(self) -> list[Settings]:
        """Every side with the first seed, and then with each next one."""
        typed = self.seed[:20]
        first: Any = random_seed() if not typed else int(typed) if typed.isdecimal() else typed
        check_whole("seed", "seed", first, 0, MAX_SEED)
        check_whole("number of seeds", COMPARE, self.seeds or 0, 1, MAX_SEEDS)
        if len(self.sides) > MAX_SIDES:
            raise TryOnError(f"At most {MAX_SIDES} starts can be compared at once: remove one.", COMPARE)
        for steps, _ in self.sides:
            check_steps(steps, MIN_STEPS)
        how: dict[str, Any] = {name: tuple(getattr(worn, name) for worn in self.outfit) for name in Wearing._fields}
        return [
            Settings(steps=steps, seed=(first + n) & MAX_SEED, guidance=self.guidance, start=start, **how)
            for n in range(self.seeds)
            for steps, start in self.sides
        ]

    def with_kinds(self, kinds: Sequence[str]) -> "Inputs":
        return replace(self, outfit=tuple(replace(worn, kind=k) for worn, k in zip(self.outfit, kinds, strict=True)))

    def with_random_seed(self) -> "Inputs":
        return replace(self, seed="")


@dataclass(frozen=True)
class Record:
    inputs: Inputs
    folder: Path  # holds all its files, and names it
    caption: str


@dataclass(frozen=True)
class Outfit(Record):
    picture: Photo


@dataclass(frozen=True)
class Pair:
    pictures: list[Path]
    views: list[Path]
    difference: Path
    focus: tuple[float, float]  # where they differ most, as shares of the width and the height


@dataclass(frozen=True)
class Comparison(Record):
    pasted: Pair
    raw: Pair
    times: str
    settings: list[dict[str, object]]
    scores: str
    figure: Path
    bundle: Path


@dataclass(frozen=True)
class NoiseStudy(Record):
    noises: list[Path]
    strips: Path
    spectrum: pd.DataFrame
    settings: dict[str, object]


def caption(garment: str, results: list[Result], placement: str) -> str:
    """Of one result, or of several that differ only in steps and start."""
    first, seconds = results[0], sum(sum(result.timings.values()) for result in results)
    sides = [f"{r.steps} steps, {r.start_in_words}" for r in results]
    guidance = "" if first.guidance is None else f"guidance {first.guidance:g}, "
    lengths = ", ".join(f"{length:g}" for length in listed(first.length))
    length = f"length {lengths}, " if set(listed(first.length)) != {1} else ""
    return (
        f"Garment: {garment}\n"
        f"Instruction: {json.dumps(first.instruction, ensure_ascii=False)}\n"
        f"Seed {first.seed}, {guidance}{length}{'; then '.join(sides)}. "
        f"{seconds:.1f} s with {first.model} ({placement})." + "".join(f"\n{note}" for note in first.notes)
    )


def file_name(name: str) -> str:
    """A visitor's name for a file, as one that is short, stays in its folder and suits any system."""
    plain = re.sub(r"[^\w. ()-]", "_", name).encode()[-120:].decode(errors="ignore").strip(". ")
    return plain or "photo"
