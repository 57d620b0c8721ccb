"""Each module has one running app, since Gradio's folder is a setting of the whole process."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from gradio_client import Client
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from stand_ins import PATIENCE, Clock, Proxy, quick_model, until
from visitor import Visitor

from tryon.ui import running, storage

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
CAMERA = "--use-fake-device-for-media-stream"
COLOURS = {"me": (128, 128, 128), "you": (90, 90, 90), "red": (200, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 200)}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(folder := tmp_path_factory.mktemp("gradio")))
        patch.setattr(storage, "SWEEP_SECONDS", 0.2)
        yield folder


@pytest.fixture
def stored(cache):
    """The files on the server's disk that the test has added."""

    def files():
        return {Path(root, name) for root, _, names in os.walk(cache) for name in names}

    before = files()
    return lambda: files() - before


@pytest.fixture
def swept(monkeypatch):
    """Waits for a whole sweep that begins after the call."""
    sweep, done = storage.Storage.sweep, []
    monkeypatch.setattr(storage.Storage, "sweep", lambda self: done.append(sweep(self)))

    def swept():
        done.clear()
        until(lambda: len(done) >= 2)

    return swept


@pytest.fixture(scope="module")
def address(model, cache):
    """Of an app with the real model."""
    with running(model) as address:
        yield address


@pytest.fixture(scope="module")
def app(cache):
    """It has the quick model."""
    model, clock = quick_model(), Clock()
    with running(model, clock=clock) as address:
        yield SimpleNamespace(address=address, model=model, clock=clock, gate=model.backbone.gate)


@pytest.fixture
def quick(app):
    app.clock.now = time.time()
    yield app
    app.gate.open()


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """Small photos of one colour, by name."""
    folder = tmp_path_factory.mktemp("plain")
    for name, colour in COLOURS.items():
        Image.new("RGB", (120, 200), colour).save(folder / f"{name}.png")
    return SimpleNamespace(**{name: folder / f"{name}.png" for name in COLOURS}, colours=COLOURS)


@pytest.fixture
def connect(tmp_path):
    clients = []

    def connect(address):
        clients.append(
            Client(
                address,
                verbose=False,
                analytics_enabled=False,
                ssl_verify=False,
                httpx_kwargs={"timeout": PATIENCE},
                download_files=tmp_path / "got",
            )
        )
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def behind_proxy():
    proxies = []
    yield lambda address: proxies.append(Proxy(address)) or proxies[-1]
    for proxy in proxies:
        proxy.close()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.getenv("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        arguments = [*QUIET.split(), "--disable-sync", LOOPBACK_ONLY, CAMERA]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def visit(browser):
    contexts = []

    def visit(address, person=None, garment=None, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1300, "height": 900}} | options))
        visitor = Visitor(contexts[-1].new_page(), address)
        for role, photo in (("person", person), ("garment", garment)):
            if photo:
                visitor.upload(role, photo)
        return visitor

    yield visit
    for context in contexts:
        context.close()


@pytest.fixture
def shopper(visit, quick, plain, stored):
    """At the quick app, with a person and a red top uploaded."""
    return visit(quick.address, plain.me, plain.red)
