"""A try-on, and how it was made."""

import json
from collections import Counter
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import ExifTags, Image

from tryon import __version__
from tryon.errors import TryOnError
from tryon.imaging import Array
from tryon.io.metadata import UNREADABLE
from tryon.io.photos import provenance, save_png
from tryon.io.storage import replacing
from tryon.settings import OUTPUT_FORMATS, listed

if TYPE_CHECKING:
    from torch import Tensor

LONGEST_SIDE = {"JPEG": 65500, "WEBP": 16383}
ASCII = b"ASCII\0\0\0"  # how an EXIF comment names its encoding


@dataclass(frozen=True)
class Result:
    image: Image.Image  # the size of the person photo; untouched pixels are the photo's own
    raw: Image.Image  # the model's frame before pasting back
    model: str
    instruction: str
    category: str  # for an outfit, each garment's, from the innermost and joined by "+"
    steps: int
    oano: bool
    seed: int
    timings: dict[str, float]  # seconds, by stage
    first_latents: Array = field(repr=False, compare=False)  # an array, since it passes between processes
    guidance: float | None = None
    start: str = "noise"
    length: float | list[float] = 1.0  # for an outfit, each garment's, in the order of `category`
    weights: str | None = None  # fingerprints: the backbone's, the OANO's if one was used, and the perception heads'
    oano_weights: str | None = None
    perception_weights: str | None = None
    notes: tuple[str, ...] = ()  # sentences for the user, such as that the prompt changed nothing
    version: str = __version__  # of the package

    def __post_init__(self) -> None:
        for picture in (self.image, self.raw):
            picture.info.update(provenance(self.settings).items())

    @property
    def noise(self) -> "Tensor":
        """The start that was used. As `start=`, it gives this picture again."""
        import torch

        return torch.tensor(self.first_latents)

    @property
    def start_in_words(self) -> str:
        return {"oano": "OANO on", "noise": "OANO off"}.get(
            self.start, f"{'OANO' if self.oano else 'start'} {self.start}"
        )

    @property
    def settings(self) -> dict[str, object]:
        """What it takes, with the two photos, to make this picture again."""
        unrecorded = "image", "raw", "timings", "first_latents", "notes"
        names = [each.name for each in fields(self) if each.name not in unrecorded]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def over(self, inner: "Result") -> "Result":
        """The whole outfit's result, if this one was made from the picture of an `inner` one."""
        return replace(
            self,
            instruction=f"{inner.instruction}; {self.instruction}",
            category=f"{inner.category}+{self.category}",
            length=[*listed(inner.length), *listed(self.length)],
            timings={**Counter(inner.timings) + Counter(self.timings)},
            first_latents=np.concatenate([inner.first_latents, self.first_latents]),
            notes=inner.notes + self.notes,
        )

    def save(self, path: str | Path) -> None:
        """Write a picture that records the settings: a JPEG or a WebP if the name says so, else a PNG."""
        kind = OUTPUT_FORMATS.get(Path(path).suffix.lower(), "PNG")
        if kind in LONGEST_SIDE and max(self.image.size) > LONGEST_SIDE[kind]:
            raise TryOnError(f"{path} cannot hold a side of over {LONGEST_SIDE[kind]} pixels: save it as a .png file.")
        with replacing(Path(path)) as partial:
            if kind == "PNG":
                save_png(self.image, partial)
            else:
                self.image.save(partial, kind, quality=95, subsampling=0, exif=_as_exif(provenance(self.settings)))


def settings_in(path: Path) -> dict[str, Any]:
    """What a saved result records. Any other file has nothing, and neither has a picture of a triplet set."""
    try:
        with Image.open(path, formats=list(OUTPUT_FORMATS.values())) as picture:
            if picture.format == "PNG":
                record = "{}" if "triplet" in picture.info else picture.info["tryon"]
            else:
                record = picture.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment][len(ASCII) :]
        settings = json.loads(record)
    except (*UNREADABLE, Image.DecompressionBombError):
        return {}
    return settings if isinstance(settings, dict) and {"model", "instruction", "seed"} <= settings.keys() else {}


def _as_exif(entries: dict[str, str]) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = entries["Comment"]
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.UserComment: ASCII + entries["tryon"].encode()}
    return exif.tobytes()
