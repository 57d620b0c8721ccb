"""Apps that start and stop, or that have other models or examples. Each test runs its own."""

import os
import re
import shutil
import stat
import subprocess
import sys
from types import SimpleNamespace

import gradio as gr
import numpy as np
import pytest
from gradio.context import LocalContext
from gradio_client import handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect
from stand_ins import quick_model, until
from visitor import colour_of, settings_of

from tryon import TryOn
from tryon.ui import pictures, running, server
from tryon.ui.storage import PREFIX

RUNS = {"Try on": "Try it on", "Compare": "Compare", "Noise": "Show the noise"}


@pytest.fixture
def large(monkeypatch):
    """A quick model that declares itself as flux does, with a quick lite beside it."""
    monkeypatch.setattr(TryOn, "companion", lambda _: quick_model())
    return quick_model("flux")


def test_a_restart_is_said_and_the_open_page_goes_on(cache, visit, behind_proxy, plain):
    with running(quick_model()) as address:
        proxy = behind_proxy(address)
        shopper = visit(proxy.address, plain.me, plain.red)
        shopper.try_on()
    expect(shopper.notice("connection")).to_contain_text("the app is still running")
    with running(quick_model()) as proxy.target:
        expect(shopper.notice("photos")).to_contain_text("The server has restarted")
        expect(shopper.page.locator("#person img, #garment img, #result img")).to_have_count(0)
        shopper.upload("person", plain.me)
        shopper.upload("garment", plain.green)
        assert colour_of(shopper.try_on()) == plain.colours["green"]


def test_one_switch_chooses_the_model_for_every_tab_as_the_api_does(large, cache, visit, connect, plain):
    with running(large) as address:
        shopper = visit(address, plain.me, plain.red)
        for tab, button in RUNS.items():
            shopper.tab(tab)
            shopper.button(button).click()
            expect(shopper.field("How it was made")).to_have_value(re.compile("guidance 30, .* with flux"))
            expect(shopper.field("flux")).to_have_count(1)
        photos = handle_file(plain.me), handle_file(plain.red)
        assert connect(address).predict(*photos, api_name="/compare")[1]["model"] == "flux"
        shopper.tab("Try on")
        shopper.unfold("Steps and OANO")
        shopper.field("lite").check()
        expect(shopper.page.get_by_role("spinbutton", name="for Steps")).to_have_value("6")
        expect(shopper.page.get_by_role("button", name="Reset to default")).to_have_count(0)
        settings = settings_of(shopper.try_on())
        assert (settings["model"], settings["steps"], settings.get("guidance")) == ("lite", 6, None)


def test_a_visitor_without_quota_is_given_lite_on_every_tab(large, cache, visit, connect, plain):
    tokens = []

    def no_quota(work, duration):
        def refuse(job, outfit):
            tokens.append(LocalContext.request.get().headers.get("x-ip-token"))  # where ZeroGPU looks for it
            raise gr.Error("<b>You have exceeded your quota. Try again in 1:02:03.</b>", title="ZeroGPU quota exceeded")

        return refuse

    with running(large, gpu=no_quota) as address:
        shopper = visit(address, plain.me, plain.red, extra_http_headers={"X-IP-Token": "mine"})
        for tab, button in RUNS.items():
            shopper.tab(tab)
            shopper.field("flux").check()
            expect(shopper.notice("model")).to_be_hidden()
            shopper.button(button).click()
            expect(shopper.notice("model")).to_contain_text("for another 1:02:03. The lite model needs none")
            expect(shopper.field("lite")).to_be_checked()
            shopper.button(button).click()
            expect(shopper.field("How it was made")).to_have_value(re.compile(r"\d, 6 steps.* with lite"))
        assert tokens == ["mine"] * 3
        client, photos = connect(address), (handle_file(plain.me), handle_file(plain.red))
        with pytest.raises(AppError, match="The lite model needs none"):
            client.predict(*photos, api_name="/tryon")
        assert client.predict(*photos, model="lite", api_name="/tryon")[1]["steps"] == 6


