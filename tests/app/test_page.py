"""The page with the real model, in Chromium."""

import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from visitor import settings_of

pytestmark = pytest.mark.slow


@pytest.fixture
def shopper(visit, address):
    visitor = visit(address)
    visitor.pick("person", "man-studio")
    visitor.pick("garment", "oxford-shirt")
    return visitor


def test_a_shopper_makes_an_outfit(shopper, address, model, person, garment, examples):
    page, first = shopper.page, shopper.try_on()
    seed = settings_of(first)["seed"]
    assert np.array_equal(first, model(person, garment, seed=seed).image)
    expect(shopper.field("How it was made")).to_have_value(
        re.compile(rf"replacing the top cloth.*\nSeed {seed}, .* s with lite \(on the")
    )
    shopper.button("Keep this and add another").click()
    expect(page.locator(".worn span")).to_have_text("Topoxford-shirt.jpg")
    shopper.pick("garment", "blue-jeans")
    outfit, jeans = shopper.try_on(), examples / "garments" / "blue-jeans.jpg"
    assert np.array_equal(outfit, model(person, [garment, jeans], seed=settings_of(outfit)["seed"]).image)
    assert np.array_equal(shopper.download(shopper.button("Download PNG"))[1], outfit)

    assert np.array_equal(shopper.made(page.locator("#visit img").first.click), first)
    shopper.tab("Before and after")
    before, after = (np.int16(shopper.fetch(page.locator("#slider img").nth(n))) for n in (0, 1))
    assert np.abs(before - Image.open(person)).mean() < 2 > np.abs(after - first).mean()
    assert all(url.removeprefix("blob:").startswith(address) for url in shopper.requests)


def test_a_researcher_compares_and_sees_the_noise(shopper, model, person, garment):
    page = shopper.page
    shopper.tab("Compare")
    shopper.button("6 with OANO against 30 without").click()
    left, right = (page.locator(f'#compared img[src*="/{name}-"]') for name in ("left", "right"))
    expect(page.locator("#times")).to_contain_text("Right: 30 steps, OANO off")
    expect(page.get_by_role("spinbutton", name="Right steps")).to_have_value("30")
    settings = [settings_of(shopper.fetch(side)) for side in (left, right)]
    assert [(side["steps"], side["oano"]) for side in settings] == [(6, True), (30, False)]
    expected = model(person, garment, steps=30, oano=False, seed=settings[0]["seed"])
    assert np.array_equal(shopper.fetch(right), expected.image)
    assert np.ptp(shopper.fetch(page.locator('img[src*="difference"]'))) > 100
    page.get_by_label("Show the raw frames").check()
    expect(right).to_have_js_property("naturalHeight", expected.raw.height)

    shopper.tab("Noise")
    shopper.button("Show the noise").click()
    expect(page.locator("#noises img")).to_have_count(3)
    plain, optimised, _ = (np.float32(shopper.fetch(view)).ravel() for view in page.locator("#noises img").all())
    assert 0.3 < np.corrcoef(plain, optimised)[0, 1] < 0.9999


def test_a_refusal_stands_beside_its_cause_in_the_pages_words_until_it_is_mended(shopper, person, plain, tmp_path):
    shopper.try_on()
    Image.open(person).crop((0, 660, 572, 1024)).save(tmp_path / "legs.jpg")
    shopper.upload("person", tmp_path / "legs.jpg")
    shopper.button("Try it on").click()
    expect(shopper.notice("person")).to_contain_text("No person was found in the person photo: use one")
    expect(shopper.text("Out of date")).to_be_visible()
    shopper.pick("person", "man-studio")
    expect(shopper.notice("person")).to_be_hidden()

    shopper.upload("garment", plain.me)
    shopper.button("Try it on").click()
    expect(shopper.notice("category")).to_contain_text("choose its kind under “Kind of garment”")
    shopper.field("Top").check()
    expect(shopper.notice("category")).to_be_hidden()
    expect(shopper.page.locator(".toast-body")).to_have_count(0)
