"""Small screens, and the keyboard."""

import pytest
from playwright.sync_api import expect


@pytest.mark.parametrize("width", [320, 390])
def test_what_is_needed_next_is_in_view(visit, quick, plain, width):
    shopper = visit(quick.address, plain.me, viewport={"width": width, "height": 640}, is_mobile=True)
    page = shopper.page

    def in_view(locator):
        expect(locator).to_be_in_viewport(ratio=0.99)

    shopper.button("Try it on").click()
    expect(shopper.button("Stop")).to_have_count(0)
    in_view(shopper.notice("garment"))
    expect(page.locator("#garment")).to_be_in_viewport()
    shopper.upload("garment", plain.red)
    box = page.locator("#garment .photo-box").bounding_box()
    assert box["x"] + box["width"] <= width == page.evaluate("document.documentElement.scrollWidth")
    remove = shopper.button("Remove").last.bounding_box()
    assert remove["x"] + remove["width"] < box["x"] + box["width"]
    shopper.button("Enlarge").last.click()
    in_view(shopper.button("Close"))
    shopper.button("Close").click()

    quick.gate.shut()
    shopper.button("Try it on").click()
    in_view(shopper.preview)
    in_view(shopper.button("Stop"))
    shopper.made(quick.gate.open)
    in_view(shopper.result)
    in_view(shopper.button("Download PNG"))
    shopper.button("Fullscreen").click()
    in_view(shopper.button("Exit fullscreen mode"))
    assert page.evaluate("innerWidth") == width
    shopper.button("Exit fullscreen mode").click()
    shopper.button("Keep this and add another").click()
    in_view(page.locator("#person img"))
    in_view(page.locator("#garment .hint"))

    for tab, button, pictures in (("Compare", "Compare", "#compared"), ("Noise", "Show the noise", "#noises")):
        shopper.upload("garment", plain.blue)
        shopper.tab(tab)
        shopper.button(button).click()
        expect(page.locator(f"{pictures} img").first).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_it_works_in_the_dark_and_by_keyboard(visit, quick):
    visitor = visit(quick.address, viewport={"width": 375, "height": 740}, color_scheme="dark")
    page = visitor.page

    def press(selector):
        expect(page.locator(selector).first).to_be_visible()
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {selector}")

    for role, name in (("person", "woman-studio"), ("garment", "floral-dress")):
        press(f'button:has(img[src*="{name}"])')
        expect(visitor.photo(role)).to_be_visible()
    visitor.made(lambda: press("button.primary"))
    expect(visitor.result).to_be_in_viewport()
    assert page.evaluate("document.body.classList.contains('dark')")
    expect(visitor.text("60 minutes after you last use this page")).to_contain_text("CC BY-NC")
