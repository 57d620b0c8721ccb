"""The folders of photos that training reads, and their split into training and validation."""

import json
import zlib
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tryon.datasets.catalogues import outfits_of
from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.io.photos import photos_in

CATEGORIES = {"dress": "dress", "hat": "other", "shoes": "other"} | dict.fromkeys(
    ("pants", "trousers", "shorts", "skirt"), "lower"
)
BODY_25_JOINTS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 10, 11, 13, 14]


@cache
def notes(path: Path) -> dict[str, Any]:
    """A file beside a folder of photos, with an entry for each name. It may be absent."""
    return json.loads(path.read_text()) if path.exists() else {}


def held_out(path: Path, one_in: int = 10) -> bool:
    """A stable choice by file name, so that adding photos moves none across the split."""
    return zlib.crc32(path.stem.encode()) % one_in == 0


@dataclass(frozen=True)
class Sources:
    """The layout is in docs/training.md. `split` is "train" or "val"."""

    root: Path
    split: str = "train"

    def pairs(self) -> list[tuple[Path, Path]]:
        """Each person with the product photo of the top that they wear."""
        folder = self.root / "viton-hd" / self.split
        pairs = [(outfit.photo, outfit.garment) for outfit in outfits_of(folder)]
        if not pairs:
            raise TryOnError(f"{folder} has no photos that share a name in its image and cloth folders.")
        return pairs

    def street(self) -> list[Path]:
        return self._share(photos_in(self.root / "street" / "image"))

    def labelled_street(self) -> list[Path]:
        return [path for path in self.street() if self._label_path(path).exists()]

    def street_classes(self, photo: Path) -> dict[str, Array]:
        """The mask of each class that the photo's label map has."""
        labels = self._label_map(photo)
        return {self._classes[index]: labels == index for index in np.unique(labels)}

    def street_tags(self, photo: Path) -> set[str]:
        """The names of what the person wears."""
        if self._label_path(photo).exists():
            return {self._classes[index] for index in np.unique(self._label_map(photo))}
        return set(notes(self.root / "street" / "tags.json").get(photo.stem, []))

    def people(self) -> list[Path]:
        return self._share(photos_in(self.root / "people" / "image"))

    def catalogue(self) -> list[tuple[Path, str]]:
        """Shop photos, each with its product's category or "close-up". Their licence keeps them out of training."""
        folder = self.root / "catalogue"
        kinds, close_ups = notes(folder / "kinds.json"), notes(folder / "closeups.json")
        photos = [path for shop in sorted(folder.glob("*/")) for path in photos_in(shop) if path.stem in kinds]
        return [(p, "close-up" if p.stem in close_ups else CATEGORIES.get(kinds[p.stem], "upper")) for p in photos]

    def home(self) -> list[tuple[Path, str]]:
        """Garments photographed at home, each with its kind."""
        folders = sorted((self.root / "home-garments").glob("*/"))
        return [(path, CATEGORIES.get(f.name, "upper")) for f in folders for path in self._share(photos_in(f))]

    def body_25(self, photo: Path, size: tuple[int, int]) -> Array:
        """(25, 3): x and y in pixels, and confidence."""
        if photo.stem not in self._keypoints:
            raise TryOnError(f"viton-hd/keypoints.json has no entry for {photo.name}.")
        return np.array(self._keypoints[photo.stem], np.float32) * np.array([*size, 1], np.float32)

    @cached_property
    def _keypoints(self) -> dict[str, list[list[float]]]:
        return json.loads((self.root / "viton-hd" / "keypoints.json").read_text())

    @cached_property
    def _classes(self) -> list[str]:
        return json.loads((self.root / "street" / "classes.json").read_text())

    def _label_map(self, photo: Path) -> Array:
        with Image.open(self._label_path(photo)) as labels:
            return np.asarray(labels)

    def _label_path(self, photo: Path) -> Path:
        return self.root / "street" / "label" / f"{photo.stem}.png"

    def _share(self, paths: list[Path]) -> list[Path]:
        return [path for path in paths if held_out(path) == (self.split == "val")]
