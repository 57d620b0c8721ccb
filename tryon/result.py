"""A try-on, and how it was made."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from tryon import __version__
from tryon.errors import TryOnError
from tryon.io.metadata import UNREADABLE
from tryon.io.photos import provenance, save_png
from tryon.io.storage import replacing
from tryon.settings import OUTPUT_FORMATS

LONGEST_SIDE = {"JPEG": 65500, "WEBP": 16383}
ASCII = b"ASCII\0\0\0"  # how an EXIF comment names its encoding


@dataclass(frozen=True)
class Result:
    image: Image.Image  # the size of the person photo; untouched pixels are the photo's own
    raw: Image.Image  # the model's frame before pasting back
    model: str
    instruction: str
    category: str
    steps: int
    oano: bool
    seed: int
    timings: dict[str, float]  # seconds, by stage
    guidance: float | None = None
    start: str | None = None  # what stood in for a trained OANO, if anything did
    weights: str | None = None  # fingerprints: the backbone's, the OANO's if one was used, and the perception heads'
    oano_weights: str | None = None
    perception_weights: str | None = None
    notes: tuple[str, ...] = ()  # sentences for the user, such as that the prompt changed nothing
    version: str = __version__  # of the package

    def __post_init__(self) -> None:
        for picture in (self.image, self.raw):
            picture.info.update(provenance(self.settings).items())

    @property
    def settings(self) -> dict[str, object]:
        """What it takes, with the two photos, to make this picture again."""
        names = [field.name for field in fields(self) if field.name not in ("image", "raw", "timings", "notes")]
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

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
