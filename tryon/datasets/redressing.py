"""Making a triplet set from catalogues: each person is dressed in another's garment, which gives the input."""

import json
import logging
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from tryon.compute import processes
from tryon.datasets import reuse
from tryon.datasets.catalogues import Outfit
from tryon.datasets.reuse import Stored
from tryon.datasets.triplets import PICTURES, SPLITS
from tryon.errors import TryOnError
from tryon.instruction import CATEGORIES
from tryon.io.fingerprints import differences, fingerprint
from tryon.io.photos import open_photo, save_png
from tryon.io.storage import check_own, delete, replacing, write_text
from tryon.pipeline import TryOn
from tryon.settings import MAX_SEED, Settings

VERSION = 1  # of the lines that it writes, which have no prompt
TRAIN_FRACTION = 0.7
TRIES = 3  # other garments, in case one of them is a bad file

log = logging.getLogger(__name__)


def build(
    model: TryOn, outfits: list[Outfit], folder: Path, settings: Settings, limit: int | None = None
) -> dict[str, int]:
    """Make the triplets that `folder` lacks, or has from photos that changed. Returns how many each split has."""
    stored = {old.name: old for split in SPLITS for old in _checked(folder / split)}
    outfits = reuse.under_known_names(outfits, stored)
    earlier = reuse.of_catalogues(outfits, stored)
    for old in earlier:
        _check_settings(old, model, settings)
    stale, outfits = reuse.stale(outfits, earlier), outfits[:limit]
    splits, racks = _splits(outfits, stored), defaultdict(list)
    for outfit in outfits:
        if outfit.name not in stored:
            reuse.check_room(folder / splits[outfit.who], outfit)
    processes.once(lambda: _discard(stale, folder))

    for outfit in sorted(outfits, key=lambda outfit: _hash(outfit.name)):
        racks[splits[outfit.who], outfit.category].append(outfit)
    places = {outfit: n for rack in racks.values() for n, outfit in enumerate(rack)}

    def make(outfit: Outfit) -> None:
        split = splits[outfit.who]
        paths = {role: reuse.picture_path(folder / split, outfit.name, role) for role in PICTURES}
        if not paths["person"].exists():
            rack, place = racks[split, outfit.category], places[outfit]
            others = [rack[(place + n) % len(rack)] for n in range(1, min(TRIES + 1, len(rack)))]
            pictures = {"target": open_photo(outfit.photo), "garment": open_photo(outfit.garment, "garment")}
            pictures["person"] = _redressed(model, outfit, pictures["target"], others, settings)
            sources = json.dumps({role: fingerprint(path) for role, path in outfit.sources.items()})
            record = {"triplet": pictures["person"].info["triplet"], "sources": sources}
            for role, picture in pictures.items():  # the person comes last, and so marks the triplet as whole
                picture.info.update(record.items())
                with replacing(paths[role]) as partial:
                    save_png(picture, partial)

    processes.each(outfits, make, "triplets", lambda outfit: outfit.photo)
    return {split: _write_metadata(folder / split) for split in SPLITS} if processes.is_main() else {}


def _redressed(model: TryOn, outfit: Outfit, photo: Image.Image, others: list[Outfit], chosen: Settings) -> Image.Image:
    seed = _seed(outfit.name, chosen)
    person, settings = model.look(photo), replace(chosen, category=outfit.category, seed=seed)
    refusal = TryOnError("Its split has no other garment of its category to dress it in.")
    for other in others:
        try:
            picture = model.run(person, other.garment, settings).image
        except TryOnError as error:
            refusal = error
        else:
            picture.info["triplet"] = json.dumps({"who": outfit.who, "category": outfit.category, "wears": other.name})
            return picture
    raise refusal


def _seed(name: str, chosen: Settings) -> int:
    return (_hash(name) + (chosen.seed or 0)) & MAX_SEED


def _check_settings(old: Stored, model: TryOn, chosen: Settings) -> None:
    """Other settings would replace every triplet, which may be days of work: that is not done unasked."""
    oano = bool(model.oano if chosen.oano is None else chosen.oano)
    now = {
        "model": model.card.name,
        "weights": model.backbone.weights,
        "perception_weights": model.perception.weights,
        "steps": chosen.steps or model.default_steps,
        "guidance": model.card.guidance if chosen.guidance is None else chosen.guidance,
        "oano": oano,
        "oano_weights": model.oano.fingerprint if oano and model.oano else None,
        "seed": chosen.seed or 0,
    }
    recorded = {"oano_weights": None} | json.loads(old.made_with)
    recorded["seed"] = (recorded["seed"] - _hash(old.name)) & MAX_SEED
    if changes := differences(recorded, now):
        raise TryOnError(
            f"{old.folder.parent} was made with other settings ({changes}): "
            "give the same ones to go on with it, or choose another output folder."
        )


def _discard(stale: list[Stored], folder: Path) -> None:
    """Lines of deleted triplets go too: one that is made again may wear another garment, and its line look edited."""
    for old in stale:
        log.warning("Removed the triplet %s: its photos have changed.", old.name)
        delete(map(old.path, PICTURES))
    for split in SPLITS:
        _write_metadata(folder / split)


def _splits(outfits: list[Outfit], stored: dict[str, Stored]) -> dict[str, str]:
    """By person, within each category. Whoever is in the set already stays on their side, whatever was added since."""
    splits = {old.about["who"]: old.folder.name for old in stored.values()}
    for category in CATEGORIES:
        people = sorted({outfit.who for outfit in outfits if outfit.category == category}, key=lambda w: (_hash(w), w))
        room = round(TRAIN_FRACTION * len(people)) - sum(splits.get(who) == "train" for who in people)
        splits |= {who: SPLITS[n >= room] for n, who in enumerate([who for who in people if who not in splits])}
    return splits


def _checked(folder: Path) -> list[Stored]:
    """The split's triplets, unless its metadata holds a line that could not be written again from them."""
    stored = reuse.stored_in(folder)
    rows = {old.name: _row(old) for old in stored}

    def is_own(path: Path) -> bool:
        try:
            lines = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
            return all(row == rows.get(row["name"]) or _was_deleted(row, folder) for row in lines)
        except (ValueError, KeyError, TypeError):
            return False

    check_own([folder / "metadata.jsonl"], is_own, reuse.COMMAND)
    return stored


def _was_deleted(row: dict[str, Any], folder: Path) -> bool:
    return "made_with" in row and not (folder / row["person_file_name"]).exists()


def _row(old: Stored) -> dict[str, Any]:
    files = {f"{role}_file_name": old.path(role).name for role in PICTURES}
    return files | {"name": old.name} | old.about | {"made_with": old.made_with, "version": VERSION}


def _write_metadata(folder: Path) -> int:
    if stored := _checked(folder):
        write_text(folder / "metadata.jsonl", "".join(json.dumps(_row(old)) + "\n" for old in stored))
    else:
        (folder / "metadata.jsonl").unlink(missing_ok=True)
    return len(stored)


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogateescape"))
