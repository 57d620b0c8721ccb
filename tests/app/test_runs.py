"""What the page shows is one run, and no click is dropped."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from stand_ins import until
from visitor import colour_of, settings_of

from tryon import TryOnError
from tryon.settings import MAX_GARMENTS
from tryon.ui.visits import RELOAD, Visits

ACTIONS = ("Another seed", "Keep this and add another", "Download PNG")


def test_a_click_replaces_the_run_under_way_and_a_preview_cannot_be_downloaded(shopper, quick, plain):
    shopper.try_on()
    for stop_first, colour in ((False, "green"), (True, "blue")):
        quick.gate.shut()
        shopper.button("Try it on").click()
        expect(shopper.preview).to_be_attached()
        for name in ACTIONS:
            expect(shopper.button(name)).to_be_disabled()
        shopper.choose("garment", getattr(plain, colour))
        if stop_first:
            shopper.button("Stop").click()
        shopper.button("Try it on").click()
        expect(shopper.preview).to_have_count(0)
        expect(shopper.text("Starting…")).to_be_visible()
        shopper.checks_in()
        assert colour_of(shopper.made(quick.gate.open)) == plain.colours[colour]
    expect(shopper.page.locator("#visit span")).to_have_text(["red.png", "green.png", "blue.png"])
    expect(shopper.text("Out of date")).to_have_count(0)


@pytest.mark.parametrize("how", ["stop", "leave"])
def test_a_visitor_sees_a_preview_and_frees_the_worker(shopper, quick, visit, plain, monkeypatch, how):
    monkeypatch.setattr(quick.model, "card", replace(quick.model.card, preview_seconds=0))
    other, pictures = visit(quick.address, plain.you, plain.green), quick.model.backbone.pictures
    quick.gate.shut()
    shopper.button("Try it on").click()
    expect(shopper.preview).to_be_attached()
    other.button("Try it on").click()
    expect(other.text("with 1 ahead")).to_be_visible()
    if how == "stop":
        shopper.button("Stop").click()
        expect(shopper.page.locator("#result img")).to_have_count(0)
        expect(shopper.notice("try-on")).to_contain_text("Stopped")
    else:
        get, visits = Visits.get, set()
        monkeypatch.setattr(Visits, "get", lambda *args, **kwargs: visits.add(found := get(*args, **kwargs)) or found)
        shopper.checks_in()
        shopper.page.close()
        until(lambda: any(each.left for each in list(visits)))
        quick.clock.now += RELOAD + 1
    expect(other.text("with 1 ahead")).to_have_count(0)
    assert colour_of(other.made(quick.gate.open)) == plain.colours["green"]
    assert quick.model.backbone.pictures == pictures + 1


def test_a_new_garment_starts_from_fresh_settings_and_the_instruction_follows_it(shopper, plain):
    shopper.unfold("How to wear it")
    for leave in (lambda: None, shopper.button("Keep this and add another").click):
        shopper.field("Top").check()
        shopper.button("short sleeves").click()
        expect(shopper.field("Instruction")).to_have_value("replacing the top cloth, short sleeves")
        assert settings_of(shopper.try_on())["instruction"] == "replacing the top cloth, short sleeves"
        leave()
        shopper.upload("garment", plain.blue)
        expect(shopper.field("Instruction")).to_have_value("replacing the [kind, once detected]")
        assert settings_of(shopper.try_on())["instruction"].split("; ")[0] == "replacing the bottom cloth"
        expect(shopper.field("Instruction")).to_have_value("replacing the bottom cloth")


def test_a_batch_is_named_and_in_order_and_another_seed_follows_the_picture(shopper, plain, tmp_path):
    page, torn = shopper.page, tmp_path / "torn.png"
    torn.write_bytes(plain.red.read_bytes()[:120])
    shopper.unfold("Several garments at once")
    shopper.button("Try them all on").click()
    expect(shopper.notice("several")).to_contain_text(f"from 1 to {MAX_GARMENTS} garment photos")
    shopper.choose("several", [plain.green, torn, plain.blue])
    shopper.button("Try them all on").click()
    expect(page.locator("#visit span")).to_have_text(["green.png", "blue.png"])
    expect(page.locator("#several .notice")).to_contain_text("'torn.png' is damaged or cut short")
    name, last = shopper.download(shopper.button("Download PNG"))
    assert name == f"try-on-blue-{settings_of(last)['seed']}.png"
    assert colour_of(shopper.made(shopper.button("Another seed").click)) == plain.colours["blue"]

    first = shopper.made(page.locator("#visit button").first.click)
    expect(page.locator("#visit [aria-pressed=true]")).to_have_text("green.png")
    shopper.button("Keep this and add another").click()
    expect(shopper.photo("garment")).to_have_count(0)
    again = shopper.made(shopper.button("Another seed").click)
    assert (colour_of(again), again.getpixel((0, 0))) == (plain.colours["green"], plain.colours["me"])
    assert settings_of(again)["seed"] != settings_of(first)["seed"]
    expect(page.locator("#visit button").last).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#visit [aria-pressed=true]")).to_have_count(1)


def test_a_garment_that_the_model_refuses_fails_alone(shopper, quick, plain, monkeypatch):
    def encode(request):
        if tuple(request.garment[0, 0]) == plain.colours["green"]:
            raise TryOnError("No garment was found.", "garment")
        return (request,)

    monkeypatch.setattr(quick.model.backbone, "encode", encode)
    shopper.unfold("Several garments at once")
    shopper.choose("several", [plain.green, plain.blue])
    assert colour_of(shopper.made(shopper.button("Try them all on").click)) == plain.colours["blue"]
    expect(shopper.notice("try-on")).to_contain_text("Not made: green.png")
    expect(shopper.page.locator("#several .notice")).to_have_text("green.png: No garment was found.")
    shopper.page.locator("#several").get_by_role("button", name="Remove").first.click()
    expect(shopper.page.locator(".notice").filter(visible=True)).to_have_count(0)


def test_a_result_that_no_longer_fits_is_marked_on_every_tab(shopper, plain):
    tabs = {"Try on": "Try it on", "Compare": "Compare", "Noise": "Show the noise"}
    for tab, button in tabs.items():
        shopper.tab(tab)
        shopper.button(button).click()
        expect(shopper.field("How it was made")).to_have_value(re.compile("Garment: red.png"))
        expect(shopper.text("Out of date")).to_have_count(0)
    shopper.field("Dress").check()
    expect(shopper.text("Out of date")).to_be_visible()
    shopper.field("Detect").check()
    expect(shopper.text("Out of date")).to_have_count(0)
    shopper.upload("person", plain.you)
    for tab in tabs:
        shopper.tab(tab)
        expect(shopper.text("Out of date")).to_be_visible()


def test_enter_starts_a_run_a_prompt_stays_text_and_a_bad_seed_is_named(shopper, quick):
    shopper.unfold("How to wear it")
    shopper.field("Seed").fill("<b>")
    shopper.field("Prompt").fill(prompt := "<i id=mine>x</i> **y** ${1}")
    shopper.field("Prompt").press("Enter")
    expect(shopper.notice("seed")).to_contain_text(re.compile("“Seed” must be empty, or a whole number .* not '<b>'"))
    shopper.field("Seed").fill("7")
    expect(shopper.notice("seed")).to_be_hidden()
    settings = settings_of(shopper.made(lambda: shopper.field("Prompt").press("Enter")))
    assert (settings["instruction"], settings["seed"]) == (f"replacing the top cloth, {prompt}", 7)
    assert prompt in shopper.field("How it was made").input_value()
    assert shopper.page.locator("#mine").count() == 0


def test_an_unforeseen_failure_is_said_and_the_next_run_works(shopper, quick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(quick.model.backbone, "encode", lambda request: 1 / 0)
        shopper.button("Try it on").click()
        expect(shopper.notice("try-on")).to_contain_text("The server failed to make this picture: try again")
    shopper.try_on()
    expect(shopper.notice("try-on")).to_be_hidden()


def test_a_try_on_opens_its_tab_at_the_click_and_not_later(shopper, quick):
    for _ in range(2):
        shopper.tab("Compare")
        shopper.button("Try it on").click()
        expect(shopper.button("Another seed")).to_be_enabled()
    held, pictures = [], quick.model.backbone.pictures
    shopper.page.route("**/queue/join*", lambda route: held.append(route))
    with shopper.page.expect_request("**/queue/join*"):
        shopper.button("Try it on").click()
    shopper.tab("Noise")
    shopper.checks_in()
    held[0].continue_()
    until(lambda: shopper.checks_in() or quick.model.backbone.pictures > pictures)
    for _ in range(2):
        shopper.checks_in()
    expect(shopper.button("Show the noise")).to_be_visible()
