"""Photos of people, each with the product photo of what they wear, in the layouts of VITON-HD and DressCode."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tryon.errors import TryOnError
from tryon.io.photos import photos_in

DRESS_CODE = {"upper_body": "upper", "lower_body": "lower", "dresses": "dress"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outfit:
    catalogue: str  # the names of its folder and of that one's parent
    stem: str
    who: str  # shared by the photos of one person, such as 00006_00 and 00006_01
    photo: Path
    garment: Path
    category: str

    @property
    def name(self) -> str:
        """No other outfit's."""
        return f"{self.catalogue}-{self.stem}"

    @property
    def sources(self) -> dict[str, Path]:
        """Its files, by their roles in a triplet."""
        return {"target": self.photo, "garment": self.garment}


def outfits_in(roots: Sequence[Path]) -> list[Outfit]:
    """Each root is a data set's folder, or one of its parts."""
    outfits: dict[str, Outfit] = {}
    for root in map(Path.resolve, roots):
        found = [outfit for folder in (root, *sorted(root.glob("*/"))) for outfit in outfits_of(folder)]
        if not found:
            raise TryOnError(
                f"{root} has neither VITON-HD's layout (image/NAME and cloth/NAME) nor DressCode's "
                f"({', '.join(DRESS_CODE)}, each with images/NAME_0 and images/NAME_1)."
            )
        for outfit in found:
            if outfits.setdefault(outfit.name, outfit) != outfit:
                raise TryOnError(f"{outfit.photo} and {outfits[outfit.name].photo} would get one name: rename one.")
    return list(outfits.values())


def outfits_of(folder: Path) -> Iterator[Outfit]:
    """Of one part of a data set."""
    if folder.name in DRESS_CODE:
        files = photos_in(folder / "images")
        people, garments = ({p.stem[:-2]: p for p in files if p.stem.endswith(end)} for end in ("_0", "_1"))
    else:
        people, garments = ({p.stem: p for p in photos_in(folder / part)} for part in ("image", "cloth"))
    for stem, photo in people.items():
        if stem in garments:
            who = stem if folder.name in DRESS_CODE else stem.rsplit("_", 1)[0] if stem[0].isdigit() else stem
            catalogue = f"{folder.parent.name}-{folder.name}"
            yield Outfit(catalogue, stem, who, photo, garments[stem], DRESS_CODE.get(folder.name, "upper"))
        else:
            log.warning("Skipped %s: it has no garment photo.", photo)
