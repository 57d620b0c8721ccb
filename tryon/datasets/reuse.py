"""What a rerun of `tryon data triplets` may keep of the set that is already in its folder."""

import json
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tryon.datasets.catalogues import Outfit
from tryon.errors import TryOnError
from tryon.io.fingerprints import fingerprint
from tryon.io.metadata import UNREADABLE
from tryon.io.photos import read_pixels
from tryon.io.storage import check_own

COMMAND = "data triplets"
SAMPLED = 9  # photos, of which most must be the same for two catalogues to count as one


@dataclass(frozen=True)
class Stored:
    """A whole triplet in the folder. Its person picture holds the record."""

    name: str
    folder: Path  # its split's
    about: dict[str, Any]  # who, category and wears
    made_with: str  # the try-on's settings, as JSON
    sources: dict[str, str]  # by role, the fingerprint of the catalogue's file. Release 0.3 recorded none

    @property
    def catalogue(self) -> str:
        """A name is CATALOGUE-WHO, with _NUMBER where a person has several photos."""
        ending = f"-{self.about['who']}"
        return (self.name if self.name.endswith(ending) else self.name.rsplit("_", 1)[0]).removesuffix(ending)

    def path(self, role: str) -> Path:
        return picture_path(self.folder, self.name, role)

    def shows(self, role: str, source: Path) -> bool:
        """Whether its target or its garment is still this photo."""
        if self.path(role).is_file() and self.sources.get(role) == fingerprint(source):
            return True
        return _same_pixels(self.path(role), source)


def picture_path(folder: Path, name: str, role: str) -> Path:
    return folder / f"{name}-{role}.png"


def stored_in(folder: Path) -> list[Stored]:
    paths = sorted(folder.glob("*-person.png"))
    check_own(paths, _is_marked, COMMAND)
    found = {path.name.removesuffix("-person.png"): _text_of(path) for path in paths}
    return [
        Stored(name, folder, json.loads(text["triplet"]), text["tryon"], json.loads(text.get("sources", "{}")))
        for name, text in found.items()
        if text
    ]


def check_room(folder: Path, outfit: Outfit) -> None:
    """A kill leaves a target or a garment with no person. Any other picture under their names is someone else's."""
    for role, source in outfit.sources.items():
        path = picture_path(folder, outfit.name, role)
        if path.exists() and not _same_pixels(path, source):
            check_own([path], _is_marked, COMMAND)


def under_known_names(outfits: list[Outfit], stored: dict[str, Stored]) -> list[Outfit]:
    """A catalogue that was moved or renamed is known by its photos, and keeps the name that it has in the set."""
    names = {outfit.catalogue: outfit.catalogue for outfit in outfits}
    for catalogue in list(names):
        own = [outfit for outfit in outfits if outfit.catalogue == catalogue]
        if not any(outfit.name in stored for outfit in own):
            others = sorted({old.catalogue for old in stored.values()} - set(names.values()))
            names[catalogue] = next((other for other in others if _is_named(own, other, stored)), catalogue)
    return [replace(outfit, catalogue=names[outfit.catalogue]) for outfit in outfits]


def of_catalogues(outfits: list[Outfit], stored: dict[str, Stored]) -> list[Stored]:
    """Those that were made from these outfits' catalogues. The set may hold others too."""
    names, catalogues = {outfit.name for outfit in outfits}, {outfit.catalogue for outfit in outfits}
    found = [old for old in stored.values() if old.catalogue in catalogues]
    for catalogue in sorted(catalogues):
        own = [old for old in found if old.catalogue == catalogue]
        if 2 * sum(old.name in names for old in own) < len(own):  # it may be another catalogue of the same name
            raise TryOnError(
                f"{own[0].folder.parent} has {len(own)} triplets from a catalogue named {catalogue}, and most of their "
                "photos are not in this one: rename this one's folder, or choose another output folder."
            )
    return found


def stale(outfits: list[Outfit], stored: list[Stored]) -> list[Stored]:
    """Those whose photo or garment is changed or gone. Whoever wears such a garment comes first."""
    now = {outfit.name: outfit for outfit in outfits}

    def changed(old: Stored, role: str) -> bool:
        return old.name not in now or not old.shows(role, now[old.name].sources[role])

    garments = {old.name: old for old in stored if changed(old, "garment")}
    others = [old for old in stored if old.name not in garments]
    return [old for old in others if old.about["wears"] in garments or changed(old, "target")] + [*garments.values()]


def _is_named(outfits: list[Outfit], catalogue: str, stored: dict[str, Stored]) -> bool:
    renamed = (replace(outfit, catalogue=catalogue) for outfit in outfits)
    both = islice((outfit for outfit in renamed if outfit.name in stored), SAMPLED)
    same = [all(stored[o.name].shows(role, source) for role, source in o.sources.items()) for o in both]
    return 2 * sum(same) > len(same)


def _same_pixels(one: Path, other: Path) -> bool:
    try:
        return np.array_equal(read_pixels(one), read_pixels(other))
    except TryOnError:
        return False


def _is_marked(path: Path) -> bool:
    return "triplet" in _text_of(path)


def _text_of(path: Path) -> dict[Any, Any]:
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return picture.info
    except UNREADABLE:
        return {}
