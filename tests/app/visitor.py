"""Someone at the page, in Chromium."""

import io
import json

from PIL import Image
from playwright.sync_api import expect
from stand_ins import PATIENCE


class Visitor:
    def __init__(self, page, address):
        self.page, self.requests = page, []
        page.on("request", lambda request: self.requests.append(request.url))
        page.set_default_timeout(1000 * PATIENCE)
        page.goto(address)
        self.result, self.preview = (page.locator(f'#result img[src*="/{name}-"]') for name in ("try-on", "preview"))
        self.ready()

    def ready(self):
        self.page.wait_for_function("() => window.tryon?.stamp().indexOf(':') > 0")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).filter(visible=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).filter(visible=True)

    def text(self, text):
        return self.page.get_by_text(text).filter(visible=True)

    def notice(self, place):
        return self.page.locator(f'[data-notice~="{place}"]')

    def photo(self, role):
        return self.page.locator(f"#{role} img")

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()

    def unfold(self, title):
        self.page.get_by_role("button", name=title).click()

    def choose(self, role, files):
        self.page.locator(f"#{role} input[type=file]").set_input_files(files)

    def upload(self, role, path):
        self.choose(role, path)
        expect(self.photo(role)).to_have_attribute("alt", path.name)

    def pick(self, role, name):
        self.page.locator(f'.gallery-item:has(img[src*="/{name}"])').click()
        expect(self.page.locator(f'#{role} img[src*="{name}"]')).to_be_visible()

    def made(self, action):
        """The result that the action makes."""
        before = self.result.get_attribute("src") if self.result.count() else "none"
        action()
        expect(self.button("Stop")).to_have_count(0)
        expect(self.result.and_(self.page.locator(f':not([src="{before}"])'))).to_be_attached()
        return self.fetch(self.result)

    def try_on(self):
        return self.made(self.button("Try it on").click)

    def fetch(self, image):
        return Image.open(io.BytesIO(self.page.request.get(image.get_attribute("src")).body()))

    def download(self, button):
        with self.page.expect_download() as download:
            button.click()
        return download.value.suggested_filename, Image.open(io.BytesIO(download.value.path().read_bytes()))

    def checks_in(self):
        """Returns once the server has answered a request that the page sent after this call."""
        with self.page.expect_request("**/poll*") as request:
            pass
        assert request.value.response().ok


def settings_of(picture):
    return json.loads(picture.info["tryon"])


def colour_of(picture):
    """The garment's, in a result of the quick model."""
    return picture.getpixel((0, picture.height - 1))
