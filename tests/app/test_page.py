"""The page, in Chromium."""

import json
import re
import time

import numpy as np
import pytest
from PIL import Image
from pillow_heif import register_heif_opener
from playwright.sync_api import expect

from tryon.settings import MAX_GARMENTS


@pytest.fixture
def shopper(visit, address):
    visitor = visit(address)
    visitor.pick("person", "man-studio")
    visitor.pick("garment", "oxford-shirt")
    return visitor


def settings_of(picture):
    return json.loads(picture.info["tryon"])


def test_a_shopper_makes_an_outfit(shopper, model, person, garment, examples):
    page = shopper.page
    first = shopper.made(shopper.button("Try it on").click)
    seed = settings_of(first)["seed"]
    assert np.array_equal(first, model(person, garment, seed=seed).image)
    expect(page.get_by_label("How it was made")).to_have_value(
        re.compile(rf"replacing the top cloth.*\nSeed {seed}, .* s with lite \(on the")
    )
    second = shopper.made(shopper.button("Another seed").click)
    assert settings_of(second)["seed"] != seed

    shopper.button("Keep this and add another").click()
    expect(page.locator('#person img[src*="try-on-"]')).to_be_visible()
    shopper.pick("garment", "blue-jeans")
    outfit = shopper.made(shopper.button("Try it on").click)
    jeans = examples / "garments" / "blue-jeans.jpg"
    assert np.array_equal(outfit, model(second, jeans, seed=settings_of(outfit)["seed"]).image)
    with page.expect_download() as download:
        shopper.button("Download PNG").click()
    assert np.array_equal(Image.open(download.value.path()), outfit)

    expect(page.locator("#visit img")).to_have_count(3)
    assert np.array_equal(shopper.made(page.locator("#visit img").last.click), first)
    shopper.tab("Before and after")
    before, after = (np.int16(shopper.fetch(page.locator("#slider img").nth(n))) for n in (0, 1))
    assert np.abs(before - Image.open(person)).mean() < 2 > np.abs(after - first).mean()
    assert shopper.elsewhere == []


def test_heic_has_a_preview_and_a_prompt_stays_text(visit, address, person, tmp_path):
    register_heif_opener()
    Image.open(person).reduce(2).save(tmp_path / "IMG 1.heic")
    visitor = visit(address)
    visitor.upload("person", tmp_path / "IMG 1.heic")
    expect(visitor.page.locator("#person img")).to_have_js_property("naturalWidth", 286)
    visitor.pick("garment", "oxford-shirt")
    visitor.page.get_by_text("How to wear it").click()
    visitor.page.get_by_label("Prompt", exact=True).fill(prompt := "<i id=mine>x</i> **y**")
    visitor.page.get_by_label("Seed", exact=True).fill("7")
    settings = settings_of(visitor.made(visitor.button("Try it on").click))
    assert (settings["instruction"], settings["seed"]) == (f"replacing the top cloth, {prompt}", 7)
    assert prompt in visitor.page.get_by_label("How it was made").input_value()
    assert visitor.page.locator("#mine").count() == 0


def test_of_five_garments_a_corrupt_one_fails_alone(shopper, examples, tmp_path):
    page, garments = shopper.page, sorted((examples / "garments").glob("*.jpg"))
    (tmp_path / "torn.jpg").write_bytes(garments[0].read_bytes()[:3000])
    page.get_by_text("Several garments at once").click()
    page.locator("#several input[type=file]").first.set_input_files(
        [*garments[:2], tmp_path / "torn.jpg", *garments[4:6]]
    )
    expect(page.locator("#several .file")).to_have_count(5)
    shopper.button("Try them all on").click()
    expect(page.locator("#visit img")).to_have_count(4)
    expect(page.get_by_label("Not made")).to_have_value("The garment photo 'torn.jpg' is damaged or cut short.")

    page.locator("#several input[type=file]").first.set_input_files(garments[5:])
    expect(page.locator("#several .file")).to_have_count(MAX_GARMENTS + 1)
    shopper.button("Try them all on").click()
    expect(page.get_by_text(f"from 1 to {MAX_GARMENTS} garment photos")).to_be_visible()


