"""Triplet sets, after the paper's MFVT: a generated photo of a person in something else, a garment, and the real photo.

A set is an image folder that `datasets` can load: train/ and test/, each with PNGs and a metadata.jsonl.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.instruction import CATEGORIES
from tryon.io.photos import read_pixels
from tryon.pipeline import Prepared, TryOn
from tryon.settings import MAX_PROMPT

VERSION = 2  # which adds `prompt`
SPLITS = ("train", "test")
PICTURES = ("person", "garment", "target")


@dataclass(frozen=True)
class Triplet:
    name: str
    person: Path  # the input
    garment: Path
    target: Path
    category: str
    prompt: str = ""  # how the target wears the garment


def is_set(folder: Path) -> bool:
    return any((folder / split / "metadata.jsonl").is_file() for split in SPLITS)


def read(folder: Path, split: str) -> list[Triplet]:
    path = folder / split / "metadata.jsonl"
    if not path.is_file():
        raise TryOnError(f"{folder} has no {split}/metadata.jsonl: make a triplet set with `tryon data triplets`.")
    triplets = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        if line.strip():
            triplets.append(_triplet(line, path.parent, f"Line {number} of {path}"))
    return triplets


def opened(model: TryOn, triplet: Triplet) -> tuple[Prepared[Any], Array]:
    """The triplet's request, and its real photo."""
    real, person = read_pixels(triplet.target, "target"), model.look(triplet.person)
    if real.shape != person.pixels.shape:
        raise TryOnError("Its person and target photos differ in size.")
    return model.prepare(person, triplet.garment, triplet.category, triplet.prompt), real


def _triplet(line: bytes, folder: Path, where: str) -> Triplet:
    try:
        row = json.loads(line)
        if row.get("version", VERSION) > VERSION:
            raise TryOnError(f"{where} was written by a newer release: upgrade to open it.")
        if row["category"] not in CATEGORIES:
            raise TryOnError(f"{where} has the category {row['category']!r}: use {', '.join(CATEGORIES)}.")
        person, garment, target = (folder / row[f"{role}_file_name"] for role in PICTURES)
        prompt = "" if row.get("prompt") is None else row["prompt"]
        if not isinstance(prompt, str) or len(prompt) > MAX_PROMPT:
            raise TryOnError(f"{where} has a prompt that is not text of at most {MAX_PROMPT} characters.")
        return Triplet(str(row.get("name", person.stem)), person, garment, target, row["category"], prompt)
    except KeyError as error:
        raise TryOnError(f"{where} lacks {error}.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, AttributeError, TypeError):
        raise TryOnError(f"{where} is not a JSON object of a triplet's fields.") from None
