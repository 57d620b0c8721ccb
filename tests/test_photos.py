import numpy as np
import pytest
from PIL import Image, ImageCms
from pillow_heif import register_heif_opener

from tryon import TryOnError
from tryon.io.photos import open_photo, read_pixels


@pytest.fixture
def picture():
    blocks = np.random.default_rng(0).integers(0, 256, (3, 2, 3), np.uint8)
    return Image.fromarray(blocks).resize((64, 96), Image.Resampling.BILINEAR)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, "FLIP_LEFT_RIGHT"),
        (3, "ROTATE_180"),
        (4, "FLIP_TOP_BOTTOM"),
        (5, "TRANSPOSE"),
        (6, "ROTATE_90"),
        (7, "TRANSVERSE"),
        (8, "ROTATE_270"),
    ],
)
def test_every_orientation_opens_upright_without_its_metadata(picture, tmp_path, orientation, stored):
    exif = Image.Exif()
    exif[274], exif[271] = orientation, "A camera"
    picture.transpose(Image.Transpose[stored]).save(tmp_path / "a.png", exif=exif)
    opened = open_photo(tmp_path / "a.png")
    assert np.array_equal(opened, picture)
    assert not opened.info
    assert not opened.getexif()


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "HEIF", "AVIF", "GIF", "TIFF", "BMP"])
def test_formats_open_whatever_the_name(picture, tmp_path, kind):
    register_heif_opener()
    picture.save(tmp_path / "é a.jpg", kind)
    assert np.abs(read_pixels(tmp_path / "é a.jpg") - np.int16(picture)).mean() < 6


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_laid_on_white(tmp_path, mode):
    shirt = Image.new("RGBA", (64, 64), (0, 0, 0, 0))
    shirt.paste((0, 0, 0, 255), (16, 16, 48, 48))
    shirt.convert(mode).save(tmp_path / "a.png")
    pixels = read_pixels(tmp_path / "a.png")
    assert (pixels[0, 0].tolist(), pixels[32, 32].tolist()) == ([255] * 3, [0] * 3)


def test_sixteen_bit_grey_keeps_its_level(tmp_path):
    Image.fromarray(np.full((40, 40), 32768, np.uint16)).save(tmp_path / "a.png")
    assert (read_pixels(tmp_path / "a.png") == 128).all()


def test_a_profile_is_applied_and_a_broken_one_ignored(picture, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    picture.save(tmp_path / "swapped.png", icc_profile=swapped)
    picture.save(tmp_path / "broken.png", icc_profile=b"not a profile")
    assert np.abs(read_pixels(tmp_path / "swapped.png")[..., ::-1] - np.int16(picture)).max() <= 2
    assert np.array_equal(read_pixels(tmp_path / "broken.png"), picture)


def test_the_callers_image_is_left_alone(picture):
    picture.info["note"] = "mine"
    open_photo(picture)
    assert picture.info == {"note": "mine"}


def test_bad_files_are_named_with_the_cause(person, tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "half.jpg").write_bytes(person.read_bytes()[:9000])
    (tmp_path / "folder.jpg").mkdir()
    Image.new("RGB", (8, 200)).save(tmp_path / "thin.png")
    Image.new("1", (9000, 8000)).save(tmp_path / "large.png")
    Image.new("1", (15000, 15000)).save(tmp_path / "huge.png")
    causes = {
        "gone.jpg": "does not exist",
        "empty.jpg": "is empty",
        "text.png": "is not a picture",
        "half.jpg": "is damaged",
        "folder.jpg": "cannot be opened",
        "thin.png": "is too small",
        "large.png": "is over the limit of 64 megapixels",
        "huge.png": "is over the limit of 64 megapixels",
    }
    for name, cause in causes.items():
        with pytest.raises(TryOnError, match=f"^The garment photo '{name}' {cause}"):
            open_photo(tmp_path / name, "garment")
