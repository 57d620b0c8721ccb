"""Getting photos into the boxes."""

import os
import shutil

from PIL import Image
from pillow_heif import register_heif_opener
from playwright.sync_api import expect
from stand_ins import Gate, until
from visitor import colour_of

from tryon.ui import storage, uploads


def test_a_bad_file_is_named_after_a_good_one_and_is_not_kept(shopper, plain, stored, tmp_path, monkeypatch):
    shopper.try_on()
    for name, content, cause in [
        ("scan.jpg", b"%PDF-1.4", "The person photo 'scan.jpg' is not a picture: use JPEG"),
        ("scan.pdf", b"%PDF-1.4", "The person photo 'scan.pdf' is not a picture: use JPEG"),
        ("empty.png", b"", "'empty.png' is empty. Choose another file."),
    ]:
        (tmp_path / name).write_bytes(content)
        shopper.choose("person", tmp_path / name)
        expect(shopper.notice("person")).to_contain_text(cause)
        expect(shopper.text("Out of date")).to_be_visible()
        assert name not in {path.name for path in stored()}
    shopper.button("Try it on").click()
    expect(shopper.button("Stop")).to_have_count(0)
    expect(shopper.notice("person")).to_contain_text("'empty.png' is empty")

    for module, limit, cause in ((uploads, "MAX_BYTES", "choose a smaller file"), (storage, "MAX_STORED", "no room")):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, 100)
            shopper.choose("person", plain.you)
            expect(shopper.notice("person")).to_contain_text(cause)
    shopper.page.route("**/upload/*", lambda route: route.fulfill(status=413), times=1)
    shopper.choose("person", plain.me)
    expect(shopper.notice("person")).to_contain_text("'me.png' could not be sent")
    shopper.upload("person", plain.you)
    expect(shopper.notice("person")).to_be_hidden()


def test_a_picture_is_taken_whatever_its_name_and_shows_upright(shopper, plain, tmp_path):
    register_heif_opener()
    upright, exif = Image.open(plain.you), Image.Exif()
    exif[274], exif[271] = 6, "SecretCamera"
    upright.save(tmp_path / "IMG_4021.HEIC", "HEIF")
    upright.rotate(90, expand=True).save(tmp_path / "turned.webp", exif=exif)
    for name in ("no extension", "<img id=mine src=x> {{x}} ${1} #?%.png"):
        shutil.copy(plain.you, tmp_path / name)
    assert shopper.page.locator("#person input").get_attribute("accept") is None
    for path in sorted(tmp_path.iterdir()):
        shopper.upload("person", path)
        expect(shopper.photo("person")).to_have_js_property("naturalWidth", upright.width)
        assert not shopper.fetch(shopper.photo("person")).getexif()
    shopper.upload("garment", min(tmp_path.iterdir()))
    assert shopper.try_on().size == upright.size
    assert shopper.page.locator("#mine").count() == 0


def test_paste_drop_and_camera_each_bring_a_photo(visit, quick):
    visitor = visit(quick.address, permissions=["clipboard-read", "clipboard-write", "camera"])
    page = visitor.page
    picture = page.evaluate_handle("""async () => {
        const canvas = new OffscreenCanvas(64, 96);
        canvas.getContext("2d").fillRect(0, 0, 64, 96);
        const blob = await canvas.convertToBlob();
        await navigator.clipboard.write([new ClipboardItem({"image/png": blob})]);
        const dropped = new DataTransfer();
        dropped.items.add(new File([blob], "dropped.png"));
        return dropped;
    }""")
    for role in ("person", "garment"):
        page.keyboard.press("Control+V")
        expect(visitor.photo(role)).to_have_js_property("naturalHeight", 96)
    page.locator("#garment .photo-area").dispatch_event("drop", {"dataTransfer": picture})
    expect(visitor.photo("garment")).to_have_attribute("alt", "dropped.png")
    visitor.button("Remove").first.click()
    visitor.button("Paste").click()
    expect(visitor.photo("person")).to_have_attribute("alt", "pasted.png")
    visitor.button("Remove").first.click()
    visitor.button("Camera").click()
    visitor.button("Take the photo").click()
    expect(visitor.photo("person")).to_have_attribute("alt", "camera.jpg")


def test_a_slow_photo_neither_replaces_a_later_one_nor_returns_after_delete(shopper, plain, stored, monkeypatch):
    gate, read, decoded = Gate(), uploads.read_pixels, []

    def slow(path, role):
        pixels = read(path, role)
        if path.name == plain.green.name:
            gate.enter()
            decoded.append(path)
        return pixels

    monkeypatch.setattr(uploads, "read_pixels", slow)
    gate.shut()
    shopper.choose("garment", plain.green)
    until(lambda: gate.waiting)
    shopper.upload("garment", plain.blue)
    gate.open()
    until(lambda: decoded and not decoded[0].exists())
    assert colour_of(shopper.try_on()) == plain.colours["blue"]

    gate.shut()
    shopper.choose("garment", plain.green)
    until(lambda: gate.waiting)
    shopper.button("Delete my photos now").click()
    expect(shopper.notice("delete")).to_be_visible()
    gate.open()
    until(lambda: len(decoded) == 2)
    shopper.checks_in()
    assert (shopper.photo("garment").count(), stored()) == (0, set())


def test_an_upload_is_sent_again_after_a_drop_and_a_click_waits_for_it(visit, quick, behind_proxy, plain, tmp_path):
    proxy = behind_proxy(quick.address)
    visitor = visit(proxy.address, plain.me, plain.red)
    Image.frombytes("RGB", (700, 700), os.urandom(700 * 700 * 3)).save(tmp_path / "large.png")
    proxy.allowance = 500_000
    visitor.choose("person", tmp_path / "large.png")
    visitor.button("Try it on").click()
    expect(visitor.text("Waiting for the photos to arrive")).to_be_visible()
    visitor.button("Stop").click()
    expect(visitor.button("Stop")).to_have_count(0)
    visitor.button("Try it on").click()
    proxy.drop()
    expect(visitor.notice("connection")).to_be_visible()
    assert visitor.made(proxy.restore).size == (700, 700)
