"""A shop's catalogue. Each test runs its own app."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect
from stand_ins import quick_model
from visitor import colour_of

from tryon.ui import running


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """200 garments in subfolders. The first is large, and one name is markup."""
    root = tmp_path_factory.mktemp("shop")
    for n in range(199):
        path = root / ("women/dresses", "men/trousers", "sale")[n % 3] / f"style_{n:03}{'_jacket' * (n % 3 == 2)}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        (Image.effect_noise((3000, 4000), 60) if n == 1 else Image.new("RGB", (60, 80), (n, 0, 0))).save(path)
    Image.new("RGB", (60, 80), (0, 200, 0)).save(root / "<b id=mine>été #1?.png")
    return root


def test_a_catalogue_is_browsed_searched_and_linked_to(cache, visit, shop, plain):
    with running(quick_model(), examples=shop) as address:
        visitor = visit(address, plain.me, viewport={"width": 390, "height": 740}, has_touch=True)
        page, tiles = visitor.page, visitor.page.locator("dialog .gallery-item")
        visitor.button("Browse all 200").tap()
        expect(tiles).to_have_count(24)
        assert (
            sum(len(page.request.get(tile.get_attribute("src")).body()) for tile in tiles.locator("img").all()) < 10**5
        )
        for count in (*range(48, 200, 24), 200):
            visitor.button("Show more").click()
            expect(tiles).to_have_count(count)
        expect(visitor.button("Show more")).to_have_count(0)
        visitor.field("Kind").select_option("Coats and jackets")
        expect(visitor.text("24 of 66")).to_be_visible()
        visitor.field("Search").fill("STYLE 101")
        expect(tiles).to_have_text(["style 101 jacketCoats and jackets"])
        visitor.field("Search").fill("ÉTÉ")
        expect(visitor.text("Nothing matches")).to_be_visible()
        visitor.field("Kind").select_option("")
        expect(tiles).to_contain_text(["<b id=mine>été #1?"])
        assert visitor.fetch(tiles.locator("img")).size == (60, 80)
        visitor.field("Kind").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("dialog, #mine")).to_have_count(0)
        assert colour_of(visitor.try_on()) == (0, 200, 0)

        linked = visit(f"{address}?garment=women/dresses/style_150")
        expect(linked.photo("garment")).to_have_attribute("alt", "style_150.jpg")
        linked.upload("garment", plain.red)
        linked.page.reload()
        linked.checks_in()
        expect(linked.photo("garment")).to_have_attribute("alt", "red.png")
        expect(visit(f"{address}?garment=../x").notice("garment")).to_have_text(re.compile("no garment '../x'"))


def test_starting_reads_none_of_a_catalogue(cache, shop, monkeypatch):
    monkeypatch.setattr("tryon.ui.catalogue.files_under", lambda _: pytest.fail("It read the folder."))
    with running(quick_model(), examples=shop) as address:
        assert address.startswith("http://127.0.0.1")