def test_what_the_filter_withholds_reaches_neither_page_nor_disk(large, stored, visit, connect, plain):
    verdicts = []  # for the next pictures; after those, nothing is cleared
    large.safety_filter = SimpleNamespace(clears_frame=lambda *_: bool(verdicts and verdicts.pop(0)))
    with running(large) as address:
        shopper, uploads = visit(address, plain.me, plain.red), stored()
        for (tab, button), place in zip(RUNS.items(), ("try-on", "compare", "noise"), strict=True):
            shopper.tab(tab)
            shopper.button(button).click()
            expect(shopper.notice(place)).to_contain_text("The content filter withheld this result")
        assert stored() == uploads
        assert not [url for url in shopper.requests if "preview" in url.rpartition("/")[2] and "file=" in url]

        verdicts += [True, False, True, True, True, True] * 2
        shopper.button("Show the noise").click()
        sheet = np.asarray(shopper.fetch(shopper.page.locator('img[src*="steps.png"]')))
        width, low = sheet.shape[1] // 6, pictures.HEADING + pictures.STRIP_HEIGHT - 20
        dressed = [tuple(sheet[low, n * width + width // 2]) == plain.colours["red"] for n in range(6)]
        assert dressed == [True, False, True, True, True, True]

        job = connect(address).submit(handle_file(plain.me), handle_file(plain.red), api_name="/tryon")
        with pytest.raises(AppError, match="content filter withheld"):
            job.result()
        assert job.outputs() == []


def test_a_shops_catalogue_replaces_the_garments_and_gives_nothing_else_away(cache, visit, garment, tmp_path):
    exif = Image.Exif()
    exif[271] = "SecretCamera"
    Image.open(garment).save(tmp_path / "blue shirt.jpg", exif=exif)
    shutil.copy(garment, tmp_path / "plain.jpg")
    (tmp_path / "prices.txt").write_text("secret")
    with running(quick_model(), examples=tmp_path) as address:
        visitor = visit(address)
        page = visitor.page
        expect(page.locator(".gallery-item img")).to_have_count(5 + 2)
        assert not visitor.fetch(page.locator('.gallery-item img[src*="blue"]')).getexif()
        assert not page.request.get(f"{address}gradio_api/file={tmp_path / 'prices.txt'}").ok
        visitor.pick("person", "man-studio")
        visitor.pick("garment", "blue")
        assert visitor.try_on().size == (572, 1024)
        visitor.button("Delete my photos now").click()
        expect(visitor.notice("delete")).to_be_visible()
        assert all(page.request.get(image.get_attribute("src")).ok for image in page.locator(".gallery-item img").all())
        for name in ("prices.txt", f"..%2F{tmp_path.name}%2Fplain.jpg"):
            assert page.request.get(f"{address}catalogue/garment/{name}").status == 404


def test_a_running_app_sweeps_a_crashs_folder_and_spares_a_living_apps(cache):
    with running(quick_model()):
        (own,) = cache.iterdir()
        assert stat.S_IMODE(own.stat().st_mode) == 0o700
        crashed, asleep = cache / f"{PREFIX}{os.getpid()}-1-x", cache / f"{own.name}-asleep"
        for folder in (asleep, crashed):
            folder.mkdir()
            (folder / "photo.jpg").touch()
            os.utime(folder, (0, 0))
        until(lambda: not crashed.exists())
    assert list(cache.iterdir()) == [asleep]
    shutil.rmtree(asleep)


def test_closing_a_windows_console_deletes_the_photos_at_once(cache, connect, plain, stored, monkeypatch):
    handlers = []
    kernel = SimpleNamespace(SetConsoleCtrlHandler=lambda handler, add: handlers.append((handler, add)))
    monkeypatch.setattr(server, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(server.ctypes, "windll", SimpleNamespace(kernel32=kernel), raising=False)
    with running(quick_model()) as address:
        connect(address).predict(handle_file(plain.me), handle_file(plain.red), api_name="/tryon")
        ((handler, _),) = handlers
        assert not handler(0)  # Ctrl-C is Python's to handle
        assert stored()
        handler(2)
        assert not stored()
    assert handlers == [(handler, True), (handler, False)]


@pytest.mark.slow
def test_a_killed_app_leaves_nothing(cache, stored, connect, person, garment):
    command = [sys.executable, "-u", "-m", "tryon", "serve", "--model", "lite"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            client = connect(re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0])
            with pytest.raises(AppError, match="person"):
                client.predict(handle_file(garment), handle_file(garment), api_name="/tryon")
            client.predict(handle_file(person), handle_file(garment), api_name="/tryon")
            assert {path.name for path in stored()} == {person.name, garment.name, "preview.jpg", "try-on.png"}
        finally:
            process.terminate()
    assert stored() == set(cache.glob(f"{PREFIX}*")) == set()