@pytest.mark.parametrize("how", ["stop", "leave"])
def test_a_visitor_sees_a_preview_and_frees_the_worker(shopper, model, monkeypatch, until, how):
    stream, ended = model.stream, []

    def endless(*settings):
        preview = next(stream(*settings))
        try:
            for _ in range(900):
                yield preview
                time.sleep(0.1)
        finally:
            ended.append(True)

    monkeypatch.setattr(model, "stream", endless)
    shopper.button("Try it on").click()
    expect(shopper.page.locator('#result img[src*="preview"]')).to_be_attached()
    if how == "stop":
        shopper.button("Stop").click()
        expect(shopper.page.locator("#result img")).to_have_count(0)
    else:
        shopper.page.close()
    until(lambda: ended)


def test_a_researcher_compares_and_sees_the_noise(shopper, model, person, garment):
    page = shopper.page
    shopper.tab("Compare")
    shopper.button("6 with OANO against 30 without").click()
    left, right = (page.locator(f'img[src*="{name}.png"]') for name in ("left", "right"))
    expect(page.locator("#times")).to_contain_text("Right: 30 steps, OANO off")
    settings = [settings_of(shopper.fetch(side)) for side in (left, right)]
    assert [(side["steps"], side["oano"]) for side in settings] == [(6, True), (30, False)]
    expected = model(person, garment, steps=30, oano=False, seed=settings[0]["seed"])
    assert np.array_equal(shopper.fetch(right), expected.image)
    assert np.ptp(shopper.fetch(page.locator('img[src*="difference"]'))) > 100
    page.get_by_label("Show the raw frames").check()
    expect(right).to_have_js_property("naturalHeight", expected.raw.height)

    shopper.tab("Noise")
    shopper.button("Show the noise").click()
    expect(page.locator('img[src*="noise.png"]')).to_have_count(4)
    plain, optimised, *_ = (
        np.float32(shopper.fetch(view)).ravel() for view in page.locator('img[src*="noise.png"]').all()
    )
    assert 0.3 < np.corrcoef(plain, optimised)[0, 1] < 0.9999


def test_it_works_on_a_dark_phone_and_by_keyboard(visit, address):
    visitor = visit(address, viewport={"width": 375, "height": 740}, color_scheme="dark")
    page = visitor.page

    def press(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {selector}")

    for role, name in (("person", "woman-studio"), ("garment", "floral-dress")):
        press(f'button:has(img[src*="{name}"])')
        expect(page.locator(f"#{role} img")).to_be_visible()
    assert settings_of(visitor.made(lambda: press("button.primary")))["category"] == "dress"
    expect(page.locator("#result")).to_be_in_viewport()
    assert page.evaluate("document.body.classList.contains('dark') && document.documentElement.scrollWidth") == 375
    expect(page.get_by_text("Kind of garment")).to_be_visible()
    expect(page.get_by_text(re.compile("60 minutes.*Apache-2.0.*CC BY-NC", re.S))).to_be_visible()


def test_deleting_ends_one_visitors_links_and_no_one_elses(shopper, visit, address, examples):
    other = visit(address)
    other.upload("person", examples / "people" / "woman-park.jpg")
    other.pick("garment", "oxford-shirt")
    links = []
    for visitor in (shopper, other):
        visitor.made(visitor.button("Try it on").click)
        links += [visitor.page.locator(f"#{name} img").get_attribute("src") for name in ("person", "result")]
    other.button("Delete my photos now").click()
    expect(other.page.locator("#person img, #result img")).to_have_count(0)
    assert [shopper.page.request.get(link).ok for link in links] == [True, True, False, False]


def test_an_error_names_its_cause_and_leaves_the_page_ready(visit, address):
    visitor = visit(address)
    visitor.button("Try it on").click()
    expect(visitor.page.get_by_text("The person photo is missing.")).to_be_visible()
    expect(visitor.button("Stop")).to_have_count(0, timeout=15_000)
