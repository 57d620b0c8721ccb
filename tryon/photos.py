"""Files to upright sRGB pictures, and back."""

import io
import json
import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo
from pillow_heif import register_heif_opener

from tryon.errors import TryOnError

Photo = str | PathLike[str] | Image.Image

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "TIFF", "BMP")
MAX_PIXELS = 64_000_000
MIN_SIDE = 32


def open_photo(photo: Photo | None, role: str = "person") -> Image.Image:
    """An upright sRGB picture with no metadata, laid on white. `role` names the photo in messages."""
    if not isinstance(photo, str | PathLike | Image.Image):
        problem = "is missing" if photo is None else f"must be a path or a PIL image, not {type(photo).__name__}"
        raise TryOnError(f"The {role} photo {problem}.")
    name = f"The {role} photo" if isinstance(photo, Image.Image) else f"The {role} photo {Path(photo).name!r}"
    too_large = f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels."
    register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = photo if isinstance(photo, Image.Image) else Image.open(Path(photo), formats=FORMATS)
        if picture.width * picture.height > MAX_PIXELS:
            raise TryOnError(too_large)
        if min(picture.size) < MIN_SIDE:
            raise TryOnError(f"{name} is too small: each side needs at least {MIN_SIDE} pixels.")
        return _plain(ImageOps.exif_transpose(picture))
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
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow's decoders raise all of these
        raise TryOnError(f"{name} is damaged or cut short.") from error


def read_pixels(photo: Photo, role: str = "person") -> np.ndarray:
    return np.array(open_photo(photo, role))


def provenance(settings: Mapping[str, object]) -> dict[str, str]:
    """Entries for Image.info that say that a picture is AI-generated, and with which settings."""
    return {"Comment": "AI-generated virtual try-on", "tryon": json.dumps(settings)}


def save_png(picture: Image.Image, path: Path) -> None:
    """A PNG with the picture's info as text chunks."""
    text = PngInfo()
    for key, value in picture.info.items():
        text.add_text(str(key), value)
    picture.save(path, "PNG", pnginfo=text, compress_level=1)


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
    picture.info = {}
    return picture


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    picture = picture.convert({"L": "L", "LA": "L", "CMYK": "CMYK"}.get(picture.mode, "RGB"))
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            if not ImageCms.getProfileDescription(source).startswith("sRGB"):
                target = ImageCms.createProfile("sRGB")
                picture = ImageCms.profileToProfile(picture, source, target, outputMode="RGB") or picture
        except (OSError, ImageCms.PyCMSError):
            pass  # Browsers, too, read a picture with a broken profile as sRGB.
    return picture if picture.mode == "RGB" else picture.convert("RGB")
