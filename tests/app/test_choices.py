"""An app with two models, and one with a shop's own examples."""

import json
import shutil

import gradio as gr
from gradio_client import handle_file
from PIL import Image
from playwright.sync_api import expect

from tryon.ui import running


def test_a_visitor_without_quota_is_offered_lite(flux, cache, visit, connect, person, garment):
    def no_quota(work, duration):
        def refuse(job):
            raise gr.Error("<b>You have exceeded your quota</b>", title="ZeroGPU quota exceeded")

        return refuse

    with running(flux, gpu=no_quota) as address:
        visitor = visit(address)
        page, model = visitor.page, visitor.page.get_by_label("lite", exact=True).filter(visible=True)
        expect(page.get_by_text("photorealistically").filter(visible=True)).to_be_visible()
        expect(model).not_to_be_checked()
        visitor.tab("Compare")
        expect(page.get_by_role("tabpanel").get_by_label("lite", exact=True).filter(visible=True)).to_be_checked()
        visitor.pick("person", "man-studio")
        visitor.pick("garment", "oxford-shirt")
        visitor.tab("Try on")
        visitor.button("Try it on").click()
        expect(page.get_by_text("The lite model needs none")).to_be_visible()
        expect(model).to_be_checked()
        settings = json.loads(visitor.made(visitor.button("Try it on").click).info["tryon"])
        assert (settings["model"], settings["steps"], settings["oano"]) == ("lite", 6, True)
        _, settings = connect(address).predict(
            handle_file(person), handle_file(garment), model="lite", api_name="/tryon"
        )
        assert (settings["model"], settings["steps"]) == ("lite", 6)


def test_a_shops_catalogue_replaces_the_garments_and_gives_nothing_else_away(model, cache, visit, garment, tmp_path):
    exif = Image.Exif()
    exif[271] = "SecretCamera"
    Image.open(garment).save(tmp_path / "blue shirt.jpg", exif=exif)
    shutil.copy(garment, tmp_path / "plain.jpg")
    (tmp_path / "prices.txt").write_text("secret")
    with running(model, examples=tmp_path) as address:
        visitor = visit(address)
        page = visitor.page
        expect(page.locator(".gallery-item img")).to_have_count(5 + 2)
        assert not visitor.fetch(page.locator('.gallery-item img[src*="blue"]')).getexif()
        assert not page.request.get(f"{address}gradio_api/file={tmp_path / 'prices.txt'}").ok
        visitor.pick("person", "man-studio")
        visitor.pick("garment", "blue")
        assert visitor.made(visitor.button("Try it on").click).size == (572, 1024)
        visitor.button("Delete my photos now").click()
        expect(page.locator("#garment img")).to_have_count(0)
        assert all(page.request.get(image.get_attribute("src")).ok for image in page.locator(".gallery-item img").all())
