"""The outfit so far, and two results side by side."""

import pytest
from playwright.sync_api import expect
from visitor import colour_of, settings_of


def colours_of(picture):
    """The innermost garment's, and the next one's."""
    return colour_of(picture), picture.getpixel((0, picture.height // 2))


def test_an_outfit_is_built_swapped_and_taken_off_from_the_original_photo(shopper, plain):
    worn, colours = shopper.page.locator(".worn span"), plain.colours
    shopper.unfold("How to wear it")
    shopper.page.get_by_role("spinbutton", name="Longer or shorter").fill("1.2")
    shopper.try_on()
    shopper.button("Keep this and add another").click()
    expect(worn).to_have_text(["Topred.png"])
    expect(shopper.text("Out of date")).to_have_count(0)
    shopper.upload("garment", plain.blue)
    both = shopper.try_on()
    assert colours_of(both) == (colours["blue"], colours["red"])
    assert (settings_of(both)["category"], settings_of(both)["length"]) == ("lower+upper", [1, 1.2])
    assert both.getpixel((0, 0)) == colours["me"]

    shopper.button("Swap red.png").click()
    expect(worn).to_have_text(["Bottomblue.png"])
    expect(shopper.photo("garment")).to_have_attribute("alt", "red.png")
    expect(shopper.page.get_by_role("spinbutton", name="Longer or shorter")).to_have_value("1.2")
    shopper.upload("garment", plain.green)
    assert colours_of(shopper.try_on()) == (colours["blue"], colours["green"])
    shopper.button("Keep this and add another").click()
    expect(worn).to_have_count(2)

    shopper.upload("garment", plain.red)
    shopper.button("Try it on").click()
    expect(shopper.notice("category")).to_contain_text("Two garments would be the top or dress")
    assert colours_of(shopper.made(shopper.button("Swap green.png").click)) == (colours["blue"], colours["red"])
    shopper.page.reload()
    expect(shopper.result).to_be_attached()
    assert colours_of(shopper.made(shopper.button("Take off blue.png").click)) == (colours["red"], colours["red"])
    expect(worn).to_have_count(0)


@pytest.mark.parametrize("width", [320, 390])
def test_two_results_stand_side_by_side_on_a_phone(visit, quick, plain, width):
    shopper = visit(quick.address, plain.me, viewport={"width": width, "height": 640}, is_mobile=True)
    for garment in (plain.red, plain.green, plain.blue):
        shopper.upload("garment", garment)
        shopper.try_on()
    for name in ("green", "red", "blue"):
        shopper.field(f"Side by side: {name}.png").check()
    figures = shopper.page.locator(".side-by-side figure")
    expect(figures.locator("figcaption")).to_have_text(["red.png", "blue.png"])
    expect(shopper.field("Side by side: green.png")).not_to_be_checked()
    for figure, name in zip(figures.all(), ("red", "blue"), strict=True):
        expect(figure).to_be_in_viewport()
        for picture in figure.locator("img").all():
            assert colour_of(shopper.fetch(picture)) == pytest.approx(plain.colours[name], abs=3)
    shopper.button("Keep this and add another").click()
    expect(shopper.button("Take off blue.png")).to_be_visible()
    assert shopper.page.evaluate("document.documentElement.scrollWidth") == width
