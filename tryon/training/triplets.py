"""Triplet sets, after the paper's MFVT: a generated photo of a person in something else, a garment, and the real photo.

A set is an image folder that `datasets` can load: train/ and test/, each with PNGs and a metadata.jsonl.
"""

import json
import zlib
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image

from tryon import processes
from tryon.errors import TryOnError
from tryon.instruction import CATEGORIES
from tryon.photos import open_photo, save_png
from tryon.pipeline import TryOn
from tryon.settings import MAX_SEED, Settings
from tryon.storage import replacing
from tryon.training.catalogues import Outfit

VERSION = 1
SPLITS = ("train", "test")
TRAIN_SHARE = 0.7
PICTURES = ("person", "garment", "target")
TRIES = 3  # other garments, in case one of them is a bad file


@dataclass(frozen=True)
class Triplet:
    name: str
    person: Path  # the input
    garment: Path
    target: Path
    category: str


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


def build(model: TryOn, outfits: list[Outfit], folder: Path, settings: Settings) -> dict[str, int]:
    """Make the triplets that `folder` lacks. Returns how many each split has."""
    splits, racks = _splits(outfits, folder), defaultdict(list)
    for outfit in sorted(outfits, key=lambda outfit: _hash(outfit.name)):
        racks[splits[outfit.who], outfit.category].append(outfit)
    places = {outfit: n for rack in racks.values() for n, outfit in enumerate(rack)}

    def make(outfit: Outfit) -> None:
        split = splits[outfit.who]
        paths = {role: folder / split / f"{outfit.name}-{role}.png" for role in PICTURES}
        if not paths["person"].exists():
            rack, place = racks[split, outfit.category], places[outfit]
            others = [rack[(place + n) % len(rack)] for n in range(1, min(TRIES + 1, len(rack)))]
            pictures = {"target": open_photo(outfit.photo), "garment": open_photo(outfit.garment, "garment")}
            pictures["person"] = _redressed(model, outfit, pictures["target"], others, settings)
            for role, picture in pictures.items():  # the person comes last, and so marks the triplet as whole
                with replacing(paths[role]) as partial:
                    save_png(picture, partial)

    processes.each(outfits, make, "triplets", lambda outfit: outfit.photo)
    return {split: _write_metadata(folder / split) for split in SPLITS} if processes.is_main() else {}


def _redressed(model: TryOn, outfit: Outfit, photo: Image.Image, others: list[Outfit], chosen: Settings) -> Image.Image:
    seed = (_hash(outfit.name) + (chosen.seed or 0)) & MAX_SEED
    person, settings = model.look(photo), asdict(replace(chosen, category=outfit.category, seed=seed))
    refusal = TryOnError("Its split has no other garment of its category to dress it in.")
    for other in others:
        try:
            picture = model(person, other.garment, **settings).image
        except TryOnError as error:
            refusal = error
        else:
            picture.info["triplet"] = json.dumps({"who": outfit.who, "category": outfit.category, "wears": other.name})
            return picture
    raise refusal


def _splits(outfits: list[Outfit], folder: Path) -> dict[str, str]:
    """By person, within each category. Whoever is in the set already stays on their side, whatever was added since."""
    splits = {row["who"]: split for split in SPLITS for row in _rows(folder / split)}
    for category in CATEGORIES:
        people = sorted({outfit.who for outfit in outfits if outfit.category == category}, key=lambda w: (_hash(w), w))
        room = round(TRAIN_SHARE * len(people)) - sum(splits.get(who) == "train" for who in people)
        splits |= {who: SPLITS[n >= room] for n, who in enumerate([who for who in people if who not in splits])}
    return splits


def _rows(folder: Path) -> list[dict[str, Any]]:
    rows = []
    for path in sorted(folder.glob("*-person.png")):
        name = path.name.removesuffix("-person.png")
        with Image.open(path) as picture:
            if "triplet" not in picture.info:
                raise TryOnError(f"{path} was not made by `tryon data triplets`: choose another output folder.")
            about = json.loads(picture.info["triplet"]) | {"made_with": picture.info["tryon"], "version": VERSION}
        rows.append({f"{role}_file_name": f"{name}-{role}.png" for role in PICTURES} | {"name": name} | about)
    return rows


def _write_metadata(folder: Path) -> int:
    if rows := _rows(folder):
        with replacing(folder / "metadata.jsonl") as partial:
            partial.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return len(rows)


def _triplet(line: bytes, folder: Path, where: str) -> Triplet:
    try:
        row = json.loads(line)
        if row.get("version", VERSION) > VERSION:
            raise TryOnError(f"{where} was written by a newer release: upgrade to open it.")
        if row["category"] not in CATEGORIES:
            raise TryOnError(f"{where} has the category {row['category']!r}: use {', '.join(CATEGORIES)}.")
        person, garment, target = (folder / row[f"{role}_file_name"] for role in PICTURES)
        return Triplet(str(row.get("name", person.stem)), person, garment, target, row["category"])
    except KeyError as error:
        raise TryOnError(f"{where} lacks {error}.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, AttributeError, TypeError):
        raise TryOnError(f"{where} is not a JSON object of a triplet's fields.") from None


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogateescape"))
