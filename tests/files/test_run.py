"""What `tryon run` reads and writes. The model is a stand-in that returns the person."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from tryon import Result, TryOnError
from tryon.cli import main, use
from tryon.settings import Settings

PROMPT = 'tucked "in" </x> é'


class Mirror:
    def look(self, person):
        return person

    def run(self, person, garment, settings):
        made = "lite", settings.prompt, "upper", 6, True, settings.seed, {}, np.zeros(1)
        return Result(person.copy(), person.copy(), *made)


def photo(name, colour="red"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (40, 60), colour).save(name)
    return Path(name)


def files():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(use, "load_model", lambda args: Mirror())
    monkeypatch.chdir(tmp_path)
    for name in ("me.png", "cat/a.jpg", "b.jpg"):
        photo(name)
    return lambda *words: (main(["run", *words]), capsys.readouterr().err)


def test_an_unrelated_file_is_never_replaced(run):
    photo("cat/a.png", "blue")
    before = files()
    for words in (["cat/a.jpg", "b.jpg", "-o", "cat"], ["b.jpg", "-o", "cat/a.png"], ["b.jpg", "-o", "x/../cat/a.png"]):
        status, error = run("me.png", *words)
        assert (status, "a.png is in the way" in error) == (1, True)
    assert files() == before


@pytest.mark.parametrize("out", ["x/../me.png", "link.png", "hard.png"])
def test_an_input_is_never_replaced_even_if_it_is_a_result(run, out):
    Mirror().run(Image.new("RGB", (40, 60)), None, Settings(seed=0)).save("me.png")
    Path("link.png").symlink_to("me.png")
    Path("hard.png").hardlink_to("me.png")
    before = files()
    status, error = run("me.png", "b.jpg", "-o", out)
    assert (status, "overwrite" in error, files()) == (1, True, before)


@pytest.mark.parametrize(("name", "kind"), [("x.jpg", "JPEG"), ("x.JPEG", "JPEG"), ("x.webp", "WEBP")])
def test_each_format_records_the_settings_and_replaces_an_earlier_result(run, name, kind):
    for out, seed in ((name, "1"), (name, "2"), ("x.png", "1"), ("x.png", "2")):
        assert run("me.png", "b.jpg", "-o", out, "--prompt", PROMPT, "--seed", seed) == (0, "")
    with Image.open(name) as saved, Image.open("x.png") as png:
        assert saved.format == kind
        assert np.abs(np.int16(saved) - png).max() <= 2
        assert saved.getexif()[ExifTags.Base.ImageDescription] == png.info["Comment"]
        record = json.loads(saved.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.UserComment][8:])
        assert record == json.loads(png.info["tryon"])
    assert (record["seed"], record["instruction"]) == (2, PROMPT)


def test_a_full_disk_leaves_the_earlier_result(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert run("me.png", "b.jpg", "-o", "x.png") == (0, "")
    before = files()
    monkeypatch.setattr("tryon.io.photos.putchunk", full)
    status, error = run("me.png", "b.jpg", "-o", "x.png")
    assert (status, files()) == (1, before)
    assert "No space left on device: 'x.png'" in error


def test_a_folder_gives_its_pictures_and_not_its_earlier_results(run):
    for name in ("cat/tops/é 1.JPG", "cat/.hidden/c.jpg", "cat/me.jpg"):
        photo(name)
    shutil.copy("b.jpg", "cat/nameless")
    Path("cat/notes.txt").write_text("sizes")
    before = files()
    for _ in range(2):
        assert run("cat/me.jpg", "cat", "b.jpg", "-o", "cat", "--format", "webp") == (0, "")
        assert files().keys() - before == {f"cat/{name}.webp" for name in ("a", "b", "nameless", "tops/é 1")}


def test_a_damaged_photo_in_a_folder_fails_alone(run):
    Path("cat/0.jpg").write_text("not a picture")
    status, error = run("me.png", "cat", "-o", "out")
    assert (status, "'0.jpg' is not a picture" in error, Path("out/a.png").exists()) == (1, True, True)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["empty", "-o", "out"], "holds no garment photos"),
        (["cat", "b.jpg", "-o", "x.jpg"], "must be a folder"),
        (["b.jpg", "-o", "x.png", "--format", "jpg"], "--format"),
        (["b.jpg", "-o", "me.png/x.png"], "is a file"),
    ],
)
def test_a_wrong_place_is_named(run, words, cause):
    Path("empty").mkdir()
    before = files()
    status, error = run("me.png", *words)
    assert (status, cause in error, files()) == (1, True, before)


def test_a_side_too_long_for_webp_is_named(tmp_path):
    with pytest.raises(TryOnError, match="16383 pixels"):
        Mirror().run(Image.new("RGB", (32, 16384)), None, Settings(seed=0)).save(tmp_path / "x.webp")
