"""What a run was asked, and what it made. All that the page shows of a run comes from its one record."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from tryon.result import Result
from tryon.settings import MIN_STEPS, Settings, random_seed

TRY_ON, COMPARE, NOISE = TABS = ("try-on", "compare", "noise")
Choices = dict[str, Any]  # each control's value, by its name


@dataclass(frozen=True)
class Photo:
    name: str  # as the visitor knows it
    path: Path
    view: Path  # upright, small and without metadata, in a format that browsers show


@dataclass(frozen=True)
class Inputs:
    """One garment on one person. A result fits the page for as long as the page's inputs equal its own."""

    person: Photo | None
    garment: Photo | None
    model: str
    category: str
    prompt: str
    seed: str  # as typed
    guidance: float | None
    sides: tuple[tuple[int, bool], ...]  # steps and OANO

    @classmethod
    def of(cls, tab: str, person: Photo | None, garment: Photo | None, choices: Choices) -> "Inputs":
        sides = {
            TRY_ON: ((choices["steps"], choices["oano"]),),
            COMPARE: tuple((choices[f"{side}_steps"], choices[f"{side}_oano"]) for side in ("left", "right")),
            NOISE: ((MIN_STEPS, False), (MIN_STEPS, True)),
        }
        prompt, seed = (str(choices[name] or "").strip() for name in ("prompt", "seed"))
        return cls(
            person, garment, choices["model"], choices["category"], prompt, seed, choices["guidance"], sides[tab]
        )

    def settings(self) -> list[Settings]:
        """The sides share one seed."""
        typed = self.seed[:20]
        seed: Any = random_seed() if not typed else int(typed) if typed.isdecimal() else typed
        return [Settings(self.category, self.prompt, *side, seed, self.guidance) for side in self.sides]

    def with_random_seed(self) -> "Inputs":
        return replace(self, seed="")


@dataclass(frozen=True)
class Record:
    inputs: Inputs
    folder: Path  # holds all its files, and names it
    category: str
    caption: str


@dataclass(frozen=True)
class Outfit(Record):
    picture: Photo


@dataclass(frozen=True)
class Pair:
    pictures: list[Path]
    views: list[Path]
    difference: Path


@dataclass(frozen=True)
class Comparison(Record):
    pasted: Pair
    raw: Pair
    times: str
    settings: list[dict[str, object]]


@dataclass(frozen=True)
class NoiseStudy(Record):
    noises: list[Path]
    strips: Path
    spectrum: pd.DataFrame
    settings: dict[str, object]


def caption(garment: str, results: list[Result], placement: str) -> str:
    """Of one result, or of several that differ only in steps and OANO."""
    first, seconds = results[0], sum(sum(result.timings.values()) for result in results)
    sides = [f"{r.steps} steps, OANO {r.start or ('on' if r.oano else 'off')}" for r in results]
    guidance = "" if first.guidance is None else f"guidance {first.guidance:g}, "
    return (
        f"Garment: {garment}\n"
        f"Instruction: {json.dumps(first.instruction, ensure_ascii=False)}\n"
        f"Seed {first.seed}, {guidance}{'; then '.join(sides)}. {seconds:.1f} s with {first.model} ({placement})."
        + "".join(f"\n{note}" for note in first.notes)
    )


def file_name(name: str) -> str:
    """A visitor's name for a file, as one that is short, stays in its folder and suits any system."""
    plain = re.sub(r"[^\w. ()-]", "_", name).encode()[-120:].decode(errors="ignore").strip(". ")
    return plain or "photo"
