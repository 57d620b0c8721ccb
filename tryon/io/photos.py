"""Files to upright sRGB pictures, and back."""

import io
import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms, PngImagePlugin, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo, putchunk
from pillow_heif import register_heif_opener

from tryon.errors import TryOnError
from tryon.io.metadata import PNG_HEADER, UNREADABLE, pared, upright

Photo = str | PathLike[str] | Image.Image

EXAMPLES = Path(__file__).parents[1] / "examples"
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "TIFF", "BMP")
MAX_PIXELS = 64_000_000
MIN_SIDE = 32
MAX_CHUNK = 32 * 2**20  # bytes of a PNG's colour profile or XMP. Editors write more than Pillow's default allows


@contextmanager
def checked(photo: Photo | None, role: str = "person") -> Iterator[Image.Image]:
    """The picture, opened and within the limits but not yet decoded. `role` names the photo in messages."""
    if not isinstance(photo, str | PathLike | Image.Image):
        problem = "is missing" if photo is None else f"must be a path or a PIL image, not {type(photo).__name__}"
        raise TryOnError(f"The {role} photo {problem}.")
    name = f"The {role} photo" if isinstance(photo, Image.Image) else f"The {role} photo {Path(photo).name!r}"
    too_large = f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels."
    register_heif_opener()
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, MAX_CHUNK)
    try:
        with ExitStack() as stack:
            if not isinstance(photo, Image.Image):
                if Path(photo).is_file() and not Path(photo).stat().st_size:
                    raise TryOnError(f"{name} is empty.")
                with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                    photo = stack.enter_context(_opened(Path(photo)))
            if photo.width * photo.height > MAX_PIXELS:
                raise TryOnError(too_large)
            if min(photo.size) < MIN_SIDE:
                raise TryOnError(f"{name} is too small: each side needs at least {MIN_SIDE} pixels.")
            yield photo
    except TryOnError:
        raise
    except FileNotFoundError as error:
        raise TryOnError(f"{name} does not exist.") from error
    except (IsADirectoryError, PermissionError) as error:
        raise TryOnError(f"{name} cannot be opened: {error.strerror}.") from error
    except UnidentifiedImageError as error:
        raise TryOnError(f"{name} is not a picture: use JPEG, PNG, WebP, HEIC, AVIF, GIF, TIFF or BMP.") from error
    except Image.DecompressionBombError as error:
        raise TryOnError(too_large) from error
    except UNREADABLE as error:
        raise TryOnError(f"{name} is damaged or cut short.") from error


def open_photo(photo: Photo | None, role: str = "person") -> Image.Image:
    """An upright sRGB picture with no metadata, laid on white."""
    return Image.fromarray(read_pixels(photo, role))


def read_pixels(photo: Photo | None, role: str = "person") -> np.ndarray:
    with checked(photo, role) as picture:
        try:
            picture.load()  # some formats turn themselves upright here
        except UNREADABLE:
            if isinstance(photo, Image.Image) or photo is None or picture.format != "PNG":
                raise
            picture = _pared(Path(photo))  # a PNG's metadata may come after its pixels
            picture.load()
        return np.array(_plain(upright(picture)))


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file() and not path.name.startswith("."))


def files_under(folder: Path) -> list[Path]:
    """At any depth, but for hidden files and folders."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def is_picture(path: Path) -> bool:
    """By its name, so that a damaged one is reported; or else by its contents."""
    register_heif_opener()
    if Image.registered_extensions().get(path.suffix.lower()) in FORMATS:
        return True
    try:
        with checked(path):
            return True
    except TryOnError:
        return False


def provenance(settings: Mapping[str, object]) -> dict[str, str]:
    """Entries for Image.info that say that a picture is AI-generated, and with which settings."""
    return {"Comment": "AI-generated virtual try-on", "tryon": json.dumps(settings)}


def save_png(picture: Image.Image, path: Path) -> None:
    """An RGB PNG with the picture's info as text chunks. OpenCV compresses one over twice as fast as Pillow does."""
    text, png = PngInfo(), cv2.imencode(".png", cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR))[1].data
    for key, value in picture.info.items():
        text.add_text(str(key), value)
    with path.open("wb") as file:
        file.write(png[:PNG_HEADER])
        for kind, data, _ in text.chunks:
            putchunk(file, kind, data)
        file.write(png[PNG_HEADER:])


def _opened(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=FORMATS)
    except UNREADABLE:
        if path.stat().st_size > 8 * MAX_PIXELS:  # no picture, and too much to read
            raise
        return _pared(path)


def _pared(path: Path) -> Image.Image:
    return Image.open(io.BytesIO(pared(path.read_bytes())), formats=FORMATS)


def _plain(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8))
    alpha = None
    if picture.has_transparency_data:
        picture = picture.convert("LA" if picture.mode in ("L", "LA") else "RGBA")
        alpha = picture.getchannel("A")
    picture = _in_srgb(picture, profile)
    if alpha:
        picture = Image.composite(picture, Image.new("RGB", picture.size, "white"), alpha)
    return picture


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    mode = {"L": "L", "LA": "L", "CMYK": "CMYK"}.get(picture.mode, "RGB")
    picture = picture if picture.mode == mode else picture.convert(mode)
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not ImageCms.getProfileDescription(source).startswith("sRGB"):
                target = ImageCms.createProfile("sRGB")
                picture = ImageCms.profileToProfile(picture, source, target, outputMode="RGB") or picture
        except (*UNREADABLE, ImageCms.PyCMSError):
            pass  # Browsers, too, read a picture with a broken profile as sRGB.
    return picture if picture.mode == "RGB" else picture.convert("RGB")
