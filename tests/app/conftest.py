"""Each module has one running app, since Gradio's folder is a setting of the whole process."""

import io
import os
import shutil
import time
from pathlib import Path

import pytest
from gradio_client import Client
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tryon.ui import running

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(folder := tmp_path_factory.mktemp("gradio")))
        yield folder


@pytest.fixture(scope="module")
def address(model, cache):
    with running(model) as address:
        yield address


@pytest.fixture
def connect(tmp_path):
    clients = []

    def connect(address):
        clients.append(
            Client(address, verbose=False, analytics_enabled=False, ssl_verify=False, download_files=tmp_path / "got")
        )
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def client(address, connect):
    return connect(address)


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return until


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.getenv("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*QUIET.split(), "--disable-sync"])


class Visitor:
    """A page that can reach only the app."""

    def __init__(self, page, address):
        self.page, self.elsewhere = page, []

        def route(request):
            if request.request.url.startswith(address):
                return request.continue_()
            self.elsewhere.append(request.request.url)
            return request.abort()

        page.route("**/*", route)
        page.set_default_timeout(60_000)
        page.goto(address)
        self.button("Try it on").wait_for()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).filter(visible=True)

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()

    def upload(self, role, path):
        self.page.locator(f"#{role} input[type=file]").set_input_files(path)
        self.page.locator(f"#{role} img").wait_for(state="attached")

    def pick(self, role, name):
        self.page.locator(f'.gallery-item:has(img[src*="/{name}"])').click()
        expect(self.page.locator(f'#{role} img[src*="{name}"]')).to_be_visible()

    def made(self, action):
        """The result that the action makes."""
        shown = self.page.locator('#result img[src*="try-on-"]')
        before = shown.get_attribute("src") if shown.count() else "none"
        action()
        expect(self.page.locator(f'#result img[src*="try-on-"]:not([src="{before}"])')).to_be_attached()
        expect(self.button("Stop")).to_have_count(0)
        return self.fetch(shown)

    def fetch(self, image):
        return Image.open(io.BytesIO(self.page.request.get(image.get_attribute("src")).body()))


@pytest.fixture
def visit(browser):
    contexts = []

    def visit(address, **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1300, "height": 900}} | options))
        return Visitor(contexts[-1].new_page(), address)

    yield visit
    for context in contexts:
        context.close()


@pytest.fixture
def files_in():
    return lambda folder: [Path(root, name) for root, _, names in os.walk(folder) for name in names]
