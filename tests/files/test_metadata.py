"""A file with bad metadata gives the pixels of the same file without it."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from pillow_heif import register_heif_opener

from tryon import TryOnError
from tryon.io.photos import read_pixels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 32, 3), np.uint8))
HEAD = b"Exif\0\0II*\0\x08\0\0\0"
TURNED = struct.pack("<HHII", 274, 3, 1, 6)
TEXT_RESOLUTION = struct.pack("<HHI4s", 282, 2, 3, b"72")


def exif_of(*entries):
    return HEAD + struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)


def saved(kind, **options):
    register_heif_opener()
    PICTURE.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("photo") / "photo"

    def read(file):
        path.write_bytes(file)
        return read_pixels(path)

    return read


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_mistyped_tag_does_not_cost_the_orientation(read, kind):
    assert np.array_equal(read(saved(kind, exif=exif_of(TURNED, TEXT_RESOLUTION))), np.rot90(read(saved(kind)), -1))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
@given(junk=st.binary(min_size=26, max_size=26), kept=st.sampled_from([0, 4, 8]))
def test_any_bytes_in_place_of_exif_leave_the_picture(read, kind, junk, kept):
    exif = Image.Exif()
    exif[271] = "A camera"
    file = saved(kind, exif=exif.tobytes())
    at = file.index(b"MM\0*") + kept
    broken = file[:at] + junk + file[at + len(junk) :]
    if kind == "PNG":
        broken = saved(kind, exif=b"Exif\0\0" + file[at - kept : at] + junk)
    assert np.array_equal(read(broken), read(file))


@pytest.mark.parametrize("after_pixels", [False, True])
@pytest.mark.parametrize(
    "extra",
    [
        lambda: chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b" " * 2**21)),
        lambda: chunk(b"zTXt", b"history\0\0" + zlib.compress(b" " * 40 * 2**20, 1)),
        lambda: chunk(b"iCCP", b"big\0\0" + zlib.compress(bytes(2**21))),
        lambda: chunk(b"iCCP", b"odd\0\7"),
        lambda: chunk(b"pHYs", b"\0"),
        lambda: chunk(b"tEXt", b"Raw profile type exif\0\n\n\nnot hexadecimal"),
        lambda: chunk(b"tEXt", b"a\0b")[:-4] + b"oops",
    ],
    ids=["large XMP", "huge text", "large profile", "odd profile", "short chunk", "bad raw EXIF", "bad checksum"],
)
def test_a_pngs_other_chunks_leave_the_picture(read, extra, after_pixels):
    file, at = saved("PNG"), -12 if after_pixels else 33
    assert np.array_equal(read(file[:at] + extra() + file[at:]), PICTURE)


def test_a_large_profile_is_still_applied(read):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    pixels = read(saved("PNG", icc_profile=swapped + bytes(2**21)))
    assert np.abs(pixels[..., ::-1] - np.int16(PICTURE)).max() <= 2


@pytest.mark.parametrize(
    ("kind", "at", "bad"),
    [("PNG", 33, chunk(b"pHYs", b"\0")), ("JPEG", 2, b"\xff\xe2\0\x0eICC_PROFILE\0"), ("JPEG", 2, b"\xff\xe0\0\6JFIF")],
)
def test_good_exif_outlives_its_bad_neighbour(read, kind, at, bad):
    file = saved(kind, exif=exif_of(TURNED))
    assert np.array_equal(read(file[:at] + bad + file[at:]), np.rot90(read(saved(kind)), -1))


def test_damaged_pixels_are_still_refused(read):
    with pytest.raises(TryOnError, match="damaged"):
        read(saved("PNG")[:2000])
