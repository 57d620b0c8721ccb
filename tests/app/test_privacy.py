"""What the app keeps, and for how long."""

import gc
import os
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from tryon.pipeline import Person, Prepared
from tryon.ui import running
from tryon.ui.shelf import PREFIX, ROOM, Shelf


def test_nothing_remains_after_the_stated_time(model, cache, connect, person, garment, until, files_in):
    with running(model, keep=0.1) as address:
        connect(address).predict(handle_file(person), handle_file(garment), api_name="/tryon")
        assert {"try-on.png", "preview.jpg", person.name} <= {path.name for path in files_in(cache)}
        (folder,) = cache.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        until(lambda: not list(folder.iterdir()))
    assert not list(cache.iterdir())


def test_disk_and_memory_stay_flat(model, cache, connect, person, garment, drawings, tmp_path, monkeypatch):
    """The pictures are tiny and the model's work is stubbed, so that 200 requests are quick."""
    result = model(Image.open(person).reduce(4), garment, seed=0)
    monkeypatch.setattr(model.perception, "subject", lambda photo: None)
    monkeypatch.setattr(model.perception, "cutout", lambda *_: None)
    monkeypatch.setattr(model.backbone, "encode", lambda request: None)
    monkeypatch.setattr(model, "stream", lambda *_: iter([result.image, result]))
    with running(model) as address:
        client, counts = connect(address), []
        for n in range(200):
            Image.new("RGB", (40, 40), (n, 0, 0)).save(tmp_path / "person.png")
            client.predict(handle_file(tmp_path / "person.png"), handle_file(drawings[1]), api_name="/tryon")
            counts.append(len(list(cache.rglob("*"))))
        assert counts[50] == counts[-1]
        gc.collect()
        assert sum(type(thing) in (Person, Prepared) for thing in gc.get_objects()) < 10


def test_an_upload_that_two_visitors_share_outlives_the_first(tmp_path):
    shelf, upload = Shelf(tmp_path, 60), tmp_path / "hash" / "a.jpg"
    for order in (("a", "b"), ("b", "a")):
        upload.parent.mkdir(exist_ok=True)
        upload.touch()
        for visit in ("a", "b"):
            shelf.hold(visit, upload)
        shelf.end(order[0])
        assert upload.exists()
        shelf.end(order[1])
        assert not upload.exists()


def test_the_shelf_never_deletes_a_file_that_is_not_its_own(tmp_path):
    (tmp_path / "shelf").mkdir()
    shelf, own = Shelf(tmp_path / "shelf", 60), tmp_path / "catalogue" / "a.jpg"
    own.parent.mkdir()
    own.touch()
    shelf.hold("a", own)
    made = [shelf.put("a", Image.new("RGB", (4, 4)), "a.png", "result") for _ in range(ROOM["result"] + 1)]
    assert [Path(path).exists() for path in made[:2]] == [False, True]
    shelf.end("a")
    assert own.exists()
    assert not list(shelf.folder.iterdir())


def test_a_stopped_app_and_an_earlier_crash_leave_nothing(tmp_path, connect, person, garment, files_in):
    left = tmp_path / "cache" / f"{PREFIX}crashed"
    left.mkdir(parents=True)
    (left / "photo.jpg").touch()
    os.utime(left, (0, 0))
    environment = os.environ | {"GRADIO_TEMP_DIR": str(left.parent)}
    command = [sys.executable, "-u", "-m", "tryon", "serve", "--model", "lite"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            client = connect(address)
            with pytest.raises(AppError, match="No person"):
                client.predict(handle_file(garment), handle_file(garment), api_name="/tryon")
            client.predict(handle_file(person), handle_file(garment), api_name="/tryon")
            assert {path.name for path in files_in(left.parent)} == {
                person.name,
                garment.name,
                "preview.jpg",
                "try-on.png",
            }
        finally:
            process.terminate()
    assert files_in(left.parent) == list(left.parent.glob(f"{PREFIX}*")) == []
