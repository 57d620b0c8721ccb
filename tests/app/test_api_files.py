"""What the API keeps, and for how long."""

import gc
import socket
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from gradio_client import handle_file
from gradio_client.utils import Status
from huggingface_hub.utils import httpx
from PIL import Image
from stand_ins import PATIENCE, Clock, until

from tryon.pipeline import Prepared
from tryon.request import Person
from tryon.settings import KEEP_MINUTES
from tryon.ui import api_files, storage
from tryon.ui.api_files import ApiFiles
from tryon.ui.storage import GRACE, MAX_RESULTS, Storage


def names(files):
    return {path.name for path in files}


def encodings():
    gc.collect()
    return sum(type(thing) in (Person, Prepared) for thing in gc.get_objects())


def test_nothing_remains_on_disk_or_in_memory_after_the_stated_time(quick, connect, plain, stored, swept):
    before = encodings()
    connect(quick.address).predict(handle_file(plain.me), handle_file(plain.red), api_name="/tryon")
    quick.clock.now += 60 * KEEP_MINUTES - 1
    swept()
    assert names(stored()) == {"try-on.png", "preview.jpg", "me.png", "red.png"}
    quick.clock.now += 2
    swept()
    assert not stored()
    assert encodings() <= before


def test_uploads_that_are_cut_off_or_never_used_are_swept(quick, stored, swept):
    httpx.post(f"{quick.address}gradio_api/upload", files={"files": ("unused.png", b"x")}, timeout=PATIENCE)
    head = "POST /gradio_api/upload HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 900000\r\n"
    part = '--b\r\nContent-Disposition: form-data; name="files"; filename="half.png"\r\n\r\n'
    with socket.create_connection(("127.0.0.1", urlsplit(quick.address).port)) as connection:
        connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n{part}{'x' * 99999}".encode())
        until(lambda: len(stored()) == 2)
    swept()
    assert "unused.png" in names(stored())
    until(lambda: setattr(quick.clock, "now", time.time() + GRACE + 1) or not stored())


def test_a_waiting_calls_photos_are_kept_and_go_with_their_client(quick, connect, plain, stored, swept, monkeypatch):
    leave, left = ApiFiles.leave, []
    monkeypatch.setattr(ApiFiles, "leave", lambda files, client: (leave(files, client), left.append(client)))
    client = connect(quick.address)
    quick.gate.shut()
    first = connect(quick.address).submit(handle_file(plain.me), handle_file(plain.red), api_name="/tryon")
    until(lambda: quick.gate.waiting)
    second = client.submit(handle_file(plain.you), handle_file(plain.green), api_name="/tryon")
    until(lambda: second.status().code == Status.IN_QUEUE)
    quick.clock.now = time.time() + 2 * GRACE
    swept()
    assert {"you.png", "green.png"} <= names(stored())
    second.cancel()
    quick.gate.open()
    first.result()
    heartbeat = f"{quick.address}gradio_api/heartbeat/{client.session_hash}"
    with httpx.stream("GET", heartbeat, headers={"Accept-Encoding": "identity"}, timeout=PATIENCE):
        pass  # the client's own connection would close only at its next beat
    until(lambda: client.session_hash in left)
    quick.clock.now += GRACE
    swept()
    assert not {"you.png", "green.png"} & names(stored())


@pytest.mark.parametrize("length", ["stated", "unstated"])
def test_uploads_past_the_total_limit_are_refused(quick, stored, swept, monkeypatch, length):
    quick.clock.now += 10**6
    swept()
    quick.clock.now = time.time()
    monkeypatch.setattr(storage, "MAX_STORED", 350_000)
    monkeypatch.setattr(api_files, "MAX_BYTES", 110_000)

    def send(n, size=100_000):
        request = httpx.Request(
            "POST", f"{quick.address}gradio_api/upload", files={"files": (length, bytes([n]) * size)}
        )
        body, kind = request.read(), {"Content-Type": request.headers["Content-Type"]}
        return httpx.post(
            request.url, content=body if length == "stated" else iter([body]), headers=kind, timeout=PATIENCE
        )

    answers = [send(n) for n in range(5)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 507, 507]
    assert "try again in a few minutes" in answers[-1].text
    assert sum(path.stat().st_size for path in stored()) == 300_000


def test_disk_and_memory_stay_flat(quick, connect, plain, stored, tmp_path, monkeypatch):
    monkeypatch.setattr(api_files, "MOST", dict.fromkeys(api_files.MOST, 4))
    client, counts = connect(quick.address), []
    for n in range(20):
        Image.new("RGB", (40, 40), (n, 0, 0)).save(tmp_path / "person.png")
        client.predict(handle_file(tmp_path / "person.png"), handle_file(plain.red), api_name="/tryon")
        counts.append(len(stored()))
    assert counts[5] == counts[-1]
    assert encodings() < 10


def test_an_upload_that_two_clients_share_outlives_the_first(tmp_path):
    clock, upload = Clock(), tmp_path / "hash" / "a.jpg"
    files = ApiFiles(Storage(tmp_path, 3600, clock))
    for order in (("a", "b"), ("b", "a")):
        upload.parent.mkdir()
        upload.touch()
        for client in ("a", "b"):
            files.claim(client, upload)
        for client in order:
            assert upload.exists()
            files.leave(client)
            clock.now += GRACE
            files.sweep()
        assert not upload.parent.exists()


def test_only_the_apps_own_files_are_ever_deleted(tmp_path):
    clock, folder, own = Clock(), tmp_path / "app", tmp_path / "catalogue" / "a.jpg"
    for made in (folder, own.parent):
        made.mkdir()
    own.touch()
    files = ApiFiles(Storage(folder, 60, clock))
    (beside := tmp_path / "b.jpg").touch()
    for path in (own, folder / ".." / "b.jpg"):
        files.claim("a", path)
    made = [files.put("a", Image.new("RGB", (4, 4)), "a.png", "result") for _ in range(MAX_RESULTS + 1)]
    assert [Path(path).exists() for path in made[:2]] == [False, True]
    clock.now += 60
    files.sweep()
    assert own.exists()
    assert beside.exists()
    assert not list(folder.iterdir())
