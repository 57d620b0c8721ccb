"""A photo's metadata, which may be broken where its picture is not."""

import io
import re
import struct
import zlib
from collections.abc import Iterator

from PIL import ExifTags, Image

# What Pillow's parsers raise on bytes that they do not expect.
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, struct.error, RuntimeError)
TURNS = dict(
    enumerate(
        ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90"], 2
    )
)
PNG_HEADER = 33  # bytes: the signature and the first chunk
EXIF_ITEM = re.compile(rb"(infe\x02.{5}\0\0)Exif", re.DOTALL)  # in AVIF and HEIC, which store the rotation apart


def upright(picture: Image.Image) -> Image.Image:
    """Only the orientation is read, and no EXIF is written back, so no other tag can fail."""
    try:
        turn = TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except UNREADABLE:
        return picture
    return picture.transpose(Image.Transpose[turn]) if turn else picture


def pared(file: bytes) -> bytes:
    """The file with only the metadata that bears on its pixels, for when Pillow has refused the whole."""
    if file.startswith(b"\x89PNG"):
        return b"".join(_png_parts(file))
    if file.startswith(b"\xff\xd8"):
        return b"".join(_jpeg_parts(file))
    return EXIF_ITEM.sub(rb"\1free", file, count=1) if file[4:8] == b"ftyp" else file


def _png_parts(file: bytes) -> Iterator[bytes]:
    yield file[:8]
    at, wanted = 8, {b"iCCP", b"eXIf"}
    while at + 8 <= len(file):
        length, kind = struct.unpack_from(">I4s", file, at)
        chunk, at = file[at : at + length + 12], at + length + 12
        if kind[:1].isupper() or kind == b"tRNS" or (kind in wanted and _is_sound(chunk)):
            yield chunk
        wanted.discard(kind)


def _is_sound(chunk: bytes) -> bool:
    """Whether Pillow takes the chunk, in a PNG of one pixel."""
    Image.new("RGB", (1, 1)).save(png := io.BytesIO(), "PNG")
    try:
        Image.open(io.BytesIO(png.getvalue()[:PNG_HEADER] + chunk + png.getvalue()[PNG_HEADER:]), formats=["PNG"])
    except (*UNREADABLE, zlib.error):
        return False
    return True


def _jpeg_parts(file: bytes) -> Iterator[bytes]:
    """Of the application segments, those stay that are long enough to hold an orientation or a colour space."""
    shortest = {b"Exif\0": 18, b"ICC_P": 19, b"Adobe": 16}
    yield file[:2]
    at = 2
    while at + 4 <= len(file) and file[at] == 0xFF and file[at + 1] not in (0xDA, 0xFF):  # until the pixels start
        segment = file[at : at + 2 + int.from_bytes(file[at + 2 : at + 4])]
        if segment[1] & 0xF0 != 0xE0 or len(segment) >= shortest.get(segment[4:9], len(file)):
            yield segment
        at += len(segment)
    yield file[at:]
